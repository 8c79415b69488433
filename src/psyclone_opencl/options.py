"""The one definition of the options, for `apply`, the configuration file and the command."""

import configparser
import difflib
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from psyclone_opencl.errors import OptionError


@dataclass(frozen=True)
class Spec:
    """What one option accepts."""

    type: type
    help: str
    choices: tuple[str, ...] = ()


def _option(default: Any, kind: type, help: str, *choices: str) -> Any:
    return field(default=default, metadata={"spec": Spec(kind, help, choices)})


@dataclass(frozen=True)
class Options:
    """Checked option values. `None` stands for a default that depends on something else."""

    sync: str = _option(
        "auto", str, "Who keeps host and device copies in step.", "auto", "device", "always"
    )
    fp_mode: str = _option(
        "contract", str, "Freedom of floating-point arithmetic.", "contract", "fast", "strict"
    )
    precision: str | None = _option(
        None, str, "The precision of go_wp (default: double).", "double", "single"
    )
    on_unsupported: str = _option(
        "error", str, "Refuse a kernel that no device can run, or run it on the host.",
        "error", "host",
    )  # fmt: skip
    random_seed: int = _option(0, int, "Seed of random_number in kernels.")
    fflags: str | None = _option(
        None, str, "All the flags that your build gives the compiler, for their macros and kinds."
    )
    fuse: bool = _option(True, bool, "Reorder kernel calls and merge them into fewer launches.")
    sweeps: bool = _option(True, bool, "Fuse launches across invokes and host statements.")
    recompute: bool = _option(True, bool, "In a sweep, compute a neighbour's new value again.")
    share_copies: bool = _option(True, bool, "In a sweep, let a copy share its source's memory.")
    omit_stores: bool = _option(True, bool, "In a sweep, store no field that nothing else reads.")
    join_wraps: bool = _option(True, bool, "Let periodic wraps join a sweep.")
    join_reductions: bool = _option(True, bool, "Let reductions join a sweep.")
    specialise: bool = _option(True, bool, "Build extents and regular grid arrays into kernels.")
    compact: bool = _option(True, bool, "Run boundary kernels over a list of their points.")
    tune: bool = _option(True, bool, "Time work-group shapes on the device; keep the fastest.")
    overlap: bool = _option(True, bool, "Compute interior points while halos are exchanged.")
    offload: bool = _option(True, bool, "Run host statements that sweep over fields on the device.")
    check_bounds: bool | None = _option(
        None, bool, "Check kernels' subscripts (default: with -fcheck=bounds or DEBUG_MODE)."
    )
    end_barrier: bool | None = _option(
        None, bool, "Wait for the device at the end of each invoke (default: with sync=device)."
    )
    enable_profiling: bool = _option(False, bool, "Create the queues with OpenCL profiling on.")
    out_of_order: bool = _option(False, bool, "Create out-of-order queues.")


SPECS: dict[str, Spec] = {item.name: item.metadata["spec"] for item in fields(Options)}


def checked(given: Mapping[str, object]) -> dict[str, Any]:
    """The options that a caller gave. Raise OptionError for an unknown name or a bad value."""
    return {name: _checked(name, value) for name, value in given.items()}


def parsed(texts: Mapping[str, str], where: str) -> dict[str, Any]:
    """As `checked`, for the lines of a configuration file. Messages start with `where`."""
    return {
        name: _checked(name, _parsed(_spec(name, where), text), where)
        for name, text in texts.items()
    }


def _spec(name: str, where: str = "") -> Spec:
    if name not in SPECS:
        close = difflib.get_close_matches(str(name), SPECS, n=1)
        hint = f"did you mean '{close[0]}'?" if close else f"the options are {', '.join(SPECS)}"
        raise OptionError(f"{where}unknown option '{name}'; {hint}")
    return SPECS[name]


def _checked(name: str, value: Any, where: str = "") -> Any:
    spec = _spec(name, where)
    if spec.choices:
        valid, wanted = value in spec.choices, f"one of {', '.join(spec.choices)}"
    elif spec.type is str:
        valid, wanted = isinstance(value, str) and _is_quoted_well(value), "flags as for a shell"
    elif spec.type is int:
        valid, wanted = type(value) is int and abs(value) < 2**63, "a 64-bit integer"
    else:
        valid, wanted = isinstance(value, bool), "a boolean"
    if not valid:
        raise OptionError(f"{where}option '{name}' should be {wanted}, not {value!r}")
    return value


def _is_quoted_well(text: str) -> bool:
    try:
        shlex.split(text)
    except ValueError:
        return False
    return True


def _parsed(spec: Spec, text: str) -> Any:
    """The value that `text` spells, or `text` itself for the check to reject."""
    if spec.type is str and not spec.choices:
        return re.sub(r"(?m)(^|\s)#.*", "", text).strip()
    word = text.partition("#")[0].strip().lower()
    if spec.type is bool:
        return configparser.ConfigParser.BOOLEAN_STATES.get(word, text)
    try:
        return spec.type(word)
    except ValueError:
        return text
