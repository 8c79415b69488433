"""`explain`: what each invoke will do on the device, and what the host code will move."""

import shutil
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from psyclone_opencl.api.keywords import READING, PathName, existing_files, settings_of
from psyclone_opencl.api.warning_filter import WarningFilter
from psyclone_opencl.driver.reading import Coverage, read_sources
from psyclone_opencl.errors import Diagnostic
from psyclone_opencl.files import MachineError, encode, write_files
from psyclone_opencl.toolchain.inputs import inputs_for_own_build
from psyclone_opencl.toolchain.settings import MESSAGES, Progress
from psyclone_opencl.toolchain.stage import load_options

if TYPE_CHECKING:
    from psyclone_opencl.driver.generation import GeneratedFiles

_DOT_SUFFIXES = (".dot", ".gv")


@dataclass(frozen=True)
class ExplainedInvoke:
    """What one call of an invoke costs."""

    name: str
    file: str
    kernel_calls: int
    launches: int
    bytes_per_point: int
    #: The fields that go to the host after every call, and to the device before it.
    read_back: list[str]
    sent_again: list[str]


@dataclass(frozen=True)
class ExplainedTransfer:
    """A host statement that moves a field."""

    file: str
    line: int
    statement: str
    field: str
    what: str
    every_step: bool


@dataclass(frozen=True)
class ExplainResult:
    """A program's plan."""

    invokes: tuple[ExplainedInvoke, ...]
    transfers: tuple[ExplainedTransfer, ...]
    warnings: tuple[Diagnostic, ...]
    #: All the details, as `explain --json` prints them.
    data: dict[str, Any] = field(repr=False)
    _generation: "GeneratedFiles" = field(repr=False, compare=False)

    def dot(self) -> str:
        """The plan as Graphviz source."""
        from psyclone_opencl.toolchain.explanation import as_dot

        return as_dot(self.data)

    def ir(self) -> str:
        """The IR after each pass."""
        from psyclone_opencl.toolchain.explanation import ir_listing

        return ir_listing(self._generation)


_Record = TypeVar("_Record", ExplainedInvoke, ExplainedTransfer)


def explain(
    files: PathName | Iterable[PathName],
    *,
    distributed: bool = False,
    graph: PathName | None = None,
    _progress: Progress = MESSAGES,
    **keywords: object,
) -> ExplainResult:
    """Plan the invokes of `files`, with no device and no compiler. `graph` is a picture to draw.

    Given a main program, this is the plan of `run`; given other files, that of `generate`.

    This is `psyclone-opencl explain`. Further keywords are those of `generate`.
    """
    # Imported late, because PSyclone takes a second to load.
    from psyclone_opencl.driver.generation import generate
    from psyclone_opencl.toolchain.explanation import explanation

    paths = existing_files("files", files)
    settings = settings_of(keywords, READING, mpi=distributed)
    options = load_options(settings)
    inputs = inputs_for_own_build(paths, Coverage.PROGRAM_IF_MAIN, settings, options)
    view = read_sources(replace(inputs, with_bundled_kernels=True))
    progress = WarningFilter(keywords, settings, _progress, is_our_build=view.is_whole_program)
    generation = generate(view, options, distributed=distributed)
    progress.warnings(generation.warnings)
    data = explanation(generation)
    invokes = tuple(_record(ExplainedInvoke, item) for item in data["invokes"])
    transfers = tuple(_record(ExplainedTransfer, item) for item in data["transfers"])
    result = ExplainResult(invokes, transfers, progress.kept, data, generation)
    if graph:
        write_files({Path(graph): _picture(result.dot(), Path(graph).suffix.lower())})
    return result


def _record(kind: type[_Record], entry: Mapping[str, Any]) -> _Record:
    return kind(**{item.name: entry[item.name] for item in fields(kind)})


def _picture(source: str, suffix: str) -> bytes:
    if suffix in _DOT_SUFFIXES:
        return encode(source + "\n")
    if not shutil.which("dot"):
        raise MachineError("drawing needs Graphviz: install it, or name a .dot file")
    command = ["dot", f"-T{suffix[1:] or 'svg'}"]
    done = subprocess.run(command, input=encode(source), capture_output=True, check=False)
    if done.returncode:
        raise MachineError(f"Graphviz failed: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout
