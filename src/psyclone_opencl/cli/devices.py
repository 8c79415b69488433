"""psyclone-opencl devices."""

import json
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import Any

import click

from psyclone_opencl.files import MachineError
from psyclone_opencl.toolchain import tools
from psyclone_opencl.toolchain.devices import Device, default_device, list_devices

_EXAMPLES = """\b
Examples:
  psyclone-opencl devices
  PSYCLONE_OPENCL_DEVICE=cpu psyclone-opencl devices --json
"""
_FORMAT_VERSION = 1
_OPTIONAL = "MPI"


@click.command(epilog=_EXAMPLES, short_help="List the devices, and say what is missing.")
@click.option("--precision", type=click.Choice(["double", "single"]), default="double",
              show_default=True, help="The precision that the default device needs.")  # fmt: skip
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def devices(precision: str, as_json: bool) -> None:
    """List the OpenCL devices, mark the one that programs use, and say what is missing.

    PSYCLONE_OPENCL_DEVICE (gpu, cpu, a number below, or part of a name) and FORTCL_PLATFORM choose
    another device. The status is 4 if anything but MPI is missing.
    """
    found: list[Device] = []
    chosen: list[Device] = []

    def device() -> str:
        found.extend(list_devices())
        chosen.append(default_device(found, precision == "double"))
        return chosen[0].name

    checks = {"compiler": _compiler, "loader": _loader, "device": device, _OPTIONAL: _mpi}
    parts = {name: _checked(check) for name, check in checks.items()}
    if as_json:
        listed = [{**_described(item), "default": item in chosen} for item in found]
        click.echo(json.dumps({"version": _FORMAT_VERSION, "devices": listed, **parts}, indent=2))
    else:
        _print_devices(found, chosen)
        for name, part in parts.items():
            click.echo(f"{name:9}{'' if part['found'] else 'MISSING: '}{part['detail']}")
    if missing := [name for name, part in parts.items() if not part["found"] and name != _OPTIONAL]:
        raise MachineError(f"OpenCL programs cannot run here without a {' and a '.join(missing)}")


def _checked(check: Callable[[], str]) -> dict[str, Any]:
    try:
        return {"found": True, "detail": check()}
    except MachineError as error:
        return {"found": False, "detail": str(error)}


def _compiler() -> str:
    compiler = tools.find_compiler()
    return f"{compiler.command[0]}: {compiler.version}"


def _loader() -> str:
    return str(tools.find_loader())


def _mpi() -> str:
    return f"{tools.find_compiler(mpi=True).command[0]}, {tools.launcher(1)[0][0]}"


def _described(device: Device) -> dict[str, Any]:
    names = [item.name for item in fields(device) if item.name != "handle"]
    return {name: getattr(device, name) for name in names}


def _print_devices(found: Sequence[Device], chosen: Sequence[Device]) -> None:
    for item in found:
        mark, note = ("*", "  (default)") if item in chosen else (" ", "")
        precision = "double precision" if item.has_double else "single precision only"
        click.echo(f"{mark} {item.number}  {item.name}{note}")
        click.echo(f"     {item.kind.upper()}, {item.memory / 2**30:.1f} GiB, {precision}")
        click.echo(f"     platform {item.platform_number}: {item.platform}, driver {item.driver}\n")
