"""Print the OpenCL PSy layer of a GOcean algorithm: python python_use.py basin/basin.f90

The kernels go to opencl_kernels_<n>.cl in the current folder, and into the PSy layer too.
"""

import sys
from pathlib import Path

from psyclone.configuration import Config
from psyclone.parse.algorithm import parse
from psyclone.psyGen import PSyFactory

from psyclone_opencl import GOOpenCLTrans

algorithm = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent / "basin/basin.f90")

Config.get().api = "gocean"
_, invokes = parse(str(algorithm), api="gocean", kernel_paths=[str(algorithm.parent)])
psy = PSyFactory("gocean", distributed_memory=False).create(invokes)

transformation = GOOpenCLTrans()
for invoke in psy.invokes.invoke_list:
    transformation.validate(invoke.schedule, fp_mode="strict")
    transformation.apply(invoke.schedule, fp_mode="strict")

print(psy.gen)
