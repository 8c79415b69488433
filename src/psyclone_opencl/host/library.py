"""What is known about dl_esm_inf, and about libraries that never see a field."""

import re

from fparser.two.Fortran2003 import Intrinsic_Name

from psyclone_opencl.host.entities import Derived, Library, Variable

_GRID_ARRAYS = (
    "tmask dx_t dy_t dx_u dy_u dx_v dy_v dx_f dy_f area_t area_u area_v gphiu gphiv gphif xt yt"
)

#: Any other type of a known library: it holds no fields.
PLAIN_TYPE = Derived("")
GRID = Derived("grid_type")
GRID.components = {
    name: Variable(name, None, "integer" if name == "tmask" else "real", 2, {"allocatable"})
    for name in _GRID_ARRAYS.split()
}
DATA = Variable("data", None, "real", 2, {"allocatable"})
HALO = Variable("halo", rank=1, attributes={"allocatable"}, known_type=PLAIN_TYPE)
_GRID_POINTER = Variable("grid", attributes={"pointer"}, known_type=GRID)
FIELD_BASE = Derived("field_type", components={"grid": _GRID_POINTER, "halo": HALO})
FIELD = Derived("r2d_field", components={**FIELD_BASE.components, "data": DATA})

_EXPORTS: dict[str, dict[str, Derived | Library]] = {
    "grid_mod": {"grid_type": GRID, "grid_init": Library("grid_init")},
    "field_mod": {
        "field_type": FIELD_BASE,
        "r2d_field": FIELD,
        **{n: Library(n) for n in ("copy_field", "set_field", "field_checksum", "free_field")},
    },
}

_MODULES = re.compile(
    r"(kind_params|global_parameters|argument|kernel|region|halo|tile|decomposition|grid|field"
    r"|gocean|parallel|parallel_utils|parallel_comms|ocl_params|ocl_utils|ocl_env)_mod"
    r"|fortcl|clfortran|dl_timer|iso_c_binding|iso_fortran_env|ieee_\w+|mpi|mpi_f08|netcdf|hdf5"
    r"|omp_lib|openacc"
)

#: Procedures that reach nothing but their arguments, when the sources do not define them.
_PROCEDURES = re.compile(
    r"(gocean|parallel|timer|mpi|nf|nf90|omp|acc|ieee|c|compiler|ocl)_\w+|h5\w+_f|cl[a-z]+"
    r"|model_write_log|go_decompose|on_master|get_rank|get_num_ranks|map_comms|global_sum|gather"
    r"|exchange_generic|(region|halo|tile|subdomain|decomposition)_type|region_constructor"
    r"|abort|exit|flush|system|sleep|getarg|iargc|getenv|getcwd|chdir|etime|dtime|second|time"
    r"|rand|srand|isnan|loc|sizeof|dfloat|backtrace|[ai]?(cos|sin|tan)h|bessel_\w+|erfc?\w*"
    r"|(log_)?gamma|hypot|norm2|findloc|b[gl][et]|dshift[lr]|shift[alr]|leadz|trailz|pop(cnt|par)"
    r"|i(all|any|parity)|parity|mask[lr]|merge_bits|storage_size|is_contiguous|rank"
    r"|execute_command_line"
)

#: Functions that do not look at the values of their arguments.
INQUIRIES = frozenset(
    {"size", "shape", "lbound", "ubound", "allocated", "associated", "present", "kind", "rank"}
    | {"huge", "tiny", "epsilon", "precision", "range", "digits", "radix", "null"}
    | {"sizeof", "c_sizeof", "storage_size", "is_contiguous", "same_type_as", "extends_type_of"}
)

_SUBROUTINES = re.compile(r"mvbits|move_alloc|(random|get)_\w+|cpu_time|date_and_time|system_clock")
_READERS = re.compile(r"model_write_log|field_checksum|nf(90)?_put\w+|mpi_[irsb]?send|h5dwrite_f")


def is_module(name: str) -> bool:
    return bool(_MODULES.fullmatch(name))


def export(module: str, name: str) -> Derived | Library | None:
    """The names of a library module that have to do with fields and grids."""
    return _EXPORTS.get(module, {}).get(name)


def is_procedure(name: str) -> bool:
    return bool(_PROCEDURES.fullmatch(name))


def is_intrinsic(name: str, is_subroutine: bool) -> bool:
    """An external subroutine may have the name of an intrinsic function."""
    is_listed = name.upper() in Intrinsic_Name.function_names
    return is_listed and (not is_subroutine or bool(_SUBROUTINES.fullmatch(name)))


def only_reads(procedure: str, is_subroutine: bool) -> bool:
    """Whether a library procedure leaves the arrays that it is given unchanged."""
    is_mathematical = not is_subroutine and not procedure.startswith(("nf", "cl", "mpi"))
    return is_mathematical or bool(_READERS.fullmatch(procedure))
