"""The transformation of the PSy layer."""

from psyclone_opencl.driver.layers import PsyChange, prepare_psy
from psyclone_opencl.psyclone_api.schedule import check_schedule
from psyclone_opencl.psyclone_api.search import PsyirNode
from psyclone_opencl.transformations.base import GivenOptions, OpenCLTransformation


class GOOpenCLTrans(OpenCLTransformation):
    """Makes a GOcean invoke run on an OpenCL device.

    >>> GOOpenCLTrans().apply(schedule, fp_mode="strict")  # doctest: +SKIP

    Options are keywords or a dictionary. Those not given come from `GOOpenCLAlgTrans`, if that
    was applied to the algorithm layer, and then from the [opencl] section of PSyclone's
    configuration. The kernels go to PSyclone's kernel output folder.
    """

    _default_sync = "device"

    def __str__(self) -> str:
        return "Run the kernels of a GOcean invoke on an OpenCL device."

    def _prepare(self, node: PsyirNode, given: GivenOptions) -> PsyChange:
        check_schedule(node)
        return prepare_psy([node], given, self._default_sync)
