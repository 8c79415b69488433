"""Private: printers of OpenCL C and Fortran, and the files that hold their output."""
