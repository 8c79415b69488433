"""The first step of the pipeline: decides which files are read, and with which macros.

It loads neither PSyclone nor fparser, so a build can learn cheaply that nothing has changed.
"""

import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from psyclone_opencl.source.bundled import BUNDLED_KERNELS
from psyclone_opencl.source.flags import CompilerFlags
from psyclone_opencl.source.program import program_files, with_needed
from psyclone_opencl.source.sources import Preprocessor, SourceFile, Sources


class Coverage(Enum):
    """How much of the program a run covers, and so which files it may rewrite."""

    #: The named files. Those that hold invokes may be rewritten.
    NAMED = auto()
    #: The named files and all that they need. Those that hold invokes may be rewritten.
    USED = auto()
    #: The named files, one of them a main program, and all that they need.
    #: Any of them may be rewritten.
    PROGRAM = auto()
    #: PROGRAM if the one named file is a main program, and otherwise USED.
    PROGRAM_IF_MAIN = auto()


@dataclass(frozen=True)
class Inputs:
    """What a way in knows about the user's source."""

    #: The files that the user named. Their folders come first on the search path.
    files: Sequence[Path]
    #: Folders that are searched at any depth, after all the others.
    trees: Sequence[Path] = ()
    #: Each is "NAME" or "NAME=VALUE". None means that PSyclone is in charge.
    macros: Sequence[str] | None = ()
    #: Further folders that are searched, without those inside them.
    folders: Sequence[Path] = ()
    include_folders: Sequence[Path] = ()
    coverage: Coverage = Coverage.NAMED
    #: Modules that come compiled, so that their source is no part of the program.
    built_modules: Collection[str] = ()
    #: The option `fflags`: all the compiler's flags, as a shell would be given them.
    stated_flags: str | None = None
    #: In place of `macros` and `stated_flags`, from a way in that knows more.
    flags: CompilerFlags | None = None
    preprocessor: Preprocessor | None = None
    #: Whether our own kernel modules stand in for missing ones. Only our build compiles them.
    with_bundled_kernels: bool = False

    @property
    def is_for_psyclone(self) -> bool:
        """Whether PSyclone is in charge. It leaves macros to the compiler, and knows none."""
        return self.macros is None


@dataclass(frozen=True)
class SourceView:
    """The user's source as every later step sees it."""

    sources: Sources
    #: All the files that the run covers.
    files: Sequence[SourceFile]
    #: Those of `files` that the user named or that hold invokes.
    algorithms: Sequence[SourceFile]
    is_whole_program: bool

    @property
    def program(self) -> Sequence[SourceFile]:
        """All the files of the program if they are known, and otherwise none."""
        return self.files if self.is_whole_program else ()


def read_sources(inputs: Inputs) -> SourceView:
    """Set up the search path and the preprocessor, and find the files that the run covers."""
    folders = list(dict.fromkeys([*(path.parent for path in inputs.files), *inputs.folders]))
    flags = inputs.flags
    if flags is None and inputs.stated_flags is not None:
        flags = CompilerFlags(tuple(shlex.split(inputs.stated_flags)), is_complete=True)
    kernels = BUNDLED_KERNELS if inputs.with_bundled_kernels else ()
    sources = Sources(
        folders,
        inputs.trees,
        inputs.macros,
        inputs.include_folders,
        flags,
        inputs.preprocessor,
        # PSyclone numbers the invokes of all the branches of an #if, and so must we.
        as_written=inputs.files if inputs.is_for_psyclone else (),
        stand_ins=[path for path in kernels if path.stem not in inputs.built_modules],
    )
    named = list(dict.fromkeys(map(sources.file, inputs.files)))
    is_whole = inputs.coverage is Coverage.PROGRAM or (
        inputs.coverage is Coverage.PROGRAM_IF_MAIN and len(named) == 1 and named[0].has_program
    )
    if is_whole:
        files = program_files(named, sources, inputs.built_modules)
    elif inputs.coverage is Coverage.NAMED:
        files = named
    else:
        files = with_needed(named, sources, inputs.built_modules)
    algorithms = [file for file in files if file.has_invoke or (file in named and not is_whole)]
    return SourceView(sources, files, algorithms, is_whole)
