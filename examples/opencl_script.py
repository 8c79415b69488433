"""A whole script: psyclone -api gocean -s opencl_script.py -oalg alg.f90 -opsy psy.f90 MODEL.f90"""

from psyclone_opencl.script import trans, trans_alg  # noqa: F401
