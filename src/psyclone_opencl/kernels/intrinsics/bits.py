"""Intrinsics on the bits of integers."""

from functools import partial

from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import assignment, build, declarations, numbers, values
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.intrinsics.table import elemental, intrinsic, shared
from psyclone_opencl.kernels.problems import Unsupported
from psyclone_opencl.kernels.unit import Unit
from psyclone_opencl.kernels.values import Value

_and, _or = partial(build.binary, "&"), partial(build.binary, "|")


def _shift(name: str, i: Expr, count: Expr) -> Expr:
    return build.builtin(name, i, build.cast(count, Type.I32))


_left, _right = partial(_shift, "shiftl"), partial(_shift, "shiftr")


def _rest(type: Type, count: Expr) -> Expr:
    """How many bits of a type remain after `count`."""
    return build.subtract(build.const(numbers.bits(type)), build.cast(count, Type.I32))


def _low_bits(type: Type, count: Expr) -> Expr:
    return build.invert(_left(build.const(-1, type), count))


def _bit(i: Expr, position: Expr) -> Expr:
    return _left(build.const(1, i.type), position)


def _count(name: str, i: Expr) -> Expr:
    return build.cast(build.builtin(name, i), Type.I32)


elemental("iand", "i:i j:i")(lambda _, i, j: _and(i, j))
elemental("ior", "i:i j:i")(lambda _, i, j: _or(i, j))
elemental("ieor", "i:i j:i")(lambda _, i, j: build.binary("^", i, j))
elemental("not", "i:i")(lambda _, i: build.invert(i))
elemental("shiftl lshift", "i:i shift:i")(lambda _, i, shift: _left(i, shift))
elemental("shiftr", "i:i shift:i")(lambda _, i, shift: _right(i, shift))
elemental("shifta rshift", "i:i shift:i")(lambda _, i, shift: _shift("shifta", i, shift))
elemental("ibset", "i:i pos:i")(lambda _, i, pos: _or(i, _bit(i, pos)))
elemental("ibclr", "i:i pos:i")(lambda _, i, pos: _and(i, build.invert(_bit(i, pos))))
elemental("btest", "i:i pos:i")(lambda _, i, pos: build.binary("!=", _and(i, _bit(i, pos)), 0))
elemental("popcnt", "i:i", "integer")(lambda _, i: _count("popcount", i))
elemental("poppar", "i:i", "integer")(lambda _, i: _and(_count("popcount", i), 1))
elemental("leadz", "i:i", "integer")(lambda _, i: _count("clz", i))
elemental("trailz", "i:i", "integer")(lambda _, i: _count("trailz", i))


@elemental("ibits", "i:i pos:i len:i")
def _ibits(unit: Unit, i: Expr, position: Expr, length: Expr) -> Expr:
    return _and(_right(i, position), _low_bits(i.type, length))


@elemental("ishft", "i:i shift:i")
def _ishft(unit: Unit, i: Expr, shift: Expr) -> Expr:
    if build.known(shift) is None:
        i, shift = shared(unit, i, shift)
    return build.select(
        build.binary("<", shift, 0), _right(i, build.negate(shift)), _left(i, shift)
    )


@elemental("ishftc", "i:i shift:i size:i?")
def _ishftc(unit: Unit, i: Expr, shift: Expr, size: Expr | None = None) -> Expr:
    size = build.cast(size or build.const(numbers.bits(i.type)), Type.I32)
    i, shift, size = shared(unit, i, build.cast(shift, Type.I32), size)
    mask = unit.share(_low_bits(i.type, size))
    part, up = shared(unit, _and(i, mask), build.builtin("imodulo", shift, size))
    turned = _or(_left(part, up), _right(part, build.subtract(size, up)))
    return _merge_bits(unit, turned, i, mask)


@elemental("merge_bits", "i:i j:i mask:i")
def _merge_bits(unit: Unit, i: Expr, j: Expr, mask: Expr) -> Expr:
    mask = unit.share(mask)
    return _or(_and(i, mask), _and(j, build.invert(mask)))


@elemental("dshiftl", "i:i j:i shift:i")
def _dshiftl(unit: Unit, i: Expr, j: Expr, shift: Expr) -> Expr:
    shift = unit.share(shift)
    return _or(_left(i, shift), _right(j, _rest(i.type, shift)))


@elemental("dshiftr", "i:i j:i shift:i")
def _dshiftr(unit: Unit, i: Expr, j: Expr, shift: Expr) -> Expr:
    return _dshiftl(unit, i, j, _rest(i.type, shift))


@elemental("maskr", "i:i kind:i?", "integer")
def _maskr(unit: Unit, count: Expr, kind: int) -> Expr:
    return _low_bits(declarations.kinded("integer", kind), count)


@elemental("maskl", "i:i kind:i?", "integer")
def _maskl(unit: Unit, count: Expr, kind: int) -> Expr:
    return build.invert(_right(build.const(-1, declarations.kinded("integer", kind)), count))


def _compare_bits(op: str, unit: Unit, i: Expr, j: Expr) -> Expr:
    """Widen with zeros and flip the top bits; the signed order is then the unsigned one."""
    top = build.const(-(2**63), Type.I64)
    wide = [_and(x, _low_bits(Type.I64, build.const(numbers.bits(x.type)))) for x in (i, j)]
    return build.binary(op, *(build.binary("^", x, top) for x in wide))


for _name, _op in {"bge": ">=", "bgt": ">", "ble": "<=", "blt": "<"}.items():
    elemental(_name, "i:i j:i")(partial(_compare_bits, _op))


@intrinsic("mvbits", "from:i frompos:i len:i to:i topos:i")
def _mvbits(frame: Frame, source: Value, start: Value, length: Value, to: Value, at: Value) -> None:
    unit = frame.unit

    def moved(source: Expr, start: Expr, length: Expr, to: Expr, at: Expr) -> Expr:
        at = unit.share(at)
        mask = _left(_low_bits(to.type, length), at)
        return _merge_bits(unit, _left(_right(source, start), at), to, mask)

    assignment.assign(unit, to, values.elementwise(unit, moved, source, start, length, to, at))


@intrinsic("transfer", "source:n mold:n")
def _transfer(frame: Frame, source: Value, mold: Value) -> Value:
    type = mold.intrinsic
    if source.dims or mold.dims or source.intrinsic.bytes != type.bytes:
        raise Unsupported("'transfer' is supported only between scalars of the same size")
    return values.scalar(build.reinterpret(source.expr, type))
