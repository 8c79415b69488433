"""Works out where host code needs the data of fields, and how to get it there."""
