"""The models that can be timed, and the edits that put a clock in a scratch copy of each."""

import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from click import ClickException

HERE = Path(__file__).resolve().parent
EXAMPLES = HERE.parent / "examples"
#: More steps than any run takes: the clock ends the program.
ENDLESS = 10**9
_REAL, _MASK = 8, 4


@dataclass(frozen=True)
class Model:
    """`edits` are (file, pattern, replacement); each pattern must match once."""

    name: str
    main: str
    folders: tuple[str, ...]
    edits: tuple[tuple[str, str, str], ...]
    #: Given the size, the grid and the folder of the run, returns the program's arguments.
    configure: Callable[[int, str, Path], list[str]]
    #: Bytes a point if a step read each input once and wrote each output once, for each grid.
    floor: dict[str, int]
    peers: tuple[str, ...] = ("fortran", "openmp", "upstream", "ours")


def _floor(inputs: int, outputs: int, grid_arrays: int) -> dict[str, int]:
    uniform = (inputs + outputs) * _REAL + _MASK
    return {"uniform": uniform, "varying": uniform + grid_arrays * _REAL}


def _clocked(main: str, loop: str, fields: str, uses: str = "") -> tuple[tuple[str, str, str], ...]:
    return (
        (main, r"^ *program \w+.*", rf"\g<0>\n  use step_clock_mod, only: step_clock{uses}"),
        (main, rf"^ *do {loop} *=.*", rf"\g<0>\n    call step_clock({fields})"),
    )


def _write_namelist(size: int, _grid: str, folder: Path) -> list[str]:
    """The time step and viscosity keep the model bounded for thousands of steps."""
    (folder / "namelist").write_text(
        f"&namctl jpiglo={size} jpjglo={size} nitend={ENDLESS} irecord={ENDLESS}\n"
        "  rdt=1.0 visc=2000.0 cbfr=0.00015 /\n"
    )
    return []


_NEMO = "nemolite2d_alg.f90"
_DISTURB = """  call disturb_grid(model_grid)
  call disturb_field(sshn_t_fld, 0.1)
  call disturb_field(sshn_u_fld, 0.1)
  call disturb_field(sshn_v_fld, 0.1)
  call disturb_field(ssha_u_fld, 0.1)
  call disturb_field(ssha_v_fld, 0.1)
  call disturb_field(un_fld, 0.02)
  call disturb_field(vn_fld, 0.01)"""

MODELS = {
    "basin": Model(
        "basin",
        "basin.f90",
        (".",),
        _clocked("basin.f90", "step", "u, v, eta"),
        lambda size, grid, _: [str(size), str(ENDLESS), grid],
        _floor(inputs=5, outputs=8, grid_arrays=11),
    ),
    # Upstream leaves data on the device, so the host would wrap stale halos.
    "waves": Model(
        "waves",
        "waves.f90",
        (".",),
        _clocked("waves.f90", "step", "h, u, v"),
        lambda size, *_: [str(size), str(ENDLESS)],
        {"uniform": (3 + 7) * _REAL},
        peers=("fortran", "ours"),
    ),
    "nemolite2d": Model(
        "nemolite2d",
        _NEMO,
        ("psykal", "common", "kernels/fortran"),
        (
            *_clocked(_NEMO, "istp", "un_fld, vn_fld, sshn_t_fld", r"\n  use disturb_mod"),
            # These two calls write a line of text for every point.
            (_NEMO, r"^ *call model_write\(model_grid, *0,.*", _DISTURB),
            ("model_mod.f90", r"^ *call dump_tmask\(.*", ""),
        ),
        _write_namelist,
        _floor(inputs=10, outputs=8, grid_arrays=11),
    ),
}


def find_sources(model: Model, nemolite2d: Path | None) -> Path:
    """The folder that `model.folders` are in."""
    if model.name != "nemolite2d":
        return EXAMPLES / model.name
    if nemolite2d is None:
        raise ClickException("give the folder of PSycloneBench with --nemolite2d")
    for root in (nemolite2d, nemolite2d / "benchmarks/nemo/nemolite2d"):
        if (root / "psykal" / model.main).is_file():
            return root
    raise ClickException(f"{nemolite2d} holds no psykal/{model.main}")


def copy_with_clock(model: Model, root: Path, scratch: Path) -> Path:
    """Put the model and the benchmark's modules in `scratch`, and return the main program."""
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir(parents=True)
    modules = [path for name in model.folders for path in (root / name).glob("*_mod.f90")]
    ours = [HERE / "fortran/step_clock_mod.f90", HERE / "fortran/disturb_mod.f90"]
    for path in [root / model.folders[0] / model.main, *modules, *ours]:
        shutil.copyfile(path, scratch / path.name)
    for name, pattern, replacement in model.edits:
        path = scratch / name
        text, count = re.subn(pattern, replacement, path.read_text("latin-1"), flags=re.I | re.M)
        if count != 1:
            raise ClickException(f"{name} has {count} lines like '{pattern}'; one was expected")
        path.write_text(text, "latin-1")
    return scratch / model.main
