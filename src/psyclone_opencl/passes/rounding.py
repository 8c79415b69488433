"""For fp_mode=strict: notes what a launch's single-precision arithmetic needs of the device.

OpenCL makes every device round double precision as IEEE 754 does, but not single precision.
"""

from dataclasses import replace

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.launch import Launch, Rounding
from psyclone_opencl.ir.walk import walk


def require_rounding(launch: Launch) -> Launch:
    return replace(launch, rounding=max(map(_needed, walk(launch.code)), default=Rounding.ANY))


def _needed(node: ir.Node) -> Rounding:
    match node:
        case ir.Binary("/", type=ir.Type.F32) | ir.Builtin("sqrt" | "powi", type=ir.Type.F32):
            return Rounding.DIVISION
        case ir.Binary(type=ir.Type.F32) | ir.Builtin("square", type=ir.Type.F32):
            return Rounding.PRODUCTS
    return Rounding.ANY
