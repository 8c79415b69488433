"""Turns the command's settings into a description of the source and of how it is compiled."""

import contextlib
import shlex
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from psyclone_opencl.driver.reading import Coverage, Inputs
from psyclone_opencl.files import MachineError
from psyclone_opencl.options import Options
from psyclone_opencl.source.flags import CompilerFlags
from psyclone_opencl.toolchain.preprocessing import CompilersPreprocessor
from psyclone_opencl.toolchain.settings import Settings
from psyclone_opencl.toolchain.tools import Compiler, find_compiler


def inputs_for_our_build(
    program: Path, settings: Settings, compiler: Compiler, built: Collection[str]
) -> Inputs:
    """For `run`, which knows the compiler and all its flags. `built` names compiled modules."""
    flags = CompilerFlags(("-O2", *settings.fflags, *_defines(settings)), is_complete=True)
    inputs = _inputs([program], Coverage.PROGRAM, settings, compiler, flags, built)
    return replace(inputs, with_bundled_kernels=True)


def inputs_for_own_build(
    files: Sequence[Path], coverage: Coverage, settings: Settings, options: Options
) -> Inputs:
    """For the user's own build, whose compiler is taken to be the one that `run` would use."""
    words = (*shlex.split(options.fflags or ""), *_defines(settings))
    flags = CompilerFlags(words, is_complete=options.fflags is not None)
    return _inputs(files, coverage, settings, _compiler_if_any(settings), flags, ())


def _inputs(
    files: Sequence[Path],
    coverage: Coverage,
    settings: Settings,
    compiler: Compiler | None,
    flags: CompilerFlags,
    built: Collection[str],
) -> Inputs:
    in_fc = compiler.flags if compiler else ()
    return Inputs(
        files,
        trees=settings.search,
        coverage=coverage,
        built_modules=built,
        flags=CompilerFlags((*in_fc, *flags.words), flags.is_complete),
        preprocessor=CompilersPreprocessor(compiler, flags) if compiler else None,
    )


def _defines(settings: Settings) -> list[str]:
    return [f"-D{define}" for define in settings.defines]


def _compiler_if_any(settings: Settings) -> Compiler | None:
    """MPI's wrapper comes first, because it knows where MPI's headers are."""
    for mpi in dict.fromkeys([settings.mpi, False]):
        with contextlib.suppress(MachineError):
            return find_compiler(settings.compiler, mpi)
    return None
