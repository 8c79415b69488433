"""Prints a launch as OpenCL C."""
