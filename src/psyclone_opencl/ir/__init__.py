"""Private: the three intermediate representations, as frozen dataclasses.

`kernel` is one Fortran procedure as typed code for one point. `plan` says which kernel calls an
invoke makes, and which of them share a launch. `launch` is one OpenCL kernel, ready to be printed.
"""
