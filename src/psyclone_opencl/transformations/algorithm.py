"""The transformation of the algorithm layer."""

from psyclone_opencl.driver.layers import AlgorithmChange, prepare_algorithm
from psyclone_opencl.psyclone_api.algorithm import check_algorithm
from psyclone_opencl.psyclone_api.search import PsyirNode
from psyclone_opencl.transformations.base import GivenOptions, OpenCLTransformation


class GOOpenCLAlgTrans(OpenCLTransformation):
    """Makes the host code of a GOcean algorithm file right when its invokes run on a device.

    >>> psyir = FortranReader().psyir_from_file("model.f90")  # doctest: +SKIP
    >>> GOOpenCLAlgTrans().apply(psyir)  # doctest: +SKIP

    It replaces each invoke by a call of the PSy layer, and puts transfers round the statements
    that use fields. The tree then holds finished text, so apply other transformations first.
    Afterwards apply `GOOpenCLTrans` to the PSy layer, which inherits the options given here.
    """

    _default_sync = "auto"

    def __str__(self) -> str:
        return "Add transfers to and from an OpenCL device to a GOcean algorithm layer."

    def _prepare(self, node: PsyirNode, given: GivenOptions) -> AlgorithmChange:
        check_algorithm(node)
        return prepare_algorithm(node, given)
