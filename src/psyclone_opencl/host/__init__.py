"""Private: what host code does to the data of fields, and the transfers that it needs."""
