"""The modules and procedures that are known without the user's sources.

They are Fortran's intrinsic ones, the GOcean libraries, and common libraries such as MPI.
"""

import re
from functools import cache
from pathlib import Path

from fparser.two.Fortran2003 import Intrinsic_Name

from psyclone_opencl.semantics.kinds import TypeSpec
from psyclone_opencl.semantics.symbols import DerivedType, Role, Symbol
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

#: The modules that need no source, with the integer constants of each. `Program` decides go_wp.
CONSTANTS: dict[str, dict[str, int | None]] = {
    "iso_c_binding": {**_C_KINDS},
    "iso_fortran_env": {**_ENVIRONMENT},
    "kind_params_mod": {**_C_KINDS, "go_wp": None, "go_dp": 8},
    **{name: {} for name in ("ieee_arithmetic", "ieee_exceptions", "ieee_features")},
}

_GRID_ARRAYS = (
    "tmask dx_t dy_t dx_u dy_u dx_v dy_v dx_f dy_f area_t area_u area_v gphiu gphiv gphif xt yt"
)


_GRID_OTHERS = "name offset global_nx global_ny nx ny dx dy boundary_conditions subdomain decomp"
_FIELD_OTHERS = (
    "defined_on internal whole num_halos ntiles tile data_on_device device_ptr "
    "read_from_device_c read_from_device_f write_to_device_c write_to_device_f"
)
FIELD_METHODS = frozenset(
    {"get_data", "set_data", "gather_inner_data", "read_from_device", "write_to_device"}
    | {"halo_exchange", "read_halo_from_device", "write_halo_to_device"}
)
GRID_METHODS = frozenset({"decompose", "get_tmask"})
DOTTED_OPERATORS = (".and.", ".or.", ".eqv.", ".neqv.", ".not.", ".xor.")


def _array(name: str, *attributes: str) -> Symbol:
    spec = TypeSpec("integer") if name == "tmask" else TypeSpec("real", "go_wp")
    return Symbol(name, declared=spec, rank=2, attributes={"allocatable", *attributes})


@cache
def grid_array(name: str) -> Symbol:
    """A component of the grid that kernels may be given."""
    return _array(name, "grid array")


#: Any other type of a known library: it holds no fields.
PLAIN_TYPE = DerivedType("")
GRID = DerivedType(
    "grid_type", components={name: grid_array(name) for name in _GRID_ARRAYS.split()}
)
DATA = _array("data")
HALO = Symbol("halo", rank=1, attributes={"allocatable"}, known_type=PLAIN_TYPE)
_GRID_POINTER = Symbol("grid", attributes={"pointer"}, known_type=GRID)
FIELD_BASE = DerivedType("field_type", components={"grid": _GRID_POINTER, "halo": HALO})
FIELD = DerivedType("r2d_field", components={**FIELD_BASE.components, "data": DATA})

#: The names that have to do with fields and grids, by module.
_TYPES = {
    (module, derived.name): Symbol(derived.name, role=Role.TYPE, known_type=derived)
    for module, derived in (("grid_mod", GRID), ("field_mod", FIELD_BASE), ("field_mod", FIELD))
}
_ROUTINES = {
    "grid_mod": ("grid_init",),
    "field_mod": ("copy_field", "set_field", "field_checksum", "free_field"),
}

_MODULES = re.compile(
    r"(kind_params|global_parameters|argument|kernel|region|halo|tile|decomposition|grid|field"
    r"|gocean|parallel|parallel_utils|parallel_comms|ocl_params|ocl_utils|ocl_env)_mod"
    r"|fortcl|clfortran|dl_timer|iso_c_binding|iso_fortran_env|ieee_\w+|mpi|mpi_f08|netcdf|hdf5"
    r"|omp_lib|openacc"
)

#: Procedures that reach nothing but their arguments, when the sources do not define them.
_PROCEDURES = re.compile(
    r"(gocean|parallel|timer|p?mpi|nf|nf90|omp|acc|ieee|compiler|ocl)_\w+|h5\w+_f"
    r"|c_(loc|funloc|f_pointer|f_procpointer|associated|sizeof)|cl(finish|flush|waitforevents)"
    r"|cl(get|set|create|build|enqueue|release|retain)(device|platform|context|command|kernel"
    r"|program|buffer|mem|event|ndrange|read|write|copy|fill|barrier|marker|map|unmap)[a-z]*"
    r"|grid_init|(copy|set|free)_field|field_checksum|init_device|check_status"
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
_WRITERS = re.compile(r"nf|cl|p?mpi|h5|[ed]time|getcwd")
#: MPI's calls that start a transfer, and those that let it go on or end it.
_KEEPERS = re.compile(
    r"p?mpi_(i(?!nit|nfo|nter|mprobe|probe|s_)|\w+_init$|win_|r?(put|get|accumulate)$|get_address"
    r"|wait|test|start|file_i|file_\w+_(begin|end)$)"
)


def is_module(name: str) -> bool:
    """Whether a module is a library's, so that its effects are known without reading it."""
    return is_bundled(name) or bool(_MODULES.fullmatch(name))


def is_bundled(module: str) -> bool:
    return module in _paths()


def bundled(module: str) -> SourceFile | None:
    """The bundled runtime's source of a library module, which declares what the real one does."""
    path = _paths().get(module)
    return _sources().file(path) if path else None


def may_define(module: str, name: str) -> bool:
    """Whether a module whose source was not found could have this name."""
    return name.startswith(_PREFIXES.get(module, ""))


@cache
def member(module: str, name: str) -> Symbol:
    """The symbol for a name that a library supplies."""
    return Symbol(name, role=Role.LIBRARY, module=module)


def export(module: str, name: str) -> Symbol | None:
    """A library module's name, if it has to do with fields and grids."""
    return member(module, name) if name in _ROUTINES.get(module, ()) else _TYPES.get((module, name))


def is_procedure(name: str) -> bool:
    return bool(_PROCEDURES.fullmatch(name))


def is_intrinsic(name: str, is_subroutine: bool) -> bool:
    """An external subroutine may have the name of an intrinsic function."""
    is_listed = name.upper() in Intrinsic_Name.function_names
    return is_listed and (not is_subroutine or bool(_SUBROUTINES.fullmatch(name)))


def only_reads(procedure: str, is_subroutine: bool) -> bool:
    """Whether a library procedure leaves the arrays that it is given unchanged."""
    is_mathematical = not is_subroutine and is_procedure(procedure)
    return bool(
        _READERS.fullmatch(procedure) or (is_mathematical and not _WRITERS.match(procedure))
    )


def keeps_arguments(procedure: str) -> bool:
    """Whether a library procedure may use its arguments after it returns, or another call's."""
    is_listed = is_procedure(procedure) or procedure in _bundled_procedures()
    return not is_listed or bool(_KEEPERS.match(procedure))


def is_grid(derived: DerivedType | None) -> bool:
    return derived is not None and GRID in derived.lineage()


def plain_component(derived: DerivedType, name: str) -> Symbol | None:
    """A component of the library's field or grid that the device has no copy of."""
    lineage = list(derived.lineage())
    is_field = FIELD in lineage or FIELD_BASE in lineage
    names = _FIELD_OTHERS if is_field else _GRID_OTHERS if GRID in lineage else ""
    is_plain = name in names.split() or (name.endswith("_device") and GRID in lineage)
    return Symbol(name, known_type=PLAIN_TYPE) if is_plain else None


@cache
def _bundled_procedures() -> frozenset[str]:
    texts = (path.read_text(encoding="utf-8").lower() for path in _paths().values())
    pattern = re.compile(r"\b(?:subroutine|function|interface|type ::) (\w+)")
    return frozenset(name for text in texts for name in pattern.findall(text))


@cache
def _paths() -> dict[str, Path]:
    return {path.stem: path for path in _RUNTIME.glob("*/*.[fF]90")}


@cache
def _sources() -> Sources:
    return Sources()
