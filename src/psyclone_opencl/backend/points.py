"""The C for one point of a launch: its loads, each call's code, and its stores."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from psyclone_opencl.analysis.dependences import copied, forwarded
from psyclone_opencl.analysis.invariants import invariants
from psyclone_opencl.backend.c import Printer
from psyclone_opencl.backend.signature import Parameter, Signature
from psyclone_opencl.backend.text import indent
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.ir.plan import ACTIVE, Access, Argument, Field, Grid, KernelCall, Near
from psyclone_opencl.ir.walk import rewrite, walk

_CONSTRAINTS = {Type.F64: "d", Type.F32: "f", Type.I32: "r"}
#: A field read further away than this is not loaded ahead, since few points would be `inside`.
_FURTHEST_LOAD = 8


class PointCode:
    """In an optimised launch, a point's values stay in registers from one call to the next."""

    def __init__(self, signature: Signature, printer: Printer) -> None:
        self._signature = signature
        self._printer = printer
        self._launch = launch = signature.launch
        self._copies = forwarded(launch.calls) if launch.optimised else {}
        #: The type and the C of the values that a CPU works out before its loops, by name.
        self.invariants: dict[str, tuple[Type, str]] = {}
        #: The offsets that are loaded first, for each array that is held in registers.
        self._held: dict[Argument, list[tuple[int, int]]] = {
            x.argument: self._offsets(x)
            for x in (*signature.fields, *signature.grids)
            if launch.optimised and self._may_hold(x)
        }

    def _may_hold(self, parameter: Parameter) -> bool:
        access = parameter.access
        if access.written:
            return access.pointwise or parameter.argument in self._copies
        return not access.repitched

    def _offsets(self, parameter: Parameter) -> list[tuple[int, int]]:
        access = parameter.access
        offsets = access.offsets | ({(0, 0)} if access.written else set())
        near = [x for x in offsets if access.written or max(map(abs, x)) <= _FURTHEST_LOAD]
        return sorted(near, key=lambda offset: offset[::-1])

    def inside(self) -> list[tuple[str, tuple[int, int, int, int]]]:
        """Boxes, each with how far from the point it must still hold, that make a point `inside`.

        The box "" is the whole array.
        """
        signature = self._signature
        needs = [(name, (0, 0, 0, 0)) for name in signature.boxes.values()]
        needs.append(("", _extremes([x for offsets in self._held.values() for x in offsets])))
        for array, copy in self._copies.items():
            needs.append((signature.boxes[copy.box], _extremes(self._held[array])))
        return needs

    def lines(self) -> list[str]:
        parameters = (*self._signature.fields, *self._signature.grids)
        held = [x for x in parameters if x.argument in self._held]
        loads = [line for parameter in held for line in self._loads(parameter)]
        pins = [line for parameter in held for line in self._pins(parameter)]
        calls = [
            line
            for call in self._launch.calls
            for line in self._call(call, self._with_constants(call))
        ]
        stores = [
            f"if ({x.stem}_changed) {x.name}[PSY_AT(i, j, nx)] = {_held_name(x, 0, 0)};"
            for x in held
            if x.access.written
        ]
        return [*loads, *pins, *calls, *stores]

    def _with_constants(self, call: KernelCall) -> ir.Body:
        found = invariants(call.kernel) if self._launch.optimised else {}
        names = {}
        for node, value in found.items():
            names[node] = f"once{len(self.invariants) + 1}"
            lowered = _Lowering(self._signature, call, {}).expression(value)
            self.invariants[names[node]] = value.type, self._printer.expr(lowered)

        divisors = self._signature.divisors[call]

        def change(node: ir.Node) -> ir.Node:
            if isinstance(node, ir.Binary) and node.op == "/" and node.right in divisors:
                is_constant = self._all_built_in(call, divisors[node.right])
                return ir.Builtin("psy_divide", (is_constant, node.left, node.right), node.type)
            if isinstance(node, ir.Builtin) and node in names:
                return ir.Builtin("PSY_ONCE", (ir.Var(names[node], node.type), node), node.type)
            return node

        return rewrite(call.kernel.body, change) if found or divisors else call.kernel.body

    def _all_built_in(self, call: KernelCall, names: set[str]) -> ir.Expr:
        parameters = [self._signature.of(call, name) for name in sorted(names)]
        tests = [
            f"PSY_UNIFORM({x.name})" if isinstance(x.argument, Grid) else f"{x.name}_steady"
            for x in parameters
        ]
        return ir.Var(" && ".join(tests) or "true", Type.BOOL)

    def guard_lines(self) -> list[str]:
        """The body of a function that says whether any call might write at this point."""
        calls = [x for call in self._launch.calls for x in self._call(call, call.guard or (), True)]
        return [f"bool {ACTIVE.name} = false;", *calls, f"return {ACTIVE.name};"]

    def _element(self, parameter: Parameter) -> Type:
        argument = parameter.argument
        return argument.type if isinstance(argument, Grid) else self._signature.wp

    def _loads(self, parameter: Parameter) -> Iterator[str]:
        argument, access = parameter.argument, parameter.access
        macro = "PSY_LOAD_GRID" if isinstance(argument, Grid) else "PSY_LOAD"
        for di, dj in self._held[argument]:
            declared = f"{self._element(parameter).value} {_held_name(parameter, di, dj)}"
            value = f"{macro}({parameter.name}, {di}, {dj})"
            if access.written and (di, dj) == (0, 0):
                yield f"{declared} = {value if access.read else f'PSY_STORE_ALL ? {value} : 0'};"
                yield f"bool {parameter.stem}_changed = PSY_STORE_ALL;"
            elif isinstance(argument, Field) and argument in self._copies:
                yield f"const {declared} = {self._from_source(argument, di, dj)} : {value};"
            else:
                yield f"const {declared} = {value};"

    def _from_source(self, destination: Field, di: int, dj: int) -> str:
        """The start of a choice: where the copy reaches, the neighbour's value is its source's."""
        copy = self._copies[destination]
        pair = copied(copy)
        assert pair is not None
        box, source = self._signature.boxes[copy.box], self._signature.holding(pair[1])
        reached = f"PSY_IN({box}, i + {di}, j + {dj})".replace("+ -", "- ")
        return f"inside || {reached} ? PSY_LOAD({source.name}, {di}, {dj})"

    def _pins(self, parameter: Parameter) -> Iterator[str]:
        """A value that is overwritten before it is read need not be loaded at all."""
        array = parameter.argument
        assert isinstance(array, Field | Grid)
        first = next(
            (c.accesses[array] for c in self._launch.calls if array in c.accesses), Access()
        )
        for offset in self._held[array]:
            if offset != (0, 0) or first.read or not parameter.access.written:
                constraint = _CONSTRAINTS[self._element(parameter)]
                yield f"PSY_PIN({constraint}, {_held_name(parameter, *offset)});"

    def _call(self, call: KernelCall, body: ir.Body, from_memory: bool = False) -> list[str]:
        used = {x.name for x in walk(body) if isinstance(x, ir.Var | ir.Address)}
        used |= {x.array for x in walk(body) if isinstance(x, ir.Element)}
        held = {} if from_memory else self._held
        lowered = _Lowering(self._signature, call, held).body(body)
        box = self._signature.boxes[call.box]
        return [
            f"if (PSY_RUNS({box})) {{ /* {call.name} */",
            *indent(self._printer.declare(x for x in call.kernel.locals if x.name in used)),
            *indent(self._printer.body(lowered)),
            "}",
        ]


def _extremes(offsets: list[tuple[int, int]]) -> tuple[int, int, int, int]:
    along_i, along_j = zip((0, 0), *offsets, strict=True)
    return min(along_i), max(along_i), min(along_j), max(along_j)


def _held_name(parameter: Parameter, di: int, dj: int) -> str:
    steps = zip((di, dj), ("we", "sn"), strict=True)
    where = "".join(f"{compass[step > 0]}{abs(step)}" for step, compass in steps if step)
    return f"{parameter.stem}_{where or 'here'}"


def _index(name: str, offset: int = 0) -> ir.Expr:
    variable = ir.Var(name, Type.I32)
    if offset == 0:
        return variable
    return ir.Binary("+-"[offset < 0], variable, ir.Const(abs(offset), Type.I32), Type.I32)


class _Lowering:
    """Rewrites a kernel's code in terms of the launch's parameters and registers."""

    def __init__(
        self, signature: Signature, call: KernelCall, held: dict[Argument, list[tuple[int, int]]]
    ) -> None:
        self._signature = signature
        self._call = call
        self._held = held
        self._pitches = {x.name: x.pitch for x in call.kernel.dummies if x.pitch is not None}
        self._flags: dict[str, str] = {}
        self._label = f"call{signature.launch.calls.index(call) + 1}"

    def body(self, body: ir.Body) -> ir.Body:
        return self._flagged(rewrite(body, self._change))

    def expression(self, node: ir.Expr) -> ir.Expr:
        return rewrite(node, self._change)

    def _name(self, name: str) -> str:
        kernel = self._call.kernel
        if name in self._call.arguments:
            return self._signature.of(self._call, name).name
        return {kernel.i: "i", kernel.j: "j"}.get(name, name)

    def _change(self, node: Any) -> Any:
        match node:
            case ir.Var(name) | ir.Address(name):
                return replace(node, name=self._name(name))
            case ir.Element(array):
                return replace(node, array=self._name(array))
            case ir.Extent(array, dim):
                return ir.Var(self._extents(array)[dim - 1], Type.I32)
            case Near():
                return self._near(node)
            case ir.Point(array, i, j, type):
                return self._in_memory(array, i, j, type)
            case ir.Leave(label):
                return ir.Leave(label + self._label)
            case ir.Block(label, body):
                return ir.Block(label + self._label, self._flagged(body))
            case ir.If(_, otherwise):
                return replace(node, otherwise=self._flagged(otherwise))
            case ir.Branch() | ir.Do() | ir.Loop():
                return replace(node, body=self._flagged(node.body))
        return node

    def _flagged(self, body: ir.Body) -> ir.Body:
        """Follow each assignment to a held value by a note that it must be stored."""
        result: list[ir.Stmt] = []
        for node in body:
            result.append(node)
            match node:
                case ir.Assign(ir.Var(name)) if name in self._flags:
                    flag = ir.Var(self._flags[name], Type.BOOL)
                    result.append(ir.Assign(flag, ir.Const(True, Type.BOOL)))
        return tuple(result)

    def _extents(self, array: str) -> tuple[str, str]:
        argument, signature = self._call.arguments[array], self._signature
        if isinstance(argument, Grid):
            return signature.extents(signature.holding(argument.owner))
        return signature.extents(signature.of(self._call, array))

    def _near(self, node: Near) -> ir.Expr:
        parameter = self._signature.of(self._call, node.array)
        if (node.di, node.dj) not in self._held.get(parameter.argument, ()):
            i, j = _index("i", node.di), _index("j", node.dj)
            return self._in_memory(node.array, i, j, node.type)
        name = _held_name(parameter, node.di, node.dj)
        self._flags[name] = f"{parameter.stem}_changed"
        return ir.Var(name, node.type)

    def _in_memory(self, array: str, i: ir.Expr, j: ir.Expr, type: Type) -> ir.Expr:
        parameter = self._signature.of(self._call, array)
        own_pitch: ir.Expr = ir.Var(self._extents(array)[0], Type.I32)
        pitch = self.expression(self._pitches[array]) if array in self._pitches else own_pitch
        offset = ir.Builtin("PSY_AT", (i, j, pitch), Type.I64)
        if isinstance(parameter.argument, Field):
            return ir.Element(parameter.name, offset, type)
        if array in self._pitches:
            one = ir.Const(1, Type.I32)
            i, j = (
                ir.Binary("+", ir.Binary(op, offset, own_pitch, Type.I64), one, Type.I64)
                for op in "%/"
            )
        return ir.Builtin("PSY_GRID", (ir.Var(parameter.name, type), i, j), type)
