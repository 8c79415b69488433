"""A `psyclone -s` script: kernels inlined, rows shared among threads, one region an invoke."""

from psyclone.domain.common.transformations import KernelModuleInlineTrans
from psyclone.psyGen import InvokeSchedule
from psyclone.transformations import GOceanOMPLoopTrans, OMPParallelTrans


def trans(psyir):
    for kernel in psyir.kernels():
        KernelModuleInlineTrans().apply(kernel)
    for schedule in psyir.walk(InvokeSchedule):
        for loop in list(schedule.children):
            # Radiation boundaries read neighbours that only the mask proves to be unwritten.
            GOceanOMPLoopTrans().apply(loop, options={"force": True})
        OMPParallelTrans().apply(schedule.children)
