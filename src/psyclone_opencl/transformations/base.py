"""What the two transformations share: their options, their errors and the shape of `apply`."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import ClassVar

from psyclone.psyGen import Transformation, ValidOption
from psyclone.psyir.transformations import TransformationError

from psyclone_opencl.driver.layers import AlgorithmChange, PsyChange
from psyclone_opencl.errors import Error, OptionError
from psyclone_opencl.options import SPECS, Options
from psyclone_opencl.psyclone_api.search import PsyirNode

GivenOptions = Mapping[str, object]


class OpenCLTransformation(Transformation):
    """Works out its whole change before it makes any, so that a refusal leaves no trace."""

    _default_sync: ClassVar[str]

    @classmethod
    def get_valid_options(cls) -> dict[str, ValidOption]:
        defaults = vars(Options(sync=cls._default_sync))
        return {
            name: ValidOption(default=defaults[name], type=spec.type, typename=spec.type.__name__)
            for name, spec in SPECS.items()
        }

    def validate(
        self, node: PsyirNode, options: GivenOptions | None = None, **kwargs: object
    ) -> None:
        """Raise TransformationError unless `apply` accepts `node` and these options."""
        with self._refusing():
            self._prepare(node, _merged(options, kwargs))

    def apply(self, node: PsyirNode, options: GivenOptions | None = None, **kwargs: object) -> None:
        """Transform `node`; or raise TransformationError, and leave it as it was."""
        with self._refusing():
            self._prepare(node, _merged(options, kwargs)).apply()

    @abstractmethod
    def _prepare(self, node: PsyirNode, given: GivenOptions) -> AlgorithmChange | PsyChange:
        """Check `node` and work out the change, without making it."""

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except Error as error:
            raise _TransformationRefused(f"Error in {self.name}:\n{error}") from error


class _TransformationRefused(TransformationError, RuntimeError):
    """PSyclone's command prints a RuntimeError without a traceback."""


def _merged(options: GivenOptions | None, keywords: GivenOptions) -> GivenOptions:
    if options is None:
        return keywords
    if not isinstance(options, Mapping):
        raise OptionError(f"options must be a dictionary, not a {type(options).__name__}")
    for name, value in keywords.items():
        if options.get(name, value) != value:
            raise OptionError(f"option '{name}' has conflicting values as a keyword and in options")
    return {**options, **keywords}
