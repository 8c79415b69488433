"""Private: finding, reading, preprocessing and parsing Fortran files."""
