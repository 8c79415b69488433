"""The Fortran support modules, under names that belong to one PSy file or to one program."""

import hashlib
import os
import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

_FOLDER = "runtime/support"
_FILE = re.compile(r"psyocl_(\w+)\.f90")
_USE = re.compile(r"^\s*use psyocl_(\w+)", re.M)


def support_name(psy_module: str, part: str) -> str:
    """Several PSy files link into one program, and each has its own copy of the modules."""
    return f"psyocl_{hashlib.sha256(os.fsencode(psy_module.lower())).hexdigest()[:8]}_{part}"


def hooks_module(psy_module: str) -> str:
    """The module that the algorithm layer takes its transfer calls from."""
    return support_name(psy_module, "host")


def support_text(psy_module: str, parts: Iterable[str]) -> str:
    """These modules and all that they use, in an order that compiles."""
    ordered: dict[str, str] = {}

    def add(part: str) -> None:
        if part not in ordered:
            for used in _USE.findall(_source(part)):
                add(used)
            ordered[part] = _source(part)

    for part in parts:
        add(part)
    return "\n".join(ordered.values()).replace("psyocl_", support_name(psy_module, ""))


def standalone_support(tag: str) -> str:
    """A file of all the support modules, for the PSy files and host code of a whole program."""
    names = sorted(path.name for path in files("psyclone_opencl").joinpath(_FOLDER).iterdir())
    return support_text(tag, [match[1] for name in names if (match := _FILE.fullmatch(name))])


@cache
def _source(part: str) -> str:
    path = files("psyclone_opencl").joinpath(f"{_FOLDER}/psyocl_{part}.f90")
    return path.read_text("ascii")
