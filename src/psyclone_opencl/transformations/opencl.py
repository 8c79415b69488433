"""The transformation that users apply."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from psyclone.configuration import Config
from psyclone.gocean1p0 import GOInvokeSchedule
from psyclone.psyGen import InvokeSchedule, Transformation, ValidOption
from psyclone.psyir.nodes import Container
from psyclone.psyir.transformations import TransformationError

from psyclone_opencl.driver.translation import Translation, translate
from psyclone_opencl.errors import Diagnostic, Error, OptionError, warn
from psyclone_opencl.ir.boundary import ALWAYS
from psyclone_opencl.options import SPECS, Options, resolve
from psyclone_opencl.psyclone_api.algorithm import host_boundaries
from psyclone_opencl.psyclone_api.psy_layer import translated_in
from psyclone_opencl.psyclone_api.search import algorithm_path, script_sources

_HOST_UNSEEN = Diagnostic(
    None,
    "GOOpenCLTrans cannot see the host code, so sync=auto transfers at every invoke",
    "use psyclone_opencl.script or the psyclone-opencl command, or sync=device",
)


class GOOpenCLTrans(Transformation):
    """Makes a GOcean invoke run on an OpenCL device.

    >>> GOOpenCLTrans().apply(schedule, fp_mode="strict")  # doctest: +SKIP

    Options are keywords or a dictionary. Those not given come from the [opencl] section of
    PSyclone's configuration. The kernels go to PSyclone's kernel output folder.
    """

    def __str__(self) -> str:
        return "Run the kernels of a GOcean invoke on an OpenCL device."

    @classmethod
    def get_valid_options(cls) -> dict[str, Any]:
        defaults = vars(Options(sync="device"))
        return {
            name: ValidOption(default=defaults[name], type=spec.type, typename=spec.type.__name__)
            for name, spec in SPECS.items()
        }

    def validate(self, node: Any, options: Mapping[str, Any] | None = None, **kwargs: Any) -> None:
        """Raise TransformationError unless `apply` can translate `node` with these options."""
        with self._refusing():
            _translate(node, options, kwargs)

    def apply(self, node: Any, options: Mapping[str, Any] | None = None, **kwargs: Any) -> None:
        """Rewrite the schedule and write its kernels. If it is refused, do neither."""
        with self._refusing():
            translation = _translate(node, options, kwargs)
            translation.write(Path(Config.get().kernel_output_dir))
        translation.install()
        warn(translation.warnings)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            raise _Refused(f"Error in {self.name}:\n{error}") from error


class _Refused(TransformationError, RuntimeError):
    """PSyclone's command prints a RuntimeError without a traceback."""


def _translate(node: Any, options: Any, keywords: dict[str, Any]) -> Translation:
    if not isinstance(node, InvokeSchedule):
        raise Error(f"the node must be an InvokeSchedule, but it is a {type(node).__name__}")
    if not isinstance(node, GOInvokeSchedule):
        raise Error(f"only the GOcean API is supported, but this is a {type(node).__name__}")
    if node.ancestor(Container) is None:
        raise Error(f"'{node.name}' is not part of a PSy module")
    chosen = resolve(_given(options, keywords), **_inherited(node))
    sources, boundaries, notes = script_sources(node), {node.name.lower(): ALWAYS}, []
    if chosen.sync == "auto":
        path = algorithm_path()
        boundaries, notes = host_boundaries(path, sources) if path else (boundaries, [_HOST_UNSEEN])
    translation = translate([node], chosen, sources, boundaries)
    translation.warnings += tuple(notes)
    return translation


def _given(options: Any, keywords: dict[str, Any]) -> dict[str, Any]:
    if options is None:
        return keywords
    if not isinstance(options, Mapping):
        raise OptionError(f"options must be a dictionary, not a {type(options).__name__}")
    for name, value in keywords.items():
        if options.get(name, value) != value:
            raise OptionError(f"option '{name}' has conflicting values as a keyword and in options")
    return {**options, **keywords}


def _inherited(node: Any) -> dict[str, Any]:
    """Options that hold for a whole PSy module need be given for its first invoke only."""
    earlier = translated_in(node.ancestor(Container))
    if earlier is None:
        return {"sync": "device"}
    settings = earlier.plan.settings
    return {
        **{name: value for name, value in vars(settings).items() if name in SPECS},
        "sync": "auto" if settings.managed else "device",
        "precision": "double" if settings.wp.bytes == 8 else "single",
    }
