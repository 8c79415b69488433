"""Intrinsics on characters."""

from collections.abc import Callable
from functools import partial

from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import build, declarations, text, values
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.intrinsics.table import constant, intrinsic, of_kind, truncated
from psyclone_opencl.kernels.problems import Invalid
from psyclone_opencl.kernels.text import BLANK
from psyclone_opencl.kernels.unit import Unit
from psyclone_opencl.kernels.values import Dim, Value


def _integer(names: str, signature: str, function: Callable[..., Expr]) -> None:
    """Register an elemental function of the unit and scalar values, with a last argument KIND."""

    @intrinsic(names, f"{signature} kind:i?")
    def apply(frame: Frame, *arguments: Value | None) -> Value:
        def one(*scalars: Value) -> Value:
            return values.scalar(of_kind(frame, function(frame.unit, *scalars), arguments[-1]))

        return values.mapped(frame.unit, one, *filter(None, arguments[:-1]))


def _index(unit: Unit, string: Value, wanted: Value, back: Value | None = None) -> Expr:
    size, here, there = text.length(wanted).extent, text.codes(string), text.codes(wanted)

    def matches(start: Expr) -> Expr:
        def differs(k: Expr) -> Expr:
            return build.binary("!=", here(build.add(start, k)), there(k))

        return build.binary("==", text.search(unit, size, differs), 0)

    starts = build.subtract(text.length(string).extent, size, 1)
    return text.search(unit, starts, matches, back.expr if back else build.FALSE)


def _scan(op: str, unit: Unit, string: Value, members: Value, back: Value | None = None) -> Expr:
    here, there = text.codes(string), text.codes(members)

    def test(k: Expr) -> Expr:
        count = text.length(members).extent
        place = text.search(unit, count, lambda n: build.binary("==", here(k), there(n)))
        return build.binary(op, place, 0)

    return text.search(unit, text.length(string).extent, test, back.expr if back else build.FALSE)


_integer("len_trim", "string:c", text.trimmed_length)
_integer("index", "string:c substring:c back:l?", _index)
_integer("scan", "string:c set:c back:l?", partial(_scan, "!="))
_integer("verify", "string:c set:c back:l?", partial(_scan, "=="))
_integer("iachar ichar", "c:c", lambda _, c: text.unsigned(text.codes(c)(build.ZERO)))


@intrinsic("len", "string:c kind:i?")
def _len(frame: Frame, string: Value, kind: Value | None) -> Value:
    return values.scalar(of_kind(frame, text.length(string).extent, kind))


@intrinsic("achar char", "i:i kind:i?")
def _achar(frame: Frame, i: Value, kind: Value | None) -> Value:
    declarations.check_character_kind(constant(frame, kind) or 1)

    def one(number: Value) -> Value:
        code = frame.unit.freeze(truncated(number.expr, Type.I8))
        return text.string(Dim(build.ONE), lambda _: code)

    return values.mapped(frame.unit, one, i)


@intrinsic("new_line", "a:c")
def _new_line(frame: Frame, a: Value) -> Value:
    return text.constant(frame, b"\n")


@intrinsic("trim", "string:c")
def _trim(frame: Frame, string: Value) -> Value:
    if string.dims:
        raise Invalid("'trim' is given an array")
    return text.trim(frame.unit, string)


@intrinsic("repeat", "string:c ncopies:i")
def _repeat(frame: Frame, string: Value, copies: Value) -> Value:
    size, code = text.length(string).extent, text.codes(string)
    total = frame.unit.freeze(build.multiply(size, build.subscript(copies.expr)), "length")
    return text.string(Dim(total), lambda k: code(build.binary("%", k, size)))


def _adjustl(unit: Unit, string: Value) -> Value:
    found, size = string.at(()), text.length(string)
    if found.ask:
        return Value(string.type, lambda _: text.on_host(f"adjustl({found.spelling})", found.ask))
    first = text.search(unit, size.extent, lambda k: build.binary("!=", found.code(k), BLANK))
    blanks = build.builtin("max", build.subtract(first, build.ONE), build.ZERO)
    code = text.padded(string)
    return text.string(size, lambda k: code(build.add(k, blanks)))


def _adjustr(unit: Unit, string: Value) -> Value:
    size, code = text.length(string), text.codes(string)
    blanks = build.subtract(size.extent, text.trimmed_length(unit, string))

    def shifted(k: Expr) -> Expr:
        return build.select(build.binary("<", k, blanks), BLANK, code(build.subtract(k, blanks)))

    return text.string(size, shifted)


def _each(function: Callable[..., Value], frame: Frame, *arguments: Value) -> Value:
    return values.mapped(frame.unit, partial(function, frame.unit), *arguments)


def _lexical(op: str, unit: Unit, a: Value, b: Value) -> Value:
    return text.compare(unit, op, a, b)


intrinsic("adjustl", "string:c")(partial(_each, _adjustl))
intrinsic("adjustr", "string:c")(partial(_each, _adjustr))
for _name, _op in {"lge": ">=", "lgt": ">", "lle": "<=", "llt": "<"}.items():
    intrinsic(_name, "string_a:c string_b:c")(partial(_each, partial(_lexical, _op)))
