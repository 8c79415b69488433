"""The body of an invoke's PSy routine."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from psyclone_opencl.backend.fallbacks import independence_test, needs_host, trap_selection
from psyclone_opencl.backend.halos import wanting, widening
from psyclone_opencl.backend.launches import Launches
from psyclone_opencl.backend.set_args import from_bits
from psyclone_opencl.backend.text import block, either, logical, quoted
from psyclone_opencl.ir.boundary import Exchanges
from psyclone_opencl.ir.kernel import Type, Var
from psyclone_opencl.ir.launch import Total
from psyclone_opencl.ir.operands import Columns, Field, Scalar
from psyclone_opencl.ir.plan import (
    CallGroup,
    Exchange,
    HostCall,
    InvokePlan,
    KernelCall,
    ModuleOptions,
    Step,
)
from psyclone_opencl.ir.slots import FaultEntry
from psyclone_opencl.text import indent

WORST_COLUMN = "real(c_double) :: ocl_worst(3)"


@dataclass
class RoutineBody:
    lines: list[str] = field(default_factory=list)
    #: Declarations that the lines need.
    variables: dict[str, None] = field(default_factory=dict)
    #: Kernel procedures that the lines call.
    procedures: set[str] = field(default_factory=set)
    #: The support modules that they use, of those that not every PSy file has.
    support: set[str] = field(default_factory=set)


class InvokeWriter:
    #: Whether reductions give their results even under verify.
    takes_totals = False

    def __init__(self, plan: InvokePlan, launches: Launches, settings: ModuleOptions) -> None:
        self._plan = plan
        self._launches = launches
        self._settings = settings
        self._body = RoutineBody()
        self._exchanges = 0
        self._orders = 0
        self._comparisons = 0

    def write(self) -> RoutineBody:
        plan, body = self._plan, self._body
        body.lines = [
            "call psy_init()",
            *self._opening(),
            *(f"call ocl_initialise_buffer({x.name}, {quoted(x.text)})" for x in plan.fields),
            *(self._verified() if self._settings.verify else self._either_path()),
            f"call ocl_end_invoke({quoted(plan.name)}, barrier={logical(plan.end_barrier)})",
            *(
                f"call ocl_no_halo_in_columns({quoted(name)}, {quoted(reader)})"
                for name, reader in plan.column_reads
            ),
            *self._closing(),
        ]
        if self._exchanges:
            self._declare(f"type(ocl_halos), save :: ocl_halo_sets({self._exchanges})")
        if self._orders:
            self._declare(f"type(ocl_order), target, save :: ocl_orders({self._orders})")
        if self._comparisons:
            self._declare(f"real(c_double), save :: ocl_errors({self._comparisons}) = -1")
        return body

    def _declare(self, line: str) -> None:
        self._body.variables[line] = None

    def _opening(self) -> Iterable[str]:
        plan = self._plan
        if self._settings.verify or any(call.kernel.uses_random for call in plan.calls()):
            self._declare("integer(c_int64_t), save :: ocl_calls = 0")
            yield "ocl_calls = ocl_calls + 1"
        if plan.boundary.exchanges is Exchanges.BY_US:
            self._body.support.add("halos")
        if plan.one_rank_only:
            self._body.support.add("halos")
            yield f"call ocl_one_rank_only({quoted(plan.one_rank_only)})"
        for item, depth, reader in plan.deep_reads:
            self._body.support.add("halos")
            yield f"call ocl_need_halo({item.name}, {depth}, {quoted(reader)})"
        if plan.boundary.grids:
            yield "call ocl_host_grids_changed()"

    def _closing(self) -> Iterable[str]:
        boundary = self._plan.boundary
        for item in self._plan.fields:
            if boundary.everything or item.text in boundary.resend:
                yield f"call ocl_host_write({item.name})"
            elif item.text in boundary.fetch:
                yield f"call ocl_host_read({item.name})"

    def _written(self) -> dict[Field, list[str]]:
        """The fields that the invoke writes, and the kernels that write each."""
        writers: dict[Field, list[str]] = {}
        for step in self._plan.general:
            if not isinstance(step, Exchange):
                call = step.calls[0].fortran if isinstance(step, CallGroup) else step
                for item in call.writes:
                    writers.setdefault(item, []).append(call.name)
        return writers

    def _may_fuse(self) -> str:
        written = self._written()
        ordered = [*written, *(item for item in self._plan.fields if item not in written)]
        fields = ", ".join(f"ocl_identify({item.name})" for item in ordered)
        return f"if (ocl_may_fuse([{fields}], written={len(written)})) then"

    def _either_path(self) -> list[str]:
        plan = self._plan
        if not plan.optimised:
            return self._steps(plan.general)
        return [
            self._may_fuse(),
            *indent(self._steps(plan.optimised)),
            "else",
            "  ! Some fields are the same, or on different grids.",
            *indent(self._steps(plan.general)),
            "end if",
        ]

    def _steps(self, steps: Iterable[Step]) -> list[str]:
        return [line for step in steps for line in self._step(step)]

    def _step(self, step: Step) -> list[str]:
        if isinstance(step, CallGroup):
            return self._launch(step)
        if isinstance(step, Exchange):
            halos, lines = self._wanted(step)
            return [*lines, f"call ocl_exchange({halos})"]
        return self._on_host(step)

    def _on_host(self, call: HostCall, before_point: Iterable[str] = ()) -> list[str]:
        return [
            # It may read a module's field that an earlier kernel of the invoke wrote.
            *self._closing(),
            "call ocl_host_write_columns()",
            *(f"call ocl_host_read({item.name})" for item in call.reads),
            *(f"call ocl_host_write({item.name})" for item in call.writes),
            *self._loops(call, before_point),
            *(["call ocl_host_grids_changed()"] if call.writes_grid else []),
        ]

    def _wanted(self, exchange: Exchange) -> tuple[str, list[str]]:
        self._exchanges += 1
        self._body.support.add("halos")
        halos = f"ocl_halo_sets({self._exchanges})"
        by_library = self._plan.boundary.exchanges is Exchanges.BY_LIBRARY
        return halos, list(wanting(exchange, halos, by_library))

    def _launch(self, step: CallGroup, on_success: Sequence[str] = ()) -> list[str]:
        """`on_success` runs if the device has done every point, and the host none."""
        launch, set_args = self._launches.add(step, self._plan.name)
        halos, wanted = self._wanted(step.during) if step.during else ("", [])
        running = [f"call {'ocl_defer' if step.launch.parts else 'ocl_enqueue'}({launch})"]
        if step.has_reductions:
            running = self._reduction(step, launch)
        if step.during:
            running = self._during_exchange(step, launch, halos)
        fault_test = self._launches.fault_test(step.launch, launch)
        if step.launch.entries(FaultEntry):
            self._body.support.add("subscripts")
        on_success = [*[fault_test.format("")] * bool(fault_test), *on_success]
        running = self._with_traps(step, launch, running, on_success)
        if probe := step.launch.probe:
            self._body.support.add("order")
            self._orders += 1
            order = f"ocl_orders({self._orders})"
            in_order = [f"call ocl_enqueue_in_order({launch}, {order})", *on_success]
            if needs_host(step):
                in_order = [line for call in step.calls for line in self._on_host(call.fortran)]
            in_order = [f"call ocl_exchange({halos})"] * bool(halos) + in_order
            running = either(independence_test(step, probe, launch, order), running, in_order)
        lines = [set_args, *running]
        if step.launch.parts:
            self._body.support.add("deferral")
            lines.insert(0, f"call ocl_begin_deferred({launch})")
        if any(call.widening for call in step.calls):
            self._body.support.add("recompute")
            self._declare(f"integer :: ocl_boxes(4, {max(x.number for x in self._plan.calls())})")
            lines = [*widening(step, self._plan.name), *lines, f"call ocl_keep_halos({launch})"]
        if step.during:
            lines = [*wanted, f"call ocl_begin_exchange({halos})", *lines]
        if any(call.written_columns for call in step.calls):
            lines.append("call ocl_columns_written()")
        if self._settings.debug:
            self._body.support.add("debug")
            written = [
                x for x, use in step.accesses.items() if use.written and isinstance(x, Field)
            ]
            lines += [
                f"call ocl_check_finite({launch}, {x.name}, {quoted(x.text)})" for x in written
            ]
        return lines

    def _during_exchange(self, step: CallGroup, launch: str, halos: str) -> list[str]:
        self._body.support.add("rims")
        rim = f"ocl_rim{self._exchanges}"
        self._declare(f"type(ocl_rim), save :: {rim}")
        overlapped = [f"call ocl_enqueue_during_exchange({launch}, {halos}, {rim})"]
        if not step.launch.parts:
            return overlapped
        overlapped.insert(0, f"call ocl_stop_deferring({launch})")
        return either(f"ocl_overlaps({launch}, {halos})", overlapped, [f"call ocl_defer({launch})"])

    def _with_traps(
        self, step: CallGroup, launch: str, running: list[str], on_success: Sequence[str]
    ) -> list[str]:
        """After the launch, the host does each call in turn at the points that reached a trap."""
        if not step.launch.traps:
            return [*running, *on_success]
        self._body.support.add("traps")
        whole = step.calls[0].is_redone_whole
        taking_over = [f"call ocl_take_over({launch}, restore={logical(whole)})"]
        fault_test = self._launches.fault_test(step.launch, launch)
        for number, call in enumerate(step.calls):
            selection = trap_selection(step, number, "" if whole else fault_test)
            taking_over += self._on_host(call.fortran, selection)
        if fault_test:
            taking_over.append("call ocl_forget_faults()" if whole else fault_test.format(""))
        saving = [f"call ocl_save_fields({launch})"] * whole
        return [*saving, *running, *either("ocl_trapped()", taking_over, on_success)]

    def _reduction(self, step: CallGroup, launch: str) -> list[str]:
        """Run a launch that has totals, and give them to the scalars that they stand for."""
        (call,), totals = step.calls, [item.target for item in step.launch.totals]
        self._body.support.add("reductions")
        self._declare("integer(c_int64_t), allocatable :: ocl_totals(:)")
        # With verify, the host goes on from Fortran's values, and the device's are set aside.
        is_compared = self._settings.verify and not (self.takes_totals or call.kernel.uses_random)
        results, lines, before = _results(call), [], []
        for number, (how, variable, scalar) in enumerate(results, 1):
            place = totals.index(Total(variable.name, variable.type)) + 1
            value = from_bits(f"ocl_totals({place})", variable.type)
            value = f"{scalar} {how} {value}" if how in ("+", "*") else value
            lines.append(f"{f'ocl_results({number})' if is_compared else scalar} = {value}")
        if is_compared:
            self._declare("real(c_double), allocatable :: ocl_results(:), ocl_scales(:)")
            scalars = ", ".join(scalar for *_, scalar in results)
            before = [f"ocl_results = [real(c_double) :: {scalars}]"]
        if step.launch.traps:
            lines = block("if (.not. ocl_trapped()) then", lines, "end if")
        reducing = "ocl_reduce_deferred" if step.launch.parts else "ocl_reduce"
        test = f"if ({reducing}({launch}, {len(totals)}, ocl_totals)) then"
        return [*before, *block(test, lines, "end if")]

    def _loops(self, call: HostCall, before_point: Iterable[str] = ()) -> list[str]:
        self._declare("integer :: ocl_i, ocl_j")
        self._body.procedures.add(call.procedure)
        box, actuals = call.box, ", ".join(["ocl_i", "ocl_j", *call.actuals])
        point = [*before_point, f"call {call.procedure}({actuals})"]
        row = block(f"do ocl_i = {box.i1}, {box.i2}", point, "end do")
        return block(f"do ocl_j = {box.j1}, {box.j2}", row, "end do")

    def _verified(self) -> list[str]:
        """Compare after each kernel, to name the culprit; then the optimised path as a whole."""
        plan = self._plan
        self._body.support.add("verify")
        lines = [f"call ocl_save_input({item.name})" for item in plan.fields]
        for step in plan.general:
            if isinstance(step, CallGroup):
                lines += self._launch(step, on_success=self._comparison(step.calls[0]))
            else:
                lines += self._step(step)
        if plan.optimised and all(map(_is_repeatable, plan.optimised)):
            again = ["call ocl_restore_inputs()", *self._steps(plan.optimised)]
            again += [self._compare(x, "+".join(names)) for x, names in self._written().items()]
            lines += block(self._may_fuse(), again, "end if")
        return [*lines, "call ocl_drop_inputs()"]

    def _comparison(self, call: KernelCall) -> list[str]:
        writes = call.fortran.writes
        if call.kernel.uses_random:
            return [f"call ocl_trust_device({item.name})" for item in writes]
        results = list(enumerate(_results(call), 1))
        # A sum is judged by the sizes of its partial sums, since its terms may cancel.
        measuring = [
            f"ocl_scales({n}) = ocl_scales({n}) + abs({scalar})"
            for n, (how, variable, scalar) in results
            if how == "+" and variable.type.is_real
        ]
        return [
            *[f"ocl_scales = [real(c_double) :: {', '.join('0' * len(results))}]"] * bool(results),
            *self._loops(call.fortran, measuring),
            *(self._compare(item, call.name) for item in writes),
            *self._compare_columns(call),
            *(
                f"call ocl_compare_value(real({scalar}, c_double), ocl_results({n}), "
                f"ocl_scales({n}), {self._labels(call.name, scalar.replace(' ', ''))})"
                for n, (_, _, scalar) in results
            ),
        ]

    def _compare_columns(self, call: KernelCall) -> Iterable[str]:
        for item in call.kernel.imports:
            if item.has_columns and Columns(item.module, item.variable) in call.written_columns:
                self._declare(WORST_COLUMN)
                labels = self._labels(call.name, item.variable)
                yield from comparing_columns(item.variable, item.type, labels)

    def _compare(self, item: Field, kernel: str) -> str:
        return f"call ocl_compare({item.name}, {self._labels(kernel, item.text)})"

    def _labels(self, kernel: str, name: str) -> str:
        """The arguments that say which comparison this is, and keep its largest error."""
        self._comparisons += 1
        labels = f"{quoted(self._plan.name)}, ocl_calls, {quoted(kernel)}, {quoted(name)}"
        return f"{labels}, ocl_errors({self._comparisons})"


def comparing_columns(array: str, type: Type, labels: str) -> list[str]:
    """Under verify. The routine must declare WORST_COLUMN."""
    form = f"{type.bytes}, is_real={logical(type.is_real)}"
    return [
        f"ocl_worst = ocl_worst_column({quoted(array)}, {form})",
        f"call ocl_compare_value(ocl_worst(1), ocl_worst(2), ocl_worst(3), {labels})",
    ]


def _results(call: KernelCall) -> list[tuple[str, Var, str]]:
    """Each variable of a call's reductions: how it is combined, and the scalar that it sets."""
    return [
        (reduction.how, variable, scalar.text)
        for reduction in call.kernel.reductions
        for variable in reduction.variables
        if isinstance(scalar := call.arguments[variable.name], Scalar)
    ]


def _is_repeatable(step: Step) -> bool:
    """Whether `verify` can run it a second time without running any of the user's code."""
    if not isinstance(step, CallGroup) or (step.launch.probe and needs_host(step)):
        return False
    if any(call.written_columns for call in step.calls):
        return False  # Their old values are not kept.
    if step.has_reductions and step.calls[0].kernel.uses_random:
        return False  # The device's total is the one that counts, and must count once.
    return all(site.stops for site in step.launch.traps)
