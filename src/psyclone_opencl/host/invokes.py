"""The invokes of an algorithm file, as they are written."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from psyclone_opencl.errors import Diagnostic, Refusal
from psyclone_opencl.host.flow import Step, body_of
from psyclone_opencl.semantics.program import Program
from psyclone_opencl.semantics.symbols import DerivedType, Role
from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.source.syntax import APPLICATIONS, arguments, rule_of, word

_META_ARG = re.compile(r"go_arg\((\w+),(?!go_grid_)(\w+)")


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

    def arguments(self) -> Iterator[tuple[Any, str | None]]:
        """Each actual with its access mode: "" for a scalar, None if the kernel is not found."""
        for kernel in self.kernels:
            derived = self.kernel_type(kernel.name)
            entries = _META_ARG.findall(word(derived.node)) if derived else []
            modes: list[Any] = ["" if kind.endswith("_scalar") else mode for mode, kind in entries]
            if len(modes) != len(kernel.arguments):
                modes = [None] * len(kernel.arguments)
            yield from zip(kernel.arguments, modes, strict=True)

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
