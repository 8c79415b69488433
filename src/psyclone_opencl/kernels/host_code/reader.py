"""Translates a kernel that was written from a host statement, inside that statement's scope."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from psyclone_opencl.errors import Location
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Type
from psyclone_opencl.kernels import build, expressions
from psyclone_opencl.kernels.frames import Frame, module_frame
from psyclone_opencl.kernels.problems import Unsupported
from psyclone_opencl.kernels.reader import KernelReader, bind_dummy
from psyclone_opencl.kernels.unit import Index, Unit
from psyclone_opencl.kernels.values import Dim, Storage, Value, type_name
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.source.syntax import descendants, rule_of

_ANY_LENGTH = Dim(ir.Const(2**31 - 1, Type.I32), build.ZERO)


@dataclass(frozen=True)
class KernelArgument:
    """With rank 1 it is a table, from 0; with rank 3, fields whose last subscript is from 0."""

    name: str
    type: Type
    rank: int = 0
    is_written: bool = False


@dataclass(frozen=True)
class KernelText:
    """A subroutine of the indices ocl_i and ocl_j, and of `arguments`."""

    name: str
    location: Location
    #: The scope whose constants and procedures it may use, and whose variables it may read.
    host: Scope
    arguments: Sequence[KernelArgument]
    locals: Mapping[str, Type]
    body: Sequence[str]


class HostCodeReader:
    def __init__(self, program: Program) -> None:
        self._program = program
        self._kernels = KernelReader(program)
        self._kernels.shared.allows_columns = False
        self.wp = self._kernels.wp

    def read(self, text: KernelText) -> ir.Kernel:
        """What cannot be translated is in the kernel's `problems`."""
        return self._kernels.read_frame(*self._frame(text))

    def type_of(self, text: KernelText, expression: str) -> Type | None:
        """The type of a scalar expression of a kernel, unless it cannot be translated."""
        frame, _ = self._frame(replace(text, body=[f"ocl_probe = {expression}"]))
        probe = next(x for x in descendants(frame.scope.node) if rule_of(x) == "Assignment_Stmt")
        try:
            return expressions.evaluate(frame, probe.items[2]).expr.type
        except Unsupported:
            return None

    def _frame(self, text: KernelText) -> tuple[Frame, list[ir.Dummy]]:
        arguments = [KernelArgument(f"ocl_{axis}", Type.I32) for axis in "ij"] + [*text.arguments]
        shapes = {
            x.name: (x.type, f"({', '.join(':' * x.rank)})" * bool(x.rank)) for x in arguments
        }
        shapes |= {name: (type, "") for name, type in text.locals.items()}
        lines = [
            f"subroutine {text.name}({', '.join(item.name for item in arguments)})",
            *(f"{type_name(type)} :: {name}{shape}" for name, (type, shape) in shapes.items()),
            *text.body,
            "end subroutine",
        ]
        file = SourceFile(Path(text.location.path), "\n".join(lines), [text.location] * len(lines))
        scope = Scope(self._program, file, file.tree.content[0], text.host)
        unit = Unit(text.location)
        frame = Frame(self._kernels.shared, unit, scope, self._host(text.host, text.location))
        dummies = [_bound(frame, item) for item in arguments]
        unit.point = tuple(ir.Var(dummy.name, Type.I32) for dummy in dummies[:2])
        return frame, dummies

    def _host(self, scope: Scope | None, location: Location) -> Frame | None:
        if scope is None or scope.is_module:
            return module_frame(self._kernels.shared, scope) if scope else None
        outer = self._host(scope.parent, location)
        if not scope.node:
            return outer
        return Frame(self._kernels.shared, Unit(location), scope, outer, is_on_host=True)


def _bound(frame: Frame, argument: KernelArgument) -> ir.Dummy:
    name, type, unit = argument.name, argument.type, frame.unit
    dummy = ir.Dummy(unit.name(name), type, bool(argument.rank), name)
    if argument.rank in (0, 2):
        return bind_dummy(frame, frame.scope.symbols[name], dummy, argument.is_written)

    def element(index: Index) -> ir.Expr:
        if argument.rank == 1:
            return ir.Element(dummy.name, index[0], type)
        i, j = (build.add(position, build.ONE) for position in index[:2])
        return ir.Point(dummy.name, i, j, type, unit.location, index[2])

    planes = [Dim(ir.Extent(dummy.name, axis)) for axis in (1, 2) if argument.rank == 3]
    may_write = planes or argument.is_written
    fixed = None if may_write else Unsupported("it assigns to an array that is not a field's data")
    storage = Storage(name, fixed, is_field=bool(planes))
    frame.values[name] = Value(type, element, (*planes, _ANY_LENGTH), storage)
    return dummy
