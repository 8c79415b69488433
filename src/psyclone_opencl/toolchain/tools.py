"""Finds the Fortran compiler, MPI and the OpenCL loader."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from psyclone_opencl.files import MachineError

_INSTALL_COMPILER = "install one (sudo apt-get install gfortran), or name yours in FC"
_INSTALL_MPI = "install it (sudo apt-get install libopenmpi-dev openmpi-bin), or load its module"
_INSTALL_LOADER = "install it (sudo apt-get install ocl-icd-libopencl1)"

_LOADERS = ("libOpenCL.so", "libOpenCL.so.1")
_VENDOR_FOLDERS = ("/usr/local/cuda/lib64", "/usr/local/nvidia/lib64")
# With one of these set, ranks may be on other nodes.
_SCHEDULER_VARIABLES = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "PE_HOSTFILE", "FLUX_URI")


@dataclass(frozen=True)
class Compiler:
    """A command that compiles and links Fortran, and the environment that it needs."""

    command: tuple[str, ...]
    version: str
    environment: Mapping[str, str] = field(default_factory=dict)

    @property
    def is_gnu(self) -> bool:
        return "GNU Fortran" in self.version

    @property
    def is_flang(self) -> bool:
        return "flang" in self.version.lower()

    @property
    def flags(self) -> tuple[str, ...]:
        """The flags that FC holds, also where MPI's wrapper passes them on."""
        return (*self.environment.get("OMPI_FC", "").split()[1:], *self.command[1:])

    def needed_flags(self, strict: bool = False) -> list[str]:
        """Flags for generated code: long lines and, if `strict`, no fused multiply-add."""
        flags = ["-ffree-line-length-none"] if self.is_gnu else []
        if strict and (self.is_gnu or self.is_flang):
            flags.append("-ffp-contract=off")
        return flags


def find_compiler(chosen: str | None = None, mpi: bool = False) -> Compiler:
    """`chosen`, FC or the first compiler found; with `mpi`, the MPI wrapper round it."""
    named = chosen or os.environ.get("FC", "").strip()
    command = _named_command(named, "FC") if named else (_default_compiler(),)
    if not mpi or Path(command[0]).name.startswith("mpi"):
        return _identified(command, {})
    # A wrapper knows the compiler that MPI was built with, unless that has only a versioned name.
    redirect = bool(named) or not shutil.which("gfortran")
    variables = ("OMPI_FC", "MPICH_FC") if redirect else ()
    environment = {name: os.environ.get(name) or " ".join(command) for name in variables}
    return _identified(_mpi_tool("MPIFC", "mpif90", "mpifort"), environment)


def launcher(ranks: int) -> tuple[list[str], dict[str, str]]:
    """The words that start a program on `ranks` ranks, and variables to add."""
    command = _mpi_tool("MPIEXEC", "mpirun", "mpiexec")
    # If the launcher's hwloc opens OpenCL, the Khronos loader cuts OCL_ICD_FILENAMES short in
    # place, and the ranks inherit a list without the GPU's driver.
    words, defaults = [*command, "-n", str(ranks)], {"HWLOC_COMPONENTS": "-opencl"}
    if re.search(r"Open[ -]?(MPI|RTE)", _output([*command, "--version"])):
        words += ["--oversubscribe"] + (["--allow-run-as-root"] if os.geteuid() == 0 else [])
        if not any(name in os.environ for name in _SCHEDULER_VARIABLES):
            # One node needs no network, and a CPU device needs more than one core for a rank.
            defaults |= {"OMPI_MCA_btl": "self,vader", "OMPI_MCA_hwloc_base_binding_policy": "none"}
    return words, {name: value for name, value in defaults.items() if name not in os.environ}


def opencl_link_flags(compiler: Compiler) -> list[str]:
    """Link the loader by its versioned name where the development package is missing."""
    for name in _LOADERS:
        found = _output([*compiler.command, f"-print-file-name={name}"], compiler.environment)
        if os.path.isabs(found) and os.path.isfile(found):
            return [os.path.normpath(found)]
    loader = find_loader()
    return [str(loader), f"-Wl,-rpath,{loader.parent}"]


def find_loader() -> Path:
    """The OpenCL loader that the dynamic linker, or a vendor's usual folder, provides."""
    listing = _output([shutil.which("ldconfig") or "/sbin/ldconfig", "-p"])
    known = re.findall(r"libOpenCL\.so\S* \([^)]*64[^)]*\) => (.+)/", listing)
    first = os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)
    folders = filter(None, [*first, *known, *_VENDOR_FOLDERS])
    paths = (Path(folder, name).absolute() for folder in folders for name in _LOADERS)
    loader = next((path for path in paths if path.is_file()), None)
    if loader is None:
        raise MachineError(f"the OpenCL loader (libOpenCL.so.1) was not found; {_INSTALL_LOADER}")
    return loader


def find_archiver() -> str:
    found = _first_found("ar", "llvm-ar")
    if found is None:
        raise MachineError("ar is missing; install it (sudo apt-get install binutils)")
    return found


def _default_compiler() -> str:
    found = _first_found("gfortran", *_versioned("gfortran"), "flang", "flang-new")
    found = found or _first_found(*_versioned("flang(?:-new)?"))
    if found is None:
        raise MachineError(f"no Fortran compiler was found; {_INSTALL_COMPILER}")
    return found


def _versioned(stem: str) -> list[str]:
    """Names on PATH such as gfortran-13, newest first."""
    paths = (path for folder in os.get_exec_path() for path in Path(folder).glob("[gf]*-[0-9]*"))
    matches = filter(None, (re.fullmatch(rf"{stem}-(\d+)", path.name) for path in paths))
    return [match[0] for match in sorted(matches, key=lambda match: -int(match[1]))]


def _first_found(*names: str) -> str | None:
    return next((os.path.abspath(path) for path in map(shutil.which, names) if path), None)


def _named_command(text: str, variable: str) -> tuple[str, ...]:
    """`text` is a program's path, or a program and its arguments."""
    try:
        words = [text] if shutil.which(text) else shlex.split(text)
    except ValueError:
        words = [text]
    program = _first_found(words[0])
    if program is None:
        raise MachineError(f"{variable} names '{words[0]}', which is not a program on PATH")
    return (program, *words[1:])


def _mpi_tool(variable: str, *names: str) -> tuple[str, ...]:
    if named := os.environ.get(variable, "").strip():
        return _named_command(named, variable)
    found = _first_found(*names)
    if found is None:
        raise MachineError(f"MPI is needed, but {names[0]} was not found; {_INSTALL_MPI}")
    return (found,)


def _identified(command: tuple[str, ...], environment: Mapping[str, str]) -> Compiler:
    lines = _output([*command, "--version"], environment).splitlines()
    return Compiler(command, lines[0] if lines else "", environment)


def _output(command: Sequence[str], environment: Mapping[str, str] | None = None) -> str:
    """What a tool answers to a question; nothing if it does not know it."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={**os.environ, **(environment or {}), "LC_ALL": "C"},
            check=False,
        )
    except OSError:
        return ""
    return os.fsdecode(done.stdout).strip()
