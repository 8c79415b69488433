"""The invokes of an algorithm file, as they are written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

from psyclone_opencl.errors import Diagnostic, Refusal
from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.semantics.scopes import Scope
from psyclone_opencl.semantics.symbols import DerivedType, Role, Symbol
from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.source.syntax import APPLICATIONS, arguments, rule_of, word

_META_ARG = re.compile(r"go_arg\((\w+),(\w+)")


@dataclass(frozen=True)
class KernelUse:
    """A kernel named in an invoke, with its actual arguments as fparser2 nodes."""

    name: str
    arguments: tuple[Any, ...]


@dataclass(frozen=True, eq=False)
class Invoke:
    """One `call invoke(...)`, with the label that its `name=` argument gives."""

    step: Step
    label: str | None
    kernels: tuple[KernelUse, ...]

    def kernel_type(self, name: str) -> DerivedType | None:
        meanings = self.step.scope.meanings(name)
        return next((m.known_type for m in meanings if m.role is Role.TYPE and m.declared_in), None)

    def procedure(self, name: str) -> Scope | None:
        """The subroutine that a kernel is bound to."""
        derived = self.kernel_type(name)
        if derived is None or derived.scope is None:
            return None
        specific = (b for b in derived.bindings.values() if b.role is Role.PROCEDURE)
        binding = derived.bindings.get("code") or next(specific, None)
        target = derived.scope.lookup(binding.specifics[0]) if binding else None
        return target.procedure if target and target.role is Role.PROCEDURE else None

    def arguments(self) -> Iterator[tuple[Any, str | None, Symbol | None]]:
        """Each actual with its access mode and its dummy argument.

        The mode is "" for a scalar. Both are None if the kernel is not found.
        """
        for kernel in self.kernels:
            derived, procedure = self.kernel_type(kernel.name), self.procedure(kernel.name)
            entries = _META_ARG.findall(word(derived.node)) if derived else []
            dummies = chain(procedure.dummies[2:] if procedure else (), repeat(None))
            given: list[tuple[str | None, Symbol | None]] = [
                ("" if kind.endswith("_scalar") else mode, dummy)
                for (mode, kind), dummy in zip(entries, dummies, strict=False)
                if not kind.startswith("go_grid_")
            ]
            if len(given) != len(kernel.arguments):
                given = [(None, None)] * len(kernel.arguments)
            yield from ((node, *rest) for node, rest in zip(kernel.arguments, given, strict=True))

    def refuse(self, cause: str, remedy: str) -> Refusal:
        return Refusal(Diagnostic(self.step.location, cause, remedy))


def invokes_of(program: Program, file: SourceFile) -> list[Invoke]:
    """All the invokes of a file, in the order in which they are written."""
    procedures = [procedure for unit in program.units(file) for procedure in unit.procedures()]
    steps = [step for unit in procedures for step in body_of(unit).walk() if step.is_invoke]
    found = {step.statement for step in steps}
    for statement in file.invoke_statements:
        if statement not in found:
            cause = "this invoke is not in the executable part of a procedure"
            raise Refusal(Diagnostic(file.at(statement.first), cause, "move it into one"))
    return [read_invoke(step) for step in steps]


def read_invoke(step: Step) -> Invoke:
    def refuse(cause: str) -> Refusal:
        remedy = 'write it as call invoke(kernel(arguments), ..., name="optional_label")'
        return Refusal(Diagnostic(step.location, cause, remedy))

    label, kernels = None, []
    for keyword, value in arguments(step.node.children[1]):
        if keyword == "name" and label is None and rule_of(value) == "Char_Literal_Constant":
            label = re.sub(r"\W", "_", str(value)[1:-1].strip().lower(), flags=re.ASCII)
        elif keyword is None and rule_of(value) in APPLICATIONS:
            listed = arguments(value.children[1])
            if any(name for name, _ in listed):
                raise refuse(f"kernel '{value.children[0]}' cannot take keyword arguments")
            kernels.append(KernelUse(word(value.children[0]), tuple(node for _, node in listed)))
        else:
            raise refuse(f"'{value}' is neither a kernel with its arguments nor the one name")
    if not kernels:
        raise refuse("this invoke names no kernel")
    return Invoke(step, label or None, tuple(kernels))
