"""The modules that are not the user's: Fortran's intrinsic ones and the GOcean libraries."""

from functools import cache
from pathlib import Path

from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.kernels.problems import Unsupported
from psyclone_opencl.kernels.scopes import Scope
from psyclone_opencl.source.sources import SourceFile, Sources

_RUNTIME = Path(__file__).parents[1] / "runtime" / "bundled"

_C_KINDS = {
    **{f"c_int{family}{n}_t": n // 8 for family in ("", "_least") for n in (8, 16, 32, 64)},
    **dict.fromkeys(("c_signed_char", "c_bool", "c_char"), 1),
    "c_short": 2,
    **dict.fromkeys(("c_int", "c_float"), 4),
    **dict.fromkeys(("c_long", "c_long_long", "c_size_t", "c_intptr_t", "c_intmax_t"), 8),
    "c_double": 8,
    "c_long_double": 10,
}
_ENVIRONMENT = {
    **{f"int{n}": n // 8 for n in (8, 16, 32, 64)},
    **{f"real{n}": n // 8 for n in (32, 64, 128)},
    "numeric_storage_size": 32,
    "character_storage_size": 8,
    "input_unit": 5,
    "output_unit": 6,
    "error_unit": 0,
}


#: Common modules that come without source, and how their names start.
_PREFIXES = {
    **dict.fromkeys(("mpi", "mpi_f08"), ("mpi", "pmpi_", "ompi_")),
    "netcdf": ("nf90_",),
    "hdf5": ("h5", "hid_t", "hsize_t", "size_t"),
    "omp_lib": ("omp_", "openmp_"),
    "openacc": ("acc_", "openacc_"),
}


def may_define(module: str, name: str) -> bool:
    """Whether a module whose source was not found could have this name."""
    return name.startswith(_PREFIXES.get(module, ""))


def constants(wp: Type) -> dict[str, dict[str, int]]:
    """The modules that need no source, and the integer constants of each."""
    return {
        "iso_c_binding": _C_KINDS,
        "iso_fortran_env": _ENVIRONMENT,
        "kind_params_mod": {**_C_KINDS, "go_wp": wp.bytes, "go_dp": 8},
        **{name: {} for name in ("ieee_arithmetic", "ieee_exceptions", "ieee_features")},
    }


def bundled(module: str) -> SourceFile | None:
    """The bundled runtime's source of a library module, which declares what the real one does."""
    path = _paths().get(module)
    return _sources().file(path) if path else None


def is_library(module: str) -> bool:
    return module in _paths()


def refuse_member(name: str, home: Scope | None) -> None:
    """The libraries' procedures and variables work on the host's state."""
    if home and home.is_module and is_library(home.name):
        raise Unsupported(
            f"'{name}' belongs to the library module '{home.name}', which works only on the host",
            "use it outside the invoke, and pass the result as an argument",
        )


@cache
def _paths() -> dict[str, Path]:
    return {path.stem: path for path in _RUNTIME.glob("*/*.[fF]90")}


@cache
def _sources() -> Sources:
    return Sources()
