"""Has PSyclone read the metadata of the kernels that invokes name."""

import re
from dataclasses import dataclass
from typing import Any

from fparser import api as fparser1
from fparser.one.parsefortran import FortranParser
from psyclone.errors import PSycloneError
from psyclone.gocean1p0 import GOKernelType1p0

from psyclone_opencl.errors import Diagnostic, Refusal
from psyclone_opencl.host.invokes import Invoke
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import DerivedType, Role
from psyclone_opencl.source.fparser_state import replaced
from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.source.syntax import descendants, items, rule_of, word


@dataclass(frozen=True)
class _Source:
    """Stands in for the fparser1 tree, of which PSyclone later wants only the text."""

    file: SourceFile

    def tofortran(self) -> str:
        return "".join(f"  {statement}\n" for statement in self.file.statements)


class _KernelType(GOKernelType1p0):
    """PSyclone's older parser is shown the metadata alone: it is slow, and rejects valid code."""

    def __init__(self, derived: DerivedType, procedure: Scope) -> None:
        text = "\n".join(
            [
                "module metadata",
                f"  type :: {derived.name}",
                *_components(derived.node),
                "  contains",
                f"    procedure, nopass :: code => {procedure.name}",
                "  end type",
                "contains",
                f"  subroutine {procedure.name}()",
                "  end subroutine",
                "end module",
            ]
        )
        with replaced(FortranParser, "cache", {}):  # Parsing would empty other callers' cache.
            tree = fparser1.parse(text + "\n", isfree=True, isstrict=False)
        super().__init__(tree, derived.name)
        self._ast = _Source(procedure.file)


def _components(definition: Any) -> list[str]:
    """The three components, in the one spelling that PSyclone accepts."""
    lines = []
    for node in descendants(definition):
        for entity in items(node.children[2]) if rule_of(node) == "Data_Component_Def_Stmt" else ():
            name, value = word(entity.children[0]), word(entity.children[-1])[1:]
            if name == "meta_args":
                listed = re.sub(r"^(\[|\(/)(go_arg::)?|(\]|/\))$", "", value)
                shape = f"dimension({listed.count('go_arg(')})"
                lines.append(f"    type(go_arg), {shape} :: meta_args = (/ {listed} /)")
            elif name in ("iterates_over", "index_offset") and entity.children[-1]:
                lines.append(f"    integer :: {name} = {value}")
    return lines


class Metadata:
    """Reads each kernel's metadata once."""

    def __init__(self) -> None:
        self._read: dict[DerivedType, tuple[str, Any]] = {}

    def of(self, invoke: Invoke, name: str) -> tuple[str, Any]:
        """The module that holds a kernel's code, and PSyclone's kernel type."""
        derived = invoke.kernel_type(name)
        if derived is None:
            raise _missing(invoke, name)
        if derived not in self._read:
            self._read[derived] = _read(derived, invoke)
        return self._read[derived]


def _missing(invoke: Invoke, name: str) -> Refusal:
    modules = [m.module for m in invoke.step.scope.meanings(name) if m.role is Role.UNSEEN]
    unparsable = invoke.step.scope.program.unparsable
    if refusal := next((unparsable[module] for module in modules if module in unparsable), None):
        return refusal
    if modules:
        listed = " or ".join(f"'{module}'" for module in dict.fromkeys(modules))
        cause = f"cannot find the source of module {listed}, for kernel '{name}'"
        return invoke.refuse(cause, "give the folder that holds it with -d")
    cause = f"no kernel called '{name}' is in scope"
    return invoke.refuse(cause, f"add 'use <its module>, only: {name}', and make it public there")


def _read(derived: DerivedType, invoke: Invoke) -> tuple[str, Any]:
    assert derived.scope
    where = derived.scope.file.locate(derived.node)

    def refuse(cause: str, remedy: str = "correct the metadata") -> Refusal:
        return Refusal(Diagnostic(where, f"kernel '{derived.name}': {cause}", remedy))

    specific = (b for b in derived.bindings.values() if b.role is Role.PROCEDURE)
    binding = derived.bindings.get("code") or next(specific, None)
    target = derived.scope.lookup(binding.specifics[0]) if binding else None
    procedure = target.procedure if target and target.role is Role.PROCEDURE else None
    if not procedure or not procedure.parent:
        raise refuse("it is bound to no subroutine of a module", "add 'procedure, nopass :: code'")
    if procedure.file is invoke.step.scope.file:
        raise refuse("it is in the same file as its invoke", "move it to a module in its own file")
    try:
        kernel_type = _KernelType(derived, procedure)
    except PSycloneError as error:
        raise refuse(str(error.value).removeprefix("Parse Error: ")) from error
    except Exception as error:  # PSyclone indexes and converts malformed entries unchecked.
        raise refuse("meta_args, iterates_over or index_offset is missing or malformed") from error
    wanted = len(kernel_type.arg_descriptors) + 2
    dummies = procedure.dummies
    if len(dummies) < wanted or not all(dummy.has("optional") for dummy in dummies[wanted:]):
        cause = f"'{procedure.name}' has {len(dummies)} arguments"
        raise refuse(f"{cause}, but the two indices and meta_args make {wanted}")
    return procedure.parent.name, kernel_type
