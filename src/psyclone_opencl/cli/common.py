"""Flags that several commands share."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from psyclone_opencl.errors import WARNING_KINDS
from psyclone_opencl.options import SPECS, Options, Spec

Decorator = Callable[[Any], Any]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW_FOLDER = click.Path(file_okay=False, path_type=Path)
#: The option `fflags` is one of the fields of `Settings`, and has a flag of its own.
_FLAG_OPTIONS = [name for name in SPECS if name != "fflags"]


def keywords_from(**flags: Any) -> dict[str, Any]:
    """The values of the flags below, as keywords. An empty --fflags is not the same as none."""
    if (
        click.get_current_context().get_parameter_source("fflags")
        is not ParameterSource.COMMANDLINE
    ):
        flags.pop("fflags", None)
    return flags


def option_flag(name: str) -> Decorator:
    """The flag for one of `SPECS`. It is None unless given, so the configuration can decide."""
    spec, flag = SPECS[name], name.replace("_", "-")
    text = spec.help + _default_note(getattr(Options(), name))
    if spec.type is bool:
        return click.option(f"--{flag}/--no-{flag}", name, default=None, help=text)
    return click.option(f"--{flag}", name, type=_click_type(spec), default=None, help=text)


def _default_note(default: object) -> str:
    if isinstance(default, bool):
        default = "on" if default else "off"
    return "" if default is None else f"  [default: {default}]"


def _click_type(spec: Spec) -> Any:
    return click.Choice(spec.choices, case_sensitive=False) if spec.choices else spec.type


def _stacked(*decorators: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _words(_context: click.Context, _flag: click.Parameter, values: tuple[str, ...]) -> Any:
    try:
        return tuple(word for value in values for word in shlex.split(value))
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def words_flag(*names: str, help: str) -> Decorator:
    """A repeatable flag whose value is split as a shell would."""
    return click.option(*names, multiple=True, metavar="FLAGS", callback=_words, help=help)


# fmt: off
config_flag = click.option(
    "-c", "--config", type=FILE, help="PSyclone's configuration file, with an [opencl] section."
)
source_flags = _stacked(
    click.option("-d", "--directory", "search", type=FOLDER, multiple=True,
                 help="Also look for modules and kernels under this folder. Repeatable."),
    click.option("-D", "defines", multiple=True, metavar="NAME[=VALUE]",
                 help="Define a preprocessor macro. Repeatable."),
    config_flag,
    *map(option_flag, _FLAG_OPTIONS),
    click.option("--quiet-warning", "quiet_warnings", multiple=True, metavar="KIND",
                 help=f"Hide these warnings. Repeatable: {', '.join(WARNING_KINDS)}, or all."),
    click.option("--fail-on", multiple=True, metavar="KIND",
                 help="Stop with status 1 at a warning of this kind. Repeatable."),
    click.option("--all-warnings", is_flag=True, help="Print every warning in full."),
)
fflags_flag = words_flag("--fflags", help=SPECS["fflags"].help)
library_flags = _stacked(
    click.option("--dl-esm-inf", type=FOLDER,
                 help="A built dl_esm_inf (.mod files and archive), in place of the bundled one."),
    click.option("--fortcl", type=FOLDER, help="A built FortCL, in place of the bundled one."),
)
build_flags = _stacked(
    click.option("-np", "--np", "ranks", type=click.IntRange(min=1), metavar="N",
                 help="Build with MPI and run on N ranks."),
    click.option("--build-dir", type=NEW_FOLDER,
                 help="Where to build.  [default: a folder in the user's cache]"),
    library_flags,
    words_flag("--fflags", help="Compiler flags, added after -O2. FC picks the compiler."),
    words_flag("--ldflags", help="Linker flags and libraries."),
)
backend_flag = click.option(
    "--backend", type=click.Choice(["opencl", "fortran"]), default="opencl", show_default=True,
    help="With fortran, the code is plain PSyclone's and needs no device.",
)
quiet_flag = click.option("-q", "--quiet", is_flag=True, help="Show no progress.")
# fmt: on
