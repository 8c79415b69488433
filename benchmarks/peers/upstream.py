"""A `psyclone -s` script for the OpenCL transformation inside PSyclone, with its defaults."""

from psyclone.domain.common.transformations import KernelModuleInlineTrans
from psyclone.domain.gocean.transformations import (
    GOMoveIterationBoundariesInsideKernelTrans,
    GOOpenCLTrans,
)
from psyclone.psyGen import InvokeSchedule
from psyclone.transformations import KernelImportsToArguments

PREPARATIONS = (
    KernelModuleInlineTrans,
    KernelImportsToArguments,
    GOMoveIterationBoundariesInsideKernelTrans,
)


def trans(psyir):
    for kernel in psyir.kernels():
        for preparation in PREPARATIONS:
            preparation().apply(kernel)
    opencl = GOOpenCLTrans()
    for schedule in psyir.walk(InvokeSchedule):
        opencl.apply(schedule)
