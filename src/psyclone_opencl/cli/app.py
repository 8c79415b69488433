"""The group of commands, and the one place where errors become exit statuses."""

import atexit
import gc
import importlib
import sys
from typing import Any

import click

from psyclone_opencl import __version__
from psyclone_opencl.errors import Error, FatalWarning, OptionError, Refusal
from psyclone_opencl.files import MachineError

_COMMANDS = ("run", "generate", "verify", "profile", "explain", "devices", "flags")
_FOUND, _USAGE, _REFUSED, _MACHINE, _INTERRUPTED = 1, 2, 3, 4, 130

_EPILOG = """\b
Examples:
  psyclone-opencl run model.f90 -d kernels     build and run on the default device
  psyclone-opencl verify model.f90 -d kernels  compare with plain Fortran
  psyclone-opencl profile model.f90            see where the time goes
  psyclone-opencl generate model.f90 -o out    generate for your own build
  psyclone-opencl devices                      see what this machine has

\b
Exit statuses (once a program starts, `run` gives the program's own):
  0  success
  1  `generate --check` found stale files, `verify` a difference, or --fail-on a warning
  2  a bad flag or option
  3  the source was refused
  4  a tool is missing or failed, or a file cannot be written
"""


class _Commands(click.Group):
    """Imports only the command that is asked for, because PSyclone is slow to load."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        return getattr(importlib.import_module(f"psyclone_opencl.cli.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        # Parse trees are many small objects that live on, so look for garbage less often, and
        # not at exit, when all the memory is about to be given back anyway.
        gc.set_threshold(1_000_000)
        atexit.register(gc.freeze)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly.
        except (Error, OSError) as error:
            prefix = "" if isinstance(error, Refusal) else "psyclone-opencl: error: "
            print(f"{prefix}{error}", file=sys.stderr)
            ctx.exit(_status(error))
        except KeyboardInterrupt:
            ctx.exit(_INTERRUPTED)


def _status(error: Exception) -> int:
    if isinstance(error, FatalWarning):
        return _FOUND
    if isinstance(error, MachineError | OSError):
        return _MACHINE
    return _USAGE if isinstance(error, OptionError) else _REFUSED


@click.group(
    cls=_Commands,
    epilog=_EPILOG,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="psyclone-opencl")
def main() -> None:
    """Run GOcean programs on OpenCL devices."""
