"""Runs a program that was built to compare OpenCL with Fortran, and reads what it found.

The files that the two sides share are described in runtime/support/psyocl_verify.f90.
"""

import io
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from psyclone_opencl.files import read_bytes
from psyclone_opencl.toolchain.build import launch


@dataclass(frozen=True)
class Comparison:
    """The worst point of one field after one kernel, or the first past the tolerance."""

    failed: bool
    invoke: str
    kernel: str
    field: str
    call: int
    i: int
    j: int
    fortran: float
    device: float
    error: float


@dataclass(frozen=True)
class Verification:
    status: int
    comparisons: list[Comparison]
    #: Both arrays of the worst comparison, for `picture`.
    points: bytes

    @property
    def difference(self) -> Comparison | None:
        return next((item for item in self.comparisons if item.failed), None)

    def worst_by_field(self) -> list[Comparison]:
        worst: dict[tuple[str, str], Comparison] = {}
        for item in self.comparisons:
            key = item.invoke, item.field
            worst[key] = max(worst.get(key, item), item, key=lambda x: x.error)
        return list(worst.values())


def verify_program(executable: Path, arguments: Sequence[str], rtol: float | None) -> Verification:
    """`rtol` None compares bits. The program's own output goes to stderr."""
    start = launch(executable, arguments)
    with tempfile.TemporaryDirectory(prefix="psyclone-opencl-verify-") as name:
        folder = Path(name)
        (folder / "tolerance").write_text(repr(-1.0 if rtol is None else rtol))
        environment = {**start.environment, "PSYCLONE_OPENCL_VERIFY": name}
        sys.stderr.flush()
        done = subprocess.run(start.command, env=environment, stdout=2, check=False)
        lines = (read_bytes(folder / "report") or b"").decode().splitlines()
        points = read_bytes(folder / "points") or b""
    return Verification(done.returncode, list(map(_comparison, lines)), points)


def _comparison(line: str) -> Comparison:
    failed, invoke, kernel, field, call, i, j, fortran, device, error = line.split()
    numbers = float(fortran), float(device), float(error)
    return Comparison(failed == "T", invoke, kernel, field, int(call), int(i), int(j), *numbers)


def picture(verification: Verification, file_type: str) -> bytes:
    """The worst field as Fortran and OpenCL have it, and their difference."""
    import numpy
    from matplotlib.figure import Figure

    points = verification.points
    nx, ny = map(int, numpy.frombuffer(points, numpy.int32, 2, offset=8))
    fortran, device = numpy.frombuffer(points, numpy.float64, 2 * nx * ny, 16).reshape(2, ny, nx)
    title = points[16 + 16 * nx * ny :].partition(b"\n")[0].decode()
    with numpy.errstate(invalid="ignore", over="ignore"):
        difference = numpy.ma.masked_invalid(device - fortran)
    limit = float(abs(difference).filled(0).max()) or 1.0
    panels = {
        "Fortran": (fortran, {}),
        "OpenCL": (device, {}),
        "OpenCL minus Fortran": (difference, {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit}),
    }
    figure = Figure(figsize=(13, 4), layout="constrained")
    figure.suptitle(title.replace(" ", ": field ", 1), parse_math=False)
    for axes, (name, (values, style)) in zip(figure.subplots(1, 3), panels.items(), strict=True):
        extent = (0.5, nx + 0.5, 0.5, ny + 0.5)
        figure.colorbar(axes.imshow(values, origin="lower", extent=extent, aspect="auto", **style))
        axes.set(title=name, xlabel="i", ylabel="j")
        if first := verification.difference:
            axes.plot(first.i, first.j, "o", markersize=12, color="black", fillstyle="none")
    output = io.BytesIO()
    figure.savefig(output, format=file_type)
    return output.getvalue()
