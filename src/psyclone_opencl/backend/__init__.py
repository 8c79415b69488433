"""Private: printers of OpenCL C and Fortran. They decide nothing; the passes have done that."""
