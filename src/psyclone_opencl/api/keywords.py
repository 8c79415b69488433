"""Checks the keywords that the functions share, and turns them into `Settings`."""

import difflib
import os
import re
import shlex
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path, PurePath

from psyclone_opencl.errors import OptionError
from psyclone_opencl.options import SPECS, checked
from psyclone_opencl.toolchain.settings import Settings

PathName = str | os.PathLike[str]

WARNING_KEYWORDS = ("quiet_warnings", "fail_on", "all_warnings")
#: For a function that only reads the source, and for one that builds it too.
READING = ("search", "defines", "config", *WARNING_KEYWORDS)
BUILDING = (*READING, "build_dir", "dl_esm_inf", "fortcl", "ldflags")
_MACRO = re.compile(r"[A-Za-z_]\w*(\([\w, ]*\))?(=.*)?")


def settings_of(
    keywords: Mapping[str, object],
    allowed: Collection[str],
    *,
    backend: str = "opencl",
    mpi: bool = False,
) -> Settings:
    """`allowed` names the keywords beyond the options. A value of None counts as not given."""
    known = [*allowed, *SPECS]
    for name in keywords:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f"did you mean '{close[0]}'?" if close else f"they are {', '.join(known)}"
            raise OptionError(f"unknown keyword '{name}'; {hint}")
    if backend not in ("opencl", "fortran"):
        raise OptionError(f"'backend' should be opencl or fortran, not {backend!r}")
    given = {name: value for name, value in keywords.items() if value is not None}
    options = {name: value for name, value in given.items() if name in SPECS}
    fflags, ldflags = (_words(name, given.get(name, ())) for name in ("fflags", "ldflags"))
    if "fflags" in options:
        options["fflags"] = shlex.join(fflags)
    defines = listed("defines", given.get("defines"))
    if bad := [item for item in defines if not _MACRO.fullmatch(item)]:
        raise OptionError(f"the macro '{bad[0]}' is not NAME or NAME=VALUE")
    folders = {n: _folder(n, given[n]) for n in ("dl_esm_inf", "fortcl") if n in given}
    return Settings(
        search=tuple(_folder("search", item) for item in listed("search", given.get("search"))),
        defines=defines,
        config=existing_file("config", given["config"]) if "config" in given else None,
        options=checked(options),
        backend=backend,
        mpi=mpi,
        build_dir=_path("build_dir", given["build_dir"]) if "build_dir" in given else None,
        dl_esm_inf=folders.get("dl_esm_inf"),
        fortcl=folders.get("fortcl"),
        fflags=fflags,
        ldflags=ldflags,
    )


def listed(name: str, value: object) -> tuple[str, ...]:
    """A list of strings or paths. One alone stands for a list of one."""
    if value is None:
        return ()
    is_list = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    items = list(value) if isinstance(value, Iterable) and is_list else [value]
    if not all(isinstance(item, str | PurePath) for item in items):
        raise OptionError(f"'{name}' should be a string or a list of strings, not {value!r}")
    return tuple(map(str, items))


def program_arguments(arguments: Iterable[object]) -> list[str]:
    if isinstance(arguments, str) or not isinstance(arguments, Iterable):
        raise OptionError(f"'arguments' should be a list, such as [{arguments!r}]")
    return list(map(str, arguments))


def checked_ranks(ranks: int | None) -> int | None:
    if ranks is not None and (type(ranks) is not int or ranks < 1):
        raise OptionError(f"'ranks' should be a positive integer, not {ranks!r}")
    return ranks


def existing_files(name: str, value: object) -> list[Path]:
    if not (paths := listed(name, value)):
        raise OptionError(f"'{name}' should name at least one file")
    return [existing_file(name, path) for path in paths]


def existing_file(name: str, value: object) -> Path:
    path = _path(name, value)
    if not path.exists() or path.is_dir():
        raise OptionError(f"'{name}': there is no file {path}")
    return path


def _folder(name: str, value: object) -> Path:
    if not (path := _path(name, value)).is_dir():
        raise OptionError(f"'{name}': there is no folder {path}")
    return path


def _path(name: str, value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise OptionError(f"'{name}' should be a path, not {value!r}")
    return Path(value)


def _words(name: str, value: object) -> tuple[str, ...]:
    """Flags are a list of words, or a string that is split as a shell would."""
    try:
        return tuple(shlex.split(value)) if isinstance(value, str) else listed(name, value)
    except ValueError as error:
        raise OptionError(f"'{name}' should be flags as for a shell: {error}") from error
