"""Character values, which a kernel may only compare: `if (scheme == 'upwind')`.

A comparison of constants is made here. One with a module variable is made by the host, and
reaches the device as a logical.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import build, declarations, numbers
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.problems import Unsupported
from psyclone_opencl.kernels.values import CHARACTER, Value
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.source.syntax import rule_of


@dataclass(frozen=True)
class Text:
    """A character scalar: a constant, or a module variable that only the host can read."""

    content: str  # A constant's characters, or Fortran for a part of a module variable.
    ask: Callable[[str], Expr] | None = None  # Has the host evaluate a test of that variable.


def unsupported(what: str) -> Unsupported:
    return Unsupported(
        f"{what}: a kernel can only compare a module's character variable with a constant",
        "use an integer or logical switch",
    )


def constant(content: str) -> Value:
    return Value(CHARACTER, lambda _: Text(content))


def literal(node: Any) -> Value:
    quoted = node.items[0]
    return constant(quoted[1:-1].replace(2 * quoted[0], quoted[0]))


def of(value: Value) -> Text:
    if value.type is not CHARACTER or value.dims:
        raise unsupported("this is not a character scalar")
    return value.at(())


def declared(frame: Frame, symbol: Symbol, value: Value) -> Value:
    """A character constant, cut to its declared length. Trailing blanks never count."""
    selector = symbol.type.node.items[1] if symbol.type and symbol.type.node else None
    plain = selector is None or rule_of(selector) == "Length_Selector"
    if symbol.shape or not plain or f"{symbol.name}*" in str(symbol.node).lower():
        raise unsupported(f"the form of '{symbol.name}' is not supported")
    length = selector.items[1] if selector else None
    if str(length) == "*":
        return value
    return constant(
        of(value).content[: declarations.integer_constant(frame, length) if length else 1]
    )


def compare(op: str, left: Value, right: Value) -> Expr:
    a, b = of(left), of(right)
    ask = a.ask or b.ask
    if ask is None:
        width = max(len(a.content), len(b.content))
        result = numbers.fold(op, [a.content.ljust(width), b.content.ljust(width)], Type.BOOL)
        return build.TRUE if result else build.FALSE
    if a.ask and b.ask:
        raise unsupported("two character variables are compared")
    return ask(f"{_spelled(a)} {op.replace('!=', '/=')} {_spelled(b)}")


def _spelled(text: Text) -> str:
    if text.ask:
        return text.content
    if not text.content.isprintable() or set(text.content) & set("{}&!'\"\\"):
        raise unsupported(f"the constant {text.content!r} holds punctuation that is not supported")
    return f"'{text.content}'"


def trim(value: Value) -> Value:
    of(value)
    return Value(CHARACTER, value.at)


def adjustl(value: Value) -> Value:
    text = of(value)
    if text.ask is None:
        return constant(text.content.lstrip(" "))
    return Value(CHARACTER, lambda _: Text(f"adjustl({text.content})", text.ask))
