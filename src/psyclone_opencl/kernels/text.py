"""Character values: lengths, substrings, concatenation, comparison and searches.

Whatever is constant is worked out here. A test of a module variable against a constant is made
by the host, and reaches the device as a logical. The rest becomes loops over bytes.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import build, declarations, expressions, numbers, values
from psyclone_opencl.kernels.flow import Target
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.problems import Invalid
from psyclone_opencl.kernels.unit import Index, Unit
from psyclone_opencl.kernels.values import Character, Dim, HostQuery, Text, Value
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.source.syntax import items, rule_of, word

BLANK = build.const(ord(" "), Type.I8)
#: Characters that cannot stand in a constant of the Fortran that the host is given.
_UNSAFE = frozenset(b"{}&!'\"\\")


def string(length: Dim, code: Callable[[Expr], Expr]) -> Value:
    return Value(Character(length), lambda _: Text(code))


def constant(frame: Frame, content: bytes) -> Value:
    codes = [ir.Const(numbers.wrapped(byte, Type.I8), Type.I8) for byte in content]
    type = Character(Dim(build.const(len(content))))
    return frame.shared.tables.value("text", type, (), {(): codes})


def literal(frame: Frame, node: Any) -> Value:
    quoted, kind = node.items
    if kind is not None:
        number = int(kind) if kind.isdigit() else build.known(expressions.named(frame, kind).expr)
        declarations.check_character_kind(number)
    content = quoted[1:-1].replace(2 * quoted[0], quoted[0])
    return constant(frame, content.encode("utf-8", "surrogateescape"))


def declared(frame: Frame, spec: Any, symbol: Symbol | None = None) -> Character:
    """The type that `character(...)` means. A variable may override its length: `name*8`."""
    selector = spec.items[1]
    length: Any = None
    if rule_of(selector) == "Char_Selector":
        length, kind = selector.items
        declarations.check_character_kind(declarations.integer_constant(frame, kind))
    elif selector is not None:
        length = selector.items[1]
    if symbol and rule_of(symbol.node) in ("Type_Declaration_Stmt", "Data_Component_Def_Stmt"):
        assert symbol.node is not None
        for entity in items(symbol.node.items[2]):
            if word(entity.items[0]) == symbol.name:
                length = entity.items[2] or length
    if rule_of(length) == "Char_Length":
        length = length.items[1]
    if str(length) in ("*", ":"):
        return Character()
    count = build.ONE if length is None else expressions.index(frame, length)
    return Character(Dim(frame.unit.freeze(build.trips(build.ONE, count), "length")))


def length(value: Value) -> Dim:
    if not isinstance(value.type, Character):
        raise Invalid(f"{values.type_name(value.type)} is used where characters are needed")
    return value.type.length


def codes(value: Value) -> Callable[[Expr], Expr]:
    """The byte of a scalar at each position, from 0."""
    array = values.characters(value)
    return lambda k: array.at((k,))


def padded(value: Value) -> Callable[[Expr], Expr]:
    """Like `codes`, with blanks after the end."""
    code, size = codes(value), length(value).extent
    return lambda k: build.select(build.binary("<", k, size), code(k), BLANK)


def resized(value: Value, type: Character) -> Value:
    """Cut or padded to the length of `type`, as assignment does."""
    if type.known is None or type.known == length(value):
        return Value(value.type, value.at, value.dims)
    return Value(type, lambda index: Text(padded(value.element(index))), value.dims)


def substring(frame: Frame, value: Value, node: Any) -> Value:
    """`value(first:last)`, of a scalar or of each element of an array."""
    whole, unit = length(value), frame.unit
    if len(node.items) > 2 and node.items[2] is not None:
        raise Invalid("a substring has a stride")
    first, last = (
        default if bound is None else expressions.index(frame, bound)
        for bound, default in zip(node.items, (build.ONE, whole.extent), strict=False)
    )
    size = unit.freeze(build.trips(first, last), "length")
    skipped = unit.freeze(build.subtract(first, build.ONE), "first")

    def at(index: Index) -> Text:
        code = value.at(index).code
        return Text(lambda k: code(build.add(skipped, k)))

    return Value(Character(whole.part(size)), at, value.rebased().dims, value.storage)


def concatenated(left: Value, right: Value) -> Value:
    first, second = length(left), length(right)
    limits = first.capacity, second.capacity
    limit = None if None in limits else sum(filter(None, limits))
    before, after = codes(left), codes(right)

    def code(k: Expr) -> Expr:
        rest = build.subtract(k, first.extent)
        return build.select(build.binary("<", k, first.extent), before(k), after(rest))

    total = build.add(first.extent, second.extent)
    return string(Dim(total, limit=limit, within=build.add(first.room, second.room)), code)


def search(unit: Unit, count: Expr, test: Callable[[Expr], Expr], back: Expr = build.FALSE) -> Expr:
    """The first of `count` positions that passes a test, or with `back` the last; 0 if none does.

    The test counts from 0, and the result from 1.
    """

    def position(k: Expr) -> Expr:
        return build.select(back, build.subtract(count, k, -1), k)

    if isinstance(count, ir.Const) and isinstance(back, ir.Const):
        for k in (position(build.const(k)) for k in range(int(count.value))):
            with unit.capture():
                outcome = test(k)
            if outcome == build.TRUE:
                return build.add(k, build.ONE)
            if outcome != build.FALSE:
                break
        else:
            return build.ZERO
    found, done = unit.copy(build.ZERO, "found"), Target("searched")

    def visit(index: Index) -> None:
        k = unit.freeze(position(index[0]))
        with unit.guarded(test(k)):
            unit.assign(found, build.add(k, build.ONE))
            done.jump(unit)

    with done.region(unit):
        unit.loops([count], visit)
    return found


def unsigned(code: Expr) -> Expr:
    return build.binary("&", build.cast(code, Type.I32), 255)


def compare(unit: Unit, op: str, left: Value, right: Value) -> Value:
    """The shorter operand is padded with blanks."""
    for variable, other, order in ((left, right, 1), (right, left, -1)):
        text: Text = variable.at(())
        if text.ask and (spelled := _spelled(other)):
            sides = (text.spelling, spelled)[::order]
            return values.scalar(text.ask(Type.BOOL, f" {op.replace('!=', '/=')} ".join(sides)))
    a, b = padded(left), padded(right)
    longer = unit.freeze(build.builtin("max", length(left).extent, length(right).extent))
    differ = search(unit, longer, lambda k: build.binary("!=", a(k), b(k)))
    if op in ("==", "!="):
        return values.scalar(build.binary(op, differ, 0))
    k = build.subtract(differ, build.ONE)
    gap = build.binary("-", unsigned(a(k)), unsigned(b(k)))
    sign = build.select(build.binary("==", differ, 0), build.ZERO, gap)
    return values.scalar(build.binary(op, sign, 0))


def _spelled(value: Value) -> str | None:
    """Fortran for a short constant of plain characters."""
    size = build.known(length(value).extent)
    if size is None or value.at(()).ask:
        return None
    found = [build.known(codes(value)(build.const(k))) or 0 for k in range(size)]
    if any(code in _UNSAFE or not ord(" ") <= code <= ord("~") for code in found):
        return None
    content = bytes(found).decode().rstrip()
    return f"'{content}'" if len(content) <= 40 else None


def on_host(spelling: str, ask: HostQuery) -> Text:
    """Module data, whose bytes are sent only if the host cannot answer all questions."""
    return Text(lambda k: ask(Type.I8, as_bytes(spelling), k), spelling, ask)


def as_bytes(spelling: str) -> str:
    return f"transfer({spelling}, [0_c_int8_t])"


def trimmed_length(unit: Unit, value: Value) -> Expr:
    text: Text = value.at(())
    if text.ask:
        return text.ask(Type.I32, f"len_trim({text.spelling})")
    size = length(value).extent
    return search(unit, size, lambda k: build.binary("!=", text.code(k), BLANK), build.TRUE)


def trim(unit: Unit, value: Value) -> Value:
    text: Text = value.at(())
    if text.ask:
        text = replace(text, spelling=f"trim({text.spelling})")
    return Value(Character(length(value).part(trimmed_length(unit, value))), lambda _: text)
