"""The flags that say how and where the benchmark commands build."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)
_BUILD_FLAGS = (
    click.option(
        "--dl-esm-inf", type=FOLDER, help="A built dl_esm_inf, in place of the bundled one."
    ),
    click.option("--fortcl", type=FOLDER, help="A built FortCL, in place of the bundled one."),
    click.option(
        "--fflags", help="Compiler flags, added after -O2; optimised peers have their own."
    ),
    click.option(
        "--build-dir",
        type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
        help="Keep the builds here. Its programs/ folder can be moved to another machine.",
    ),
    click.option("--build-only", is_flag=True, help="Build in --build-dir; run nothing."),
    click.option("--run-only", is_flag=True, help="Run what --build-dir holds; needs no PSyclone."),
)


def build_flags(command: Callable[..., None]) -> Callable[..., None]:
    for flag in reversed(_BUILD_FLAGS):
        command = flag(command)
    return command


def check_build_flags(flags: dict[str, Any]) -> None:
    if flags["build_only"] and flags["run_only"]:
        raise click.UsageError("give --build-only or --run-only, not both")
    if (flags["build_only"] or flags["run_only"]) and not flags["build_dir"]:
        raise click.UsageError("--build-only and --run-only need --build-dir")


def passed_on(flags: dict[str, Any]) -> tuple[str, ...]:
    """The flags for every `psyclone-opencl run`."""
    passed = [name for name in ("dl_esm_inf", "fortcl", "fflags") if flags[name]]
    return tuple(f"--{name.replace('_', '-')}={flags[name]}" for name in passed)
