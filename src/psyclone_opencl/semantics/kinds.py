"""Fortran's rules for the type and kind of a declaration or a literal."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from fparser.two import Fortran2003 as F
from fparser.two.utils import Base

from psyclone_opencl.errors import OptionError
from psyclone_opencl.source.flags import CompilerFlags
from psyclone_opencl.source.syntax import word

#: The decimal precision and range of each of gfortran's kinds.
REAL_MODELS = {4: (6, 37), 8: (15, 307), 10: (18, 4931), 16: (33, 4931)}
INTEGER_RANGES = {1: 2, 2: 4, 4: 9, 8: 18, 16: 38}

_REAL_8 = re.compile(r"(?<!\S)(-r8|-Mr8|-autodouble|-real[-_]size 64)(?!\S)")
_INTEGER_8 = re.compile(r"(?<!\S)(-fdefault-integer-8|-i8|-integer[-_]size 64)(?!\S)")
_UNSUPPORTED_FLAG = re.compile(
    r"(?<!\S)(-freal-8-real-\d+|-freal-4-real-1[06]|-fdefault-real-1[06]|-finteger-4-integer-8"
    r"|-r16|-i2|-(real|double)[-_]size 128|-integer[-_]size 16)(?!\S)"
)


@dataclass(frozen=True)
class DefaultKinds:
    """The kinds of types that are written without one. Compiler flags can change them."""

    integer: int = 4
    real: int = 4
    double: int = 8
    #: The kind that `real(4)` and `1.0_4` really have.
    real_4: int = 4

    def real_kind(self, written: int) -> int:
        """The kind of a real declaration or literal that is written with this one."""
        return self.real_4 if written == 4 else written

    @property
    def samples(self) -> dict[str, int]:
        """The bytes that some literals have, by which generated code can check these kinds."""
        sizes = {
            "1": self.integer,
            "1.0": self.real,
            "1.0d0": self.double,
            "1.0_c_float": self.real_4,
        }
        return {**sizes, "1_c_int32_t": 4, "1.0_c_double": 8}


def default_kinds(flags: CompilerFlags) -> DefaultKinds:
    """The kinds that gfortran, flang, ifx or nvfortran use with these flags."""
    text = " ".join(flags.words)
    if refused := _UNSUPPORTED_FLAG.search(text):
        raise OptionError(
            f"the compiler flag {refused[0]} is not supported: it changes kinds that the OpenCL "
            "interface relies on, or makes types that devices lack; leave it out"
        )
    real_4 = 8 if flags.has("-freal-4-real-8") else 4
    real = 8 if flags.has("-fdefault-real-8") or _REAL_8.search(text) else real_4
    is_quadruple = flags.has("-fdefault-real-8") and not flags.has("-fdefault-double-8")
    integer = 8 if _INTEGER_8.search(text) else 4
    return DefaultKinds(integer, real, 16 if is_quadruple else 8, real_4)


@dataclass(frozen=True)
class TypeSpec:
    """A type as the source writes it, such as `real(wp)` or `class(tracer)`."""

    #: "integer", "real", "complex", "logical", "character" or "derived".
    base: str
    #: The kind: a number, the name of a constant or an expression. None means the default.
    selector: Base | str | int | None = None
    is_double: bool = False
    #: The name of a derived type; "*" for `class(*)`.
    name: str = ""
    is_class: bool = False
    node: Base | None = None

    def kind(
        self, defaults: DefaultKinds, evaluate: Callable[[Base | str], int | None]
    ) -> int | None:
        """Its kind, where `evaluate` gives the value of a constant. A derived type has none."""
        if self.selector is not None:
            written = self.selector if isinstance(self.selector, int) else evaluate(self.selector)
            is_real = self.base in ("real", "complex")
            return defaults.real_kind(written) if written and is_real else written
        if self.base in ("real", "complex"):
            return defaults.double if self.is_double else defaults.real
        return defaults.integer if self.base in ("integer", "logical") else None


def type_spec(node: Base) -> TypeSpec:
    """Read the type of a declaration, a function, a type guard or an array constructor."""
    if isinstance(node, F.Declaration_Type_Spec):
        name = word(node.items[1]).partition("(")[0]
        return TypeSpec("derived", name=name, is_class=word(node.items[0]) == "class", node=node)
    if not isinstance(node, F.Intrinsic_Type_Spec):
        return TypeSpec("derived", name=word(node).partition("(")[0], node=node)
    base, selector = word(node.items[0]), node.items[1]
    if base.startswith("double"):
        return TypeSpec("complex" if "complex" in base else "real", is_double=True, node=node)
    if base == "byte":
        return TypeSpec("integer", 1, node=node)
    if base == "character" or selector is None:
        return TypeSpec(base, node=node)
    if base == "complex" and selector.items[0] == "*":  # The bytes of both parts.
        return TypeSpec(base, int(str(selector.items[1])) // 2, node=node)
    return TypeSpec(base, selector.items[1], node=node)


def literal_type(node: Base) -> TypeSpec:
    """The type of an integer, real or logical literal, such as `1.0d0` or `2_int64`."""
    digits, suffix = word(node.items[0]), node.items[1]
    selector = suffix and (int(suffix) if suffix.isdigit() else suffix.lower())
    if isinstance(node, F.Real_Literal_Constant | F.Signed_Real_Literal_Constant):
        return TypeSpec("real", selector, is_double="d" in digits)
    is_logical = isinstance(node, F.Logical_Literal_Constant)
    return TypeSpec("logical" if is_logical else "integer", selector)


def selected_int_kind(exponent_range: int) -> int:
    return next((kind for kind, most in INTEGER_RANGES.items() if most >= exponent_range), -1)


def selected_real_kind(precision: int, exponent_range: int) -> int:
    for kind, (digits, span) in REAL_MODELS.items():
        if digits >= precision and span >= exponent_range:
            return kind
    return -(precision > REAL_MODELS[16][0]) - 2 * (exponent_range > REAL_MODELS[16][1])
