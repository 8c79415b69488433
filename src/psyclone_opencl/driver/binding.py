"""Binds a kernel to the arguments of one call, and checks that its points are independent."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from psyclone_opencl.analysis.footprints import Footprint, footprint_of
from psyclone_opencl.analysis.guards import boundary_guard
from psyclone_opencl.analysis.unconditional import Unconditional, unconditional_accesses
from psyclone_opencl.errors import Diagnostic, Refusal, of_kind
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.operands import Access, Argument, Box, Columns, Field, Grid, Scalar
from psyclone_opencl.ir.plan import HostCall, KernelCall
from psyclone_opencl.psyclone_api.configuration import psyclone_settings
from psyclone_opencl.psyclone_api.kernels import Kernels, procedure_name
from psyclone_opencl.psyclone_api.schedule import Site, SiteArgument

#: The PSy routine's count of its own calls.
CALL_COUNT = "ocl_calls"

_Analysed = tuple[Footprint, ir.Body | None, Unconditional]


@dataclass
class Bound:
    """One call. Without `problems` it can run on a device as `call`."""

    fortran: HostCall
    call: KernelCall | None = None
    problems: list[Diagnostic] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)


class Binder:
    def __init__(self, kernels: Kernels, seed: int) -> None:
        self._kernels = kernels
        self._seed = seed
        self._analysed: dict[tuple[int, frozenset[str]], _Analysed] = {}

    def bind(self, site: Site, number: int, scope: str) -> Bound:
        """`scope` names the invoke, uniquely in a program."""
        declared = _host_call(site, set())
        try:
            kernel = self._kernels.of(site.kern)
        except Refusal as refusal:
            return Bound(declared, problems=list(refusal.diagnostics))
        if mismatches := list(_mismatches(kernel, site, self._kernels.reader.wp)):
            return Bound(declared, problems=[*kernel.problems, *mismatches])
        actuals = dict(zip((dummy.name for dummy in kernel.dummies), site.actuals, strict=True))
        footprint, guard, certain = self._analyse(kernel, actuals)
        fortran = _host_call(site, {actuals[name] for name in footprint.writes})
        arguments: dict[str, Argument] = {
            **{dummy.name: _argument(dummy, actuals[dummy.name]) for dummy in kernel.dummies},
            **{item.name: item for item in kernel.imports},
        }
        if kernel.uses_random:
            arguments.update(self._random_inputs(site, f"{scope} {number}"))
        call = KernelCall(
            number, footprint.kernel, arguments, footprint.accesses, fortran,
            site.queue, site.local_size, guard,
            _guarded(footprint, certain, site.box), tuple(certain.reads), _columns(footprint),
        )  # fmt: skip
        problems = [*kernel.problems, *_bad_writes(call, footprint, actuals), *_races(call)]
        problems += [*_not_variables(call), *_unsupported(kernel), *_shared_columns(call)]
        warnings = [
            *of_kind("host-path", kernel.warnings),
            *of_kind("metadata", _understated(call, footprint, actuals)),
        ]
        return Bound(fortran, call, problems, warnings)

    def _analyse(self, kernel: ir.Kernel, actuals: dict[str, SiteArgument]) -> _Analysed:
        masks = frozenset(name for name, actual in actuals.items() if actual.integer_grid)
        if (id(kernel), masks) not in self._analysed:
            scalars = {dummy.name for dummy in kernel.dummies if not dummy.is_array}
            footprint = footprint_of(kernel, {*masks, *scalars, *(x.name for x in kernel.imports)})
            may_skip_points = footprint.writes and not (kernel.reductions or kernel.work)
            if any(access.written for access in footprint.columns.values()):
                may_skip_points = False
            guard = boundary_guard(footprint.kernel, masks) if may_skip_points else None
            self._analysed[id(kernel), masks] = footprint, guard, unconditional_accesses(kernel)
        return self._analysed[id(kernel), masks]

    def _random_inputs(self, site: Site, place: str) -> dict[str, Scalar]:
        owner = next(actual.field for actual in site.actuals if actual.field)
        part = f"{owner.name}%grid%subdomain"
        texts = (
            f"{self._seed}_c_int64_t",
            f"{(zlib.crc32(place.encode()) >> 1) << 32}_c_int64_t + {CALL_COUNT}",
            f"{part}%global%xstart - {part}%internal%xstart",
            f"{part}%global%ystart - {part}%internal%ystart",
        )
        pairs = zip(ir.RANDOM_INPUTS, texts, strict=True)
        return {variable.name: Scalar(text, variable.type) for variable, text in pairs}


def _host_call(site: Site, written: set[SiteArgument]) -> HostCall:
    """A field counts as written if the metadata or the code says so."""
    fields = [(x.field, x) for x in site.actuals if x.field and not x.grid_path]
    writes = tuple(dict.fromkeys(f for f, actual in fields if actual.written or actual in written))
    return HostCall(
        procedure_name(site.kern),
        site.called_name,
        tuple(actual.text for actual in site.actuals),
        site.box,
        tuple(dict.fromkeys(item for item, _ in fields if item not in writes)),
        writes,
        any(actual.grid_path for actual in written),
    )


def _argument(dummy: ir.Dummy, actual: SiteArgument) -> Argument:
    if actual.field is None:
        return Scalar(actual.text, dummy.type)
    return Grid(actual.grid_path, dummy.type, actual.field) if actual.grid_path else actual.field


def _mismatches(kernel: ir.Kernel, site: Site, wp: ir.Type) -> Iterator[Diagnostic]:
    remedy = "make the metadata and the subroutine's arguments agree"
    if len(kernel.dummies) != len(site.actuals):
        cause = f"has {len(kernel.dummies)} arguments after the indices"
        yield _about(kernel, f"{cause}, but its metadata lists {len(site.actuals)}", remedy)
        return
    for dummy, actual in zip(kernel.dummies, site.actuals, strict=True):
        element = ir.Type.I32 if actual.integer_grid else wp
        if dummy.is_array != (actual.field is not None):
            cause = f"'{dummy.source_name}' is {'an array' if dummy.is_array else 'a scalar'}"
            yield _about(kernel, f"{cause}, but its metadata says otherwise", remedy)
        elif dummy.is_array and dummy.type is not element:
            wanted = "integer" if actual.integer_grid else "real(go_wp)"
            yield _about(kernel, f"'{dummy.source_name}' is not {wanted}, as its data is", remedy)


def _about(kernel: ir.Kernel, cause: str, remedy: str) -> Diagnostic:
    return Diagnostic(kernel.location, f"kernel '{kernel.name}': {cause}", remedy)


def _spelt(call: KernelCall, dummy: str) -> str:
    return next(item.source_name for item in call.kernel.dummies if item.name == dummy)


def _bad_writes(
    call: KernelCall, footprint: Footprint, actuals: dict[str, SiteArgument]
) -> Iterator[Diagnostic]:
    for dummy, where in footprint.writes.items():
        start = f"kernel '{call.name}': it writes '{_spelt(call, dummy)}'"
        if actuals[dummy].grid_path:
            remedy = "set grid arrays on the host, or write to a field"
            yield Diagnostic(where, f"{start}, which is a grid array", remedy)
        elif dummy in footprint.stray_writes:
            cause = f"{start} at a point that may not be its own, and all points run at once"
            remedy = "write only at the kernel's own indices, and read the neighbours instead"
            yield Diagnostic(footprint.stray_writes[dummy], cause, remedy)


def _columns(footprint: Footprint) -> dict[Columns, Access]:
    arrays = (item for item in footprint.kernel.imports if item.has_columns)
    return {Columns(x.module, x.variable): footprint.columns[x.name] for x in arrays}


def _shared_columns(call: KernelCall) -> Iterator[Diagnostic]:
    for array in call.written_columns:
        if where := call.columns[array].neighbour:
            cause = (
                f"kernel '{call.name}': it writes the module variable '{array.name}', and uses an "
                "element that may not be in its own column, while all points run at once"
            )
            remedy = (
                "give it the kernel's own indices as its first two subscripts, and write to a "
                "second array if neighbours are read"
            )
            yield Diagnostic(where, cause, remedy)


def _not_variables(call: KernelCall) -> Iterator[Diagnostic]:
    for variable in (x for reduction in call.kernel.reductions for x in reduction.variables):
        actual = call.arguments[variable.name]
        if not (isinstance(actual, Scalar) and actual.text[0].isalpha()):
            cause = f"it writes '{_spelt(call, variable.name)}', which is given a constant"
            yield _about(call.kernel, cause, "pass a variable")


def _read_while_written(call: KernelCall) -> Iterator[tuple[str, str]]:
    """Dummies that read other points of a field that the call writes, and how to say so."""
    for dummy, access in call.footprint.items():
        argument = call.arguments[dummy]
        if isinstance(argument, Field) and call.accesses[argument].written:
            shared = not access.written and call.accesses[argument].repitched
            if access.neighbour or shared:
                name = f"'{_spelt(call, dummy)}' (field {argument.text})"
                yield (
                    dummy,
                    f"kernel '{call.name}': it reads other points of {name}, which it writes",
                )


def _guarded(footprint: Footprint, certain: Unconditional, box: Box) -> frozenset[str]:
    """In a box of one row or column, the points that are read may all lie outside it."""
    is_line = box.i1 == box.i2 or box.j1 == box.j2
    plain = {x for x in certain.neighbours if footprint.accesses[x].unguarded and not is_line}
    return frozenset(
        dummy
        for dummy, access in footprint.accesses.items()
        if (access.written and dummy not in certain.written)
        or (access.neighbour and dummy not in plain)
    )


def _races(call: KernelCall) -> Iterator[Diagnostic]:
    """Where a condition may keep reads and writes apart, passes/probe.py has that checked."""
    for dummy, start in _read_while_written(call):
        access, field = call.footprint[dummy], call.arguments[dummy]
        writers = [x for x, use in call.footprint.items() if use.written]
        pairs = [{dummy, writer} for writer in writers if call.arguments[writer] == field]
        if not (access.neighbour and all(call.guarded & pair for pair in pairs)):
            cause = f"{start}, so the result depends on the order of the points"
            remedy = "write to a second field, and copy that back in a later kernel"
            yield Diagnostic(access.unguarded or call.kernel.location, cause, remedy)


def _unsupported(kernel: ir.Kernel) -> Iterator[Diagnostic]:
    if kernel.work and kernel.reductions:
        cause = "it has both a reduction and work arrays"
        yield _about(kernel, cause, "write each point's term to a field, and sum that")


def _understated(
    call: KernelCall, footprint: Footprint, actuals: dict[str, SiteArgument]
) -> Iterator[Diagnostic]:
    """Metadata that claims less than the code does, which matters only under MPI."""
    if not psyclone_settings().distributed:
        return
    for dummy, access in call.footprint.items():
        actual, name = actuals[dummy], _spelt(call, dummy)
        if actual.grid_path:
            continue
        start = f"kernel '{call.name}': the metadata of '{name}' says"
        end = "the code is followed, but plain PSyclone with MPI would go by the metadata"
        if access.written and not actual.written:
            cause = f"{start} GO_READ, but it is written; {end}"
            yield Diagnostic(footprint.writes[dummy], cause, "declare it GO_READWRITE")
        if access.neighbour and not actual.stencil:
            cause = f"{start} GO_POINTWISE, but other points are read; {end}"
            yield Diagnostic(access.neighbour, cause, "declare its GO_STENCIL")


def on_host(bound: Bound) -> list[Diagnostic]:
    """The problems of a call, as warnings that it runs on the host."""
    note = "; it runs on the host, with transfers in every call"
    return [replace(x, cause=x.cause + note, kind="host-kernel") for x in bound.problems]
