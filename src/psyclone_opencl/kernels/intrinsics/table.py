"""The table of intrinsics, and what their definitions have in common."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import build, declarations, numbers, values
from psyclone_opencl.kernels.frames import Frame, Procedure
from psyclone_opencl.kernels.problems import Invalid, Unsupported
from psyclone_opencl.kernels.unit import Unit
from psyclone_opencl.kernels.values import Value

F = TypeVar("F", bound=Callable[..., Any])

_CLASSES: dict[str, Callable[[Any], bool]] = {
    "": lambda type: True,
    "r": lambda type: isinstance(type, Type) and type.is_real,
    "i": lambda type: isinstance(type, Type) and type.is_integer,
    "n": lambda type: isinstance(type, Type) and type is not Type.BOOL,
    "l": lambda type: type is Type.BOOL,
    "c": lambda type: isinstance(type, values.Character),
    "z": lambda type: isinstance(type, values.Complex),
    "x": lambda type: _CLASSES["n"](type) or _CLASSES["z"](type),
}

#: Standard intrinsics that need the host, or addresses.
_REFUSED = """c_loc c_f_pointer command_argument_count cpu_time date_and_time execute_command_line
    extends_type_of get_command get_command_argument get_environment_variable is_contiguous
    is_iostat_end is_iostat_eor null num_images random_seed same_type_as
    selected_char_kind system_clock this_image abort exit flush rand irand loc sizeof c_sizeof"""
_REFUSED_NAMES = frozenset(_REFUSED.split())


@dataclass(frozen=True)
class Intrinsic:
    """`signature` lists dummies as `name:class`, with ? after optional ones and ... for more.

    The classes are r (real), i (integer), n (either), z (complex), x (any number), l (logical) and
    c (character); none means any type.
    """

    signature: str
    function: Callable[..., Value | None]
    is_elemental: bool = False

    @property
    def dummies(self) -> dict[str, str]:
        pairs = (item.rstrip("?.").partition(":") for item in self.signature.split())
        return {name: kind for name, _, kind in pairs}

    @property
    def required(self) -> list[str]:
        return [item.partition(":")[0] for item in self.signature.split() if "?" not in item]


TABLE: dict[str, Intrinsic] = {}
_OF_COMPLEX: dict[str, Intrinsic] = {}  # These are used in its place if an argument is complex.


def intrinsic(names: str, signature: str, is_elemental: bool = False) -> Callable[[F], F]:
    """Register a function of the frame and a value, or None, for each dummy."""

    def register(function: F) -> F:
        TABLE.update(dict.fromkeys(names.split(), Intrinsic(signature, function, is_elemental)))
        return function

    return register


def for_complex(names: str, signature: str) -> Callable[[F], F]:
    """Like `intrinsic`, for the calls that have a complex argument."""

    def register(function: F) -> F:
        for name in names.split():
            _OF_COMPLEX[name] = Intrinsic(signature, function)
            TABLE.setdefault(name, _OF_COMPLEX[name])
        return function

    return register


def elemental(names: str, signature: str, result: str = "") -> Callable[[F], F]:
    """Register a function of the unit and scalar expressions. A KIND arrives as an integer.

    `result` is "integer", "real" or "double" if the result has that default kind unless KIND says
    otherwise.
    """

    def register(function: F) -> F:
        def apply(frame: Frame, *arguments: Value | None) -> Value:
            options: dict[str, int | None] = {}
            default = getattr(frame.kinds, result) if result else None
            if signature.endswith("kind:i?"):
                *given, kind = arguments
                arguments, options = tuple(given), {"kind": constant(frame, kind) or default}
            operands = _typed([item for item in arguments if item])

            def one(*scalars: Expr) -> Expr:
                node = function(frame.unit, *scalars, **options)
                if default is None or options:
                    return node
                base = "integer" if result == "integer" else "real"
                return build.cast(node, declarations.kinded(base, default))

            return values.elementwise(frame.unit, one, *operands)

        intrinsic(names, signature, is_elemental=True)(apply)
        return function

    return register


def _typed(operands: list[Value]) -> list[Value]:
    """A BOZ literal takes the kind of the integer that it is combined with."""
    others = [item.intrinsic for item in operands if not item.typeless]
    if not others or not others[0].is_integer:
        return operands
    return [
        values.scalar(truncated(item.expr, others[0])) if item.typeless else item
        for item in operands
    ]


def truncated(node: Expr, type: Type) -> Expr:
    """The low bits of an integer."""
    value = build.known(node)
    return build.cast(node, type) if value is None else ir.Const(numbers.wrapped(value, type), type)


def constant(frame: Frame, argument: Value | None) -> int | None:
    """An argument such as KIND or DIM, which must be known before the run."""
    value = build.known(argument.expr) if argument else None
    if argument and value is None:
        frame.unit.needs_caller(
            "the KIND, DIM or ORDER of an intrinsic is not a constant", "use a constant"
        )
    return value


def of_kind(frame: Frame, node: Expr, kind: Value | None) -> Expr:
    """An integer result, in the kind that a KIND argument asks for."""
    type = declarations.kinded("integer", constant(frame, kind) or frame.kinds.integer)
    return build.cast(node, type)


def dimension(frame: Frame, argument: Value | None, rank: int) -> int | None:
    """A DIM argument, counted from 0."""
    dim = constant(frame, argument)
    if dim is not None and not 1 <= dim <= rank:
        raise Invalid(f"DIM={dim} is outside the rank of the array")
    return None if dim is None else dim - 1


def unified(*operands: Expr) -> list[Expr]:
    type = build.common_type(*(item.type for item in operands))
    return [build.cast(item, type) for item in operands]


def shared(unit: Unit, *operands: Expr) -> list[Expr]:
    return [unit.share(item) for item in operands]


def is_known(name: str) -> bool:
    return name in TABLE or name in _REFUSED_NAMES


def require(name: str) -> None:
    if name not in TABLE:
        raise Unsupported(
            f"the intrinsic '{name}' is not supported in a kernel",
            "call it outside the invoke, and pass the result as an argument",
        )


def call(
    frame: Frame, name: str, arguments: Sequence[tuple[str | None, Value | Procedure]]
) -> Value | None:
    is_complex = any(isinstance(getattr(x, "type", None), values.Complex) for _, x in arguments)
    entry = (is_complex and _OF_COMPLEX.get(name)) or TABLE[name]
    dummies = entry.dummies
    if entry.signature.endswith("..."):
        dummies |= {f"a{n + 1}": dummies["a1"] for n in range(len(arguments))}
    given = _associated(name, dummies, arguments)
    for dummy in entry.required:
        if dummy not in given:
            raise Invalid(f"the argument {dummy.upper()} of '{name}' is missing")
    for dummy in (key for key, item in given.items() if item.present and key not in entry.required):
        raise Unsupported(f"the argument {dummy.upper()} of '{name}' may be absent at run time")
    present = {key: item for key, item in given.items() if key in entry.required or not item.absent}
    return entry.function(frame, *[present.get(dummy) for dummy in dummies])


def _associated(
    name: str, dummies: dict[str, str], arguments: Sequence[tuple[str | None, Value | Procedure]]
) -> dict[str, Value]:
    given: dict[str, Value] = {}
    order = list(dummies)
    for number, (keyword, value) in enumerate(arguments):
        if not isinstance(value, Value):
            raise Unsupported(f"a procedure is passed to the intrinsic '{name}'")
        if order[number : number + 2] == ["dim", "mask"] and value.type is Type.BOOL:
            order.remove("dim")  # As in sum(a, a > 0).
        dummy = keyword or (order[number] if number < len(order) else "")
        if dummy not in dummies or dummy in given or not _CLASSES[dummies[dummy]](value.type):
            raise Invalid(f"the arguments do not match those of the intrinsic '{name}'")
        given[dummy] = value
    return given
