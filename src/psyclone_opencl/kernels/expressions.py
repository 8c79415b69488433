"""Evaluates expressions from the leaves up, emitting any statements that they need first."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import (
    assignment,
    build,
    calls,
    complex_numbers,
    constructors,
    declarations,
    designators,
    layout,
    numbers,
    operators,
    pointers,
    text,
    values,
    variables,
)
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.problems import Invalid, NotConstant, Unsupported
from psyclone_opencl.kernels.subscripts import only_checks
from psyclone_opencl.kernels.values import AnyType, Dim, Path, Value
from psyclone_opencl.semantics.kinds import literal_type, type_spec
from psyclone_opencl.semantics.symbols import Role, Symbol
from psyclone_opencl.source.syntax import identifier, items, rule_of, word

#: The default logical literals, the only logical values whose kind is known.
LOGICALS = {".true.": values.scalar(build.TRUE), ".false.": values.scalar(build.FALSE)}
_MOST_DIMENSIONS = 7


def evaluate(frame: Frame, node: Any) -> Value:
    handler = _HANDLERS.get(rule_of(node))
    if handler is None:
        raise Unsupported(f"the expression '{node}' is not supported")
    return handler(frame, node)


def integer(frame: Frame, node: Any) -> Expr:
    value = evaluate(frame, node).expr
    if not value.type.is_integer:
        raise Invalid(f"'{node}' should be an integer")
    return value


def index(frame: Frame, node: Any) -> Expr:
    return build.subscript(integer(frame, node))


def whole_number(frame: Frame, number: int) -> Value:
    """A constant of the default integer kind."""
    return values.scalar(build.const(number, declarations.default_integer(frame)))


def condition(frame: Frame, node: Any) -> Expr:
    value = evaluate(frame, node).expr
    if value.type is not Type.BOOL:
        raise Invalid(f"'{node}' should be logical")
    return frame.unit.shallow(value)


def named(frame: Frame, node: Any) -> Value:
    """The variable or constant of this name; for a pointer, its target."""
    return pointers.current(binding(frame, node))


def binding(frame: Frame, node: Any) -> Value:
    name = word(node)
    found = frame.find(name)
    if found is None:  # PSyclone accepts kernels that forget to use kind_params_mod.
        found = frame.shared.wp.bytes if name == "go_wp" else _implicit(frame, name)
    if isinstance(found, int):
        return whole_number(frame, found)
    if isinstance(found, Symbol) and found.role is Role.DATA:
        found = variables.value_of(frame, found)
    if not isinstance(found, Value):
        raise Invalid(f"'{name}' is not a variable or constant")
    return found


def _implicit(frame: Frame, name: str) -> Symbol:
    """An undeclared variable belongs to the outermost scope that mentions it."""
    scopes = [item.scope for item in frame.chain()]
    for use in (use for scope in scopes for use in scope.uses if name in use.listed):
        raise Unsupported(f"'{name}' of the module '{use.module}' is not known")
    scope = next((scope for scope in reversed(scopes) if scope.mentions(name)), scopes[0])
    declarations.declared_type(frame, Symbol(name, scope))
    return scope.symbol(name)


def _number(frame: Frame, node: Any) -> Value:
    digits = word(node.items[0])
    type = declarations.numeric_type(frame, literal_type(node))
    try:
        if re.search(r"[de][-+]?0*[1-9]\d{4}", digits):
            raise OverflowError
        return values.scalar(
            ir.Const(numbers.convert(Fraction(digits.replace("d", "e")), type), type)
        )
    except (OverflowError, ValueError):
        raise Invalid(f"{node} is outside the range of {values.type_name(type)}") from None


def _logical(frame: Frame, node: Any) -> Value:
    value = LOGICALS[word(node.items[0])]
    return replace(value) if node.items[1] else value


def _boz(frame: Frame, node: Any) -> Value:
    spelling = word(node)
    number = int(spelling[2:-1], {"b": 2, "o": 8, "z": 16}[spelling[0]])
    bits = ir.Const(numbers.wrapped(number, Type.I64), Type.I64)
    return replace(values.scalar(bits), typeless=True)


def _complex(frame: Frame, node: Any) -> Value:
    parts = [evaluate(frame, part).expr for part in node.items]
    type = build.common_type(*(part.type for part in parts))
    type = type if type.is_real else declarations.kinded("real", frame.kinds.real)
    return complex_numbers.Pair(*(build.cast(part, type) for part in parts)).value


def _substring(frame: Frame, node: Any) -> Value:
    return text.substring(frame, evaluate(frame, node.items[0]), node.items[1])


def _parenthesis(frame: Frame, node: Any) -> Value:
    value = evaluate(frame, node.items[1])
    if not isinstance(value.type, Type):
        return assignment.snapshot(frame.unit, Value(value.type, value.at, value.dims), "t")
    return values.elementwise(frame.unit, build.paren, value)


def _unary(frame: Frame, node: Any) -> Value:
    op, operand = identifier(node.items[0]), evaluate(frame, node.items[1])
    return operators.unary(frame.unit, op, operand) or calls.operation(frame, op, [operand])


def _binary(frame: Frame, node: Any) -> Value:
    op, left = identifier(node.items[1]), evaluate(frame, node.items[0])
    if op in (".and.", ".or.") and left.type is Type.BOOL and not left.dims:
        right = _second_condition(frame, op, left, node.items[2])
        if isinstance(right, ir.Var):
            return values.scalar(right)
    else:
        right = evaluate(frame, node.items[2])
    return operators.binary(frame.unit, op, left, right) or calls.operation(
        frame, op, [left, right]
    )


def _second_condition(frame: Frame, op: str, left: Value, node: Any) -> Value | ir.Var:
    """The right operand; or the whole result, if the operand has statements to be skipped."""
    unit = frame.unit
    with unit.capture() as code:
        right = evaluate(frame, node)
    if not code or right.dims or right.type is not Type.BOOL:
        unit.code.extend(code)
        return right
    if isinstance(left.expr, ir.Const):
        if bool(left.expr.value) == (op == ".and."):
            unit.code.extend(code)
        return right
    if only_checks(code):
        unit.code.extend(code)
        return right
    result = unit.copy(left.expr, "test")
    with unit.guarded(result if op == ".and." else build.invert(result)):
        unit.code.extend(code)
        unit.assign(result, right.expr)
    return result


def implied_do(frame: Frame, name: Any, control: Sequence[Any]) -> Iterator[Frame]:
    """A frame for each value of the counter. Only their number must be constant: `k = i-1, i+1`."""
    type = counter_type(frame, word(name))
    first, last, stride = (*control, None)[:3]
    step = declarations.integer_constant(frame, stride) if stride else 1
    if step == 0:
        raise Invalid("an implied DO has a step of zero")
    span = None
    with frame.unit.constant():
        start, stop = integer(frame, first), integer(frame, last)
    if isinstance(start, ir.Const) and isinstance(stop, ir.Const):
        span = int(stop.value - start.value)
    else:
        span = build.known(build.subtract(build.subscript(stop), build.subscript(start)))
        start = frame.unit.freeze(integer(frame, first), "first")
    if span is None:
        frame.unit.needs_caller(
            f"the number of values from '{first}' to '{last}' is not a constant", "use a DO loop"
        )
    offsets = range(0, span + (1 if step > 0 else -1), step)
    layout.check_length(len(offsets))
    for offset in offsets:
        count = build.binary("+", build.cast(start, type), offset)
        yield frame.with_names({word(name): values.scalar(count)})


def counter_type(frame: Frame, name: str) -> Type:
    """The type of a counter that is local to a construct: that of the name outside it."""
    found = frame.find(name, libraries=False)
    default = declarations.default_integer(frame)
    type = found.type if isinstance(found, Value) else default
    if isinstance(found, Symbol) and found.role is Role.DATA:
        type = declarations.declared_type(frame.owner(found), found)
    return type if isinstance(type, Type) and type.is_integer else default


def _constructor_items(frame: Frame, nodes: Any) -> Iterator[Value]:
    for node in items(nodes):
        if rule_of(node) == "Ac_Implied_Do":
            for each in implied_do(frame, *node.items[1].items):
                yield from _constructor_items(each, node.items[0])
        else:
            yield evaluate(frame, node)


def _constructor(frame: Frame, node: Any) -> Value:
    nodes = node.items[1]
    type: AnyType | None = None
    if rule_of(nodes) == "Ac_Spec":
        type, nodes = declarations.type_of(frame, type_spec(nodes.items[0])), nodes.items[1]
    try:
        with frame.unit.capture() as code:
            value = _unrolled(frame, nodes, type)
    except NotConstant:
        return constructors.filled(frame, nodes, type)
    frame.unit.code.extend(code)
    return value


def _unrolled(frame: Frame, nodes: Any, type: AnyType | None) -> Value:
    """An array constructor of constant size."""
    data: dict[Path, list[Expr]] = {}
    length = 0
    for item in _constructor_items(frame, nodes):
        type = type or item.type
        if values.sizes(item.dims) is None or _has_varying_length(type):
            frame.unit.needs_caller(
                "the size of an array constructor is not known until run time", "use a DO loop"
            )
        length += build.known(values.size(item.dims)) or 0
        layout.check_length(length)
        for path, elements in layout.leaves(declarations.converted(item, type, item.dims)).items():
            data.setdefault(path, []).extend(elements)
    return listed(frame, type or Type.I32, data, length)


def _has_varying_length(type: AnyType) -> bool:
    return isinstance(type, values.Character) and build.known(type.length.extent) is None


def listed(frame: Frame, type: AnyType, data: dict[Path, list[Expr]], length: int) -> Value:
    """An array of rank one with the given elements."""
    dims = (Dim(build.const(length)),)
    if layout.all_constant(data):
        return frame.shared.tables.value("table", type, dims, data)
    if type is Type.I32 and length <= _MOST_DIMENSIONS:  # It may be a shape, which `sizes` follows.
        data = {(): [frame.unit.freeze(element) for element in data[()]]}
    names = {}
    for path, elements in (pair for pair in data.items() if pair[1]):
        names[path] = frame.unit.array("list", elements[0].type, len(elements))
        for offset, element in enumerate(elements):
            frame.unit.assign(ir.Element(names[path], build.const(offset), element.type), element)

    def leaf(path: Path, leaf_type: Type, offset: Expr) -> Expr:
        place = build.known(offset)
        if type is Type.I32 and length <= _MOST_DIMENSIONS and place in range(length):
            return data[path][place or 0]
        return ir.Element(names[path], offset, leaf_type)

    value = layout.laid_out(type, dims, leaf)
    return replace(value, whole=names.get(()) if isinstance(type, Type) else None)


def _designator(frame: Frame, node: Any) -> Value:
    return designators.reference(frame, node)


_HANDLERS: dict[str, Callable[[Frame, Any], Value]] = {
    "Name": named,
    "Type_Name": named,
    "Parenthesis": _parenthesis,
    "Array_Constructor": _constructor,
    "Logical_Literal_Constant": _logical,
    "Complex_Literal_Constant": _complex,
    "Char_Literal_Constant": lambda frame, node: text.literal(frame, node),
    **dict.fromkeys(("Substring", "Array_Section"), _substring),
    **{f"{s}{t}_Literal_Constant": _number for s in ("", "Signed_") for t in ("Int", "Real")},
    **dict.fromkeys(("Binary_Constant", "Octal_Constant", "Hex_Constant"), _boz),
    **dict.fromkeys(("Level_1_Expr", "Level_2_Unary_Expr", "And_Operand"), _unary),
    **dict.fromkeys(("Mult_Operand", "Add_Operand", "Or_Operand", "Equiv_Operand"), _binary),
    **dict.fromkeys(("Expr", *(f"Level_{n}_Expr" for n in (2, 3, 4, 5))), _binary),
    **dict.fromkeys(("Part_Ref", "Data_Ref", "Structure_Constructor"), _designator),
    **dict.fromkeys(("Function_Reference", "Intrinsic_Function_Reference"), _designator),
}
