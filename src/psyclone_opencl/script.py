"""A whole `psyclone -s` script: `from psyclone_opencl.script import trans, trans_alg`.

Both take the options as keywords, which is how PSyclone passes `--script-kwargs`.
"""

from psyclone_opencl.driver.layers import check_invokes_replaced, prepare_psy
from psyclone_opencl.errors import Error
from psyclone_opencl.psyclone_api.errors import as_generation_errors
from psyclone_opencl.psyclone_api.schedule import schedules_in
from psyclone_opencl.psyclone_api.search import PsyirNode
from psyclone_opencl.transformations.algorithm import GOOpenCLAlgTrans

__all__ = ["trans", "trans_alg"]


def trans_alg(psyir: PsyirNode, **options: object) -> None:
    """Put transfers round the host's statements. Apply other algorithm transformations first."""
    with as_generation_errors():
        GOOpenCLAlgTrans().apply(psyir, options)


def trans(psyir: PsyirNode, **options: object) -> None:
    """Translate all the invokes of a PSy layer, and write their kernels to the -okern folder."""
    with as_generation_errors():
        schedules = schedules_in(psyir)
        if not schedules:
            raise Error("there is no GOcean invoke to translate; run psyclone with -api gocean")
        check_invokes_replaced(schedules[0])
        prepare_psy(schedules, options, default_sync="auto").apply()
