"""Module variables, which the host passes with their values at the time of the invoke."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr, Type
from psyclone_opencl.kernels import build, declarations, module_pointers, text, values
from psyclone_opencl.kernels.frames import Frame, refuse_library_member
from psyclone_opencl.kernels.problems import REDUCE_INSTEAD, NeedsHost, NeedsInlining, Unsupported
from psyclone_opencl.kernels.unit import Index
from psyclone_opencl.kernels.values import (
    Character,
    Complex,
    Dim,
    Dims,
    Storage,
    Structure,
    Text,
    Value,
)
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import Symbol
from psyclone_opencl.source.syntax import descendants, rule_of, word
from psyclone_opencl.text import shortened


@dataclass(frozen=True)
class _Part:
    """The variable or one of the components on the way to a value, and the element chosen."""

    symbol: Symbol
    dims: Dims = ()
    index: Index = ()

    def subscripts(self) -> list[int | None]:
        pairs = zip(self.index, self.dims, strict=True)
        return [build.known(build.add(position, dim.lower)) for position, dim in pairs]


_Parts = tuple[_Part, ...]


def module_variable(frame: Frame, symbol: Symbol) -> Value:
    refuse_library_member(symbol.name, symbol.scope)
    fixed = Unsupported(
        f"it writes the module variable '{symbol.name}', which all points share",
        REDUCE_INSTEAD,
    )
    value = _value(frame, (), symbol)
    if symbol.rank >= 2 and symbol.has("pointer", "target"):
        fixed = Unsupported(fixed.cause, "to write its own column, make it no POINTER or TARGET")
    if _has_columns(frame, symbol):
        if frame.unit.is_function and symbol in frame.shared.columns:
            raise NeedsInlining
        storage = Storage(symbol.name, in_module=True)
        return replace(value, storage=frame.shared.column_storage.setdefault(symbol, storage))
    if isinstance(value.type, Character) or (value.type is Type.BOOL and not value.dims):
        fixed = NeedsHost(fixed.cause, fixed.remedy, stops=False)  # A message or a flag.
    return replace(value, storage=Storage(symbol.name, fixed, in_module=True))


def host_variable(frame: Frame, symbol: Symbol) -> Value:
    """A variable of the program or procedure that holds an offloaded statement."""
    is_odd = symbol.has("pointer", "optional", "volatile", "equivalence", "assumed-size")
    if is_odd or symbol.scope is not symbol.scope.unit:
        raise Unsupported(f"'{symbol.name}' cannot be passed to the device as it is declared")
    fixed = Unsupported(f"it writes '{symbol.name}', which all points share")
    return replace(_value(frame, (), symbol), storage=Storage(symbol.name, fixed, in_module=True))


def _has_columns(frame: Frame, symbol: Symbol) -> bool:
    """Whether no other name can stand for the array, and the device holds it as it is."""
    if symbol.rank < 2 or not frame.shared.allows_columns:
        return False
    if symbol.has("parameter", "pointer", "target", "equivalence", "common"):
        return False
    type = declarations.declared_type(frame.owner(symbol), symbol)
    return isinstance(type, Type) and type is not Type.BOOL


def _value(frame: Frame, outer: _Parts, symbol: Symbol) -> Value:
    home = frame.owner(symbol)
    if symbol.has("class", "external"):
        raise Unsupported(
            f"'{symbol.name}' is polymorphic or a procedure pointer, so what it is is not known",
            "pass the data as an argument, or keep it in a variable of a declared type",
        )
    type = declarations.declared_type(home, symbol)
    if isinstance(type, Structure) and any(
        item.name in module_pointers.FIELD_TYPES for item in type.ancestors()
    ):
        raise Unsupported(
            f"the field or grid '{symbol.name}' comes from a module, where PSyclone cannot see it",
            "pass what the kernel needs of it as an argument",
        )
    if symbol.has("pointer") and type is frame.shared.wp and symbol not in frame.shared.harmless:
        module_pointers.check(symbol)
        frame.shared.harmless.add(symbol)
    whole = (*outer, _Part(symbol))
    dims = _dims(frame, whole)
    if type == Character():
        type = Character(Dim(_scalar(frame, whole, Type.I32, "len({})".format)))

    def at(index: Index) -> Any:
        parts = (*outer, _Part(symbol, dims, index if dims else ()))
        if isinstance(type, Complex):
            spell = {"re": "real({})".format, "im": "aimag({})".format}
            return lambda name: values.scalar(_element(frame, parts, type.part, spell[name]))
        if isinstance(type, Structure):
            return lambda name: _value(frame, parts, type.components[name])
        if isinstance(type, Type):
            return _element(frame, parts, type, str)
        return _text(frame, parts, type.length)

    def allocated() -> Expr:
        return _scalar(frame, whole, Type.BOOL, lambda _: ".true.")

    return Value(type, at, dims, allocated=allocated if _is_dynamic(symbol) else None)


def _is_dynamic(symbol: Symbol) -> bool:
    return symbol.has("allocatable", "pointer")


def _text(frame: Frame, parts: _Parts, length: Dim) -> Text:
    def ask(type: Type, spelling: str, offset: Expr | None = None) -> Expr:
        item = replace(_import(parts, type, spelling), is_array=offset is not None)
        name = frame.unit.imported(item)
        return ir.Var(name, type) if offset is None else ir.Element(name, offset, type)

    def code(k: Expr) -> Expr:
        first = _element(frame, parts, Type.I8, text.as_bytes)
        assert isinstance(first, ir.Element)
        return replace(first, offset=build.add(build.multiply(length.extent, first.offset), k))

    if any(None in part.subscripts() for part in parts):
        return Text(code)
    return text.on_host(_path(parts), ask)


def _dims(frame: Frame, parts: _Parts) -> Dims:
    symbol = parts[-1].symbol
    if not declarations.assumes_shape(symbol):
        home = frame.owner(symbol)
        with home.unit.constant():
            return declarations.explicit_dims(home, declarations.bounds(symbol))

    def ask(inquiry: str, dim: int) -> Expr:
        return _scalar(frame, parts, Type.I32, lambda path: f"{inquiry}({path}, {dim + 1})")

    rank = len(declarations.bounds(symbol))
    return tuple(Dim(ask("size", dim), ask("lbound", dim)) for dim in range(rank))


def _element(frame: Frame, parts: _Parts, type: Type, spell: Callable[[str], str]) -> Expr:
    """Fortran lets one part of a reference be an array; the others need constant subscripts."""
    arrays = [number for number, part in enumerate(parts) if part.dims]
    if not arrays:
        return _scalar(frame, parts, type, spell)
    has_columns = len(parts) == 1 and _has_columns(frame, parts[0].symbol)
    if type is Type.I32 and not has_columns and all(_is_fixed(parts[number]) for number in arrays):
        return _scalar(
            frame, parts, type, spell
        )  # It may be an array's size, which the host needs.
    varying = [number for number in arrays if None in parts[number].subscripts()]
    chosen = (varying or arrays)[-1]
    free = parts[chosen]
    if any(_is_dynamic(part.symbol) for part in parts[chosen + 1 :]):
        raise _too_many_subscripts(parts)
    whole = (*parts[:chosen], _Part(free.symbol), *parts[chosen + 1 :])
    item = _import(whole, type, spell(_path(whole)))
    name = frame.unit.imported(replace(item, is_array=True, has_columns=has_columns))
    offset = values.flatten(free.index, tuple(dim.extent for dim in free.dims))
    if not has_columns or frame.unit.is_function:
        return ir.Element(name, offset, type)
    column = (build.add(free.index[axis], free.dims[axis].lower) for axis in (0, 1))
    return ir.Element(name, offset, type, tuple(column), frame.unit.location)


def _is_fixed(part: _Part) -> bool:
    """Whether an element has constant subscripts that are within constant bounds."""
    pairs = zip(part.index, part.dims, strict=True)
    is_inside = all(build.known(k) in range(dim.capacity or 0) for k, dim in pairs)
    return is_inside and None not in part.subscripts()


def _scalar(frame: Frame, parts: _Parts, type: Type, spell: Callable[[str], str]) -> Expr:
    return ir.Var(frame.unit.imported(_import(parts, type, spell(_path(parts)))), type)


def _path(parts: _Parts) -> str:
    names: list[str] = []
    for part in parts:
        subscripts = part.subscripts()
        if None in subscripts:
            raise _too_many_subscripts(parts)
        name = part.symbol.name if names else "{}"
        names.append(f"{name}({', '.join(map(str, subscripts))})" if subscripts else name)
    return "%".join(names)


def _too_many_subscripts(parts: _Parts) -> Unsupported:
    path = "%".join(part.symbol.name for part in parts)
    return Unsupported(
        f"'{path}' is an array inside an array of structures, and cannot be sent as one array",
        "keep the values in one module array of higher rank",
    )


def _import(parts: _Parts, type: Type, value: str) -> ir.Import:
    variable = parts[0].symbol
    private = [part.symbol for part in parts[1:] if "private" in part.symbol.attributes]
    for component in private:
        if component.scope is not variable.scope:
            raise Unsupported(
                f"the component '{component.name}' of '{variable.name}' is private to the module "
                f"'{component.scope.name}'",
                "make the component public",
            )
    tests = [
        f"{'associated' if part.symbol.has('pointer') else 'allocated'}"
        f"({_path((*parts[:number], _Part(part.symbol)))})"
        for number, part in enumerate(parts)
        if _is_dynamic(part.symbol)
    ]
    hidden = bool(private) or not variable.scope.is_public(variable.name)
    if hidden and _has_submodules(variable.scope):
        raise Unsupported(
            f"'{variable.name}' is private to a module that has submodules, so the host cannot "
            "pass it",
            "make it public, and protected if need be",
        )
    words = re.findall(r"[a-z0-9]+", value.replace("{}", variable.name).lower())
    return ir.Import(
        shortened("_".join(words if "{}" in value else ["has", variable.name]), 48),
        type,
        variable.scope.name,
        variable.name,
        value,
        defined=" .and. ".join(tests) or None,
        hidden=hidden,
    )


def _has_submodules(module: Scope) -> bool:
    """Whether it has the interface of a separate module procedure."""
    bodies = (item.node for item in module.symbols.values() if item.has("external") and item.node)
    heads = (body.content[0] for body in bodies if rule_of(body).endswith("_Body"))
    return any(
        word(n) == "module" for head in heads if head.items[0] for n in descendants(head.items[0])
    )
