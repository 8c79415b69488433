"""Gives the kernel's names to the variables that a nest of loops assigns.

A scalar becomes a local variable if nothing reads it afterwards, and a reduction if anything may.
"""

from fparser.two import Fortran2003 as F
from fparser.two.utils import Base

from psyclone_opencl.host.flow import Step
from psyclone_opencl.host.offload.capture import Capture, declared_bounds
from psyclone_opencl.host.offload.expressions import (
    StaysOnHost,
    names_in,
    text_of,
    variable_of,
)
from psyclone_opencl.host.offload.liveness import may_be_read_after
from psyclone_opencl.host.offload.loops import (
    LoopIndex,
    loop_header,
)
from psyclone_opencl.host.offload.nest_parts import NestParts
from psyclone_opencl.host.references import Reference
from psyclone_opencl.kernels.values import type_name
from psyclone_opencl.source.syntax import (
    base_name,
    descendants,
    items,
    rule_of,
    word,
)


class NestVariables(Capture):
    _parts: NestParts
    _indices: list[LoopIndex]
    #: The kernel's names for the variables that it declares itself.
    _inner_names: dict[str, str]

    def _declare_scratch_arrays(self) -> list[str]:
        """Each point gets its own. The translator checks that none is read before it is set."""
        declarations: list[str] = []
        for array in self._parts.scratch_arrays():
            bounds = [declared_bounds(array.root, axis) for axis in range(array.rank)]
            if self.is_resident(array) or array.type or any(None in pair for pair in bounds):
                continue
            name = self._inner_names[array.root.name] = f"ocl_array{len(declarations) + 1}"
            shape = ", ".join(f"{low}:{high}" for low, high in bounds)
            declarations.append(f"{type_name(self.type_of(array))} :: {name}({shape})")
            self.assigns(array)
            self.outline.scratch_arrays.append(name)
        return declarations

    def _name_variables(self, outer: Step) -> None:
        """Give a name in the kernel to each scalar that the nest assigns."""
        counters = [x.name for step in self._parts.steps for x in loop_header(step)[0]]
        for index in (*self._indices, *self._parts.levels):
            self._name_variable(index.name, outer, is_index=True)
        for counter in counters:
            self._name_variable(counter, outer)
        before = {word(step.node.items[0]) for step in self._parts.prefix}
        for step in self._parts.steps:
            if step.rule == "Assignment_Stmt":
                name = word(step.node.items[0])
                is_set_again = step not in self._parts.prefix and name not in self._parts.subtotals
                if name in before and (is_set_again or self._is_live(step.node.items[0], outer)):
                    raise StaysOnHost(
                        "a variable that is set between its loops is set or read again"
                    )
                self._name_variable(step.node.items[0], outer)
            elif step.rule == "Call_Stmt":
                # A local variable that a subroutine may set. Others are only given to it.
                for node in items(step.node.items[1]):
                    node = node.items[1] if rule_of(node) == "Actual_Arg_Spec" else node
                    if isinstance(node, F.Name) and not self._is_live(node, outer):
                        self._name_variable(node, outer)
        self._name_implied_indices(outer)
        for step in self._parts.prefix:
            if word(step.node.items[0]) not in self._parts.subtotals:
                self.outline.of_rows[self.text(step.node.items[0])] += 1
        for reference in self.outline.changed:
            for subscript in (x for part in reference.parts for x in part.subscripts):
                self.on_host(subscript)

    def _name_implied_indices(self, outer: Step) -> None:
        """In `[(h(k)%data(i,j), k = 1, n)]`, k changes too, though no variable k does."""
        for node in descendants([step.node for step in (*self._parts.loops, *self._parts.steps)]):
            if isinstance(node, F.Ac_Implied_Do_Control):
                if any(word(node.items[0]) == word(index.name) for index in self._indices):
                    raise StaysOnHost("an implied loop has the index of one of its loops")
                self._name_variable(node.items[0], outer, is_index=True)

    def _is_live(self, node: Base, outer: Step) -> bool:
        symbol = self.scope.variable(word(node)) if isinstance(node, F.Name) else None
        return symbol is None or may_be_read_after(outer, symbol)

    def _name_variable(self, node: Base, outer: Step, is_index: bool = False) -> None:
        if base_name(node) in self._inner_names:
            return
        reference = variable_of(self.scope, node)
        if reference is None:
            raise StaysOnHost(f"it assigns '{node}', which is not a declared variable")
        text = text_of(reference)
        if base_name(node) != reference.root.name:
            raise StaysOnHost(f"'{reference.root.name}' has another name here")
        if text in self.assigned or self.is_resident(reference):
            return
        subscripts = [s for part in reference.parts for s in part.subscripts]
        if reference.rank or reference.type or any(map(self.varies, subscripts)):
            raise StaysOnHost(f"it assigns to '{reference}', which is not the data of a field")
        if subscripts and not _is_own_array(reference):
            raise StaysOnHost(f"it assigns to '{reference}', which kernels may read")
        type = self.type_of(reference)
        is_local = is_index or not self._is_live(node, outer)
        if not is_local:
            self.guard(reference)
        self.assigns(reference)
        self.assigned[text] = self.local(type) if is_local else self.value(text, type, written=True)

    def varies(self, node: Base) -> bool:
        return super().varies(node) or not names_in(node).isdisjoint(self._inner_names)


def _is_own_array(element: Reference) -> bool:
    """Whether it is certainly no module's array, whose changes the device must be told of."""
    home = element.root.declared_in
    return bool(home and not home.is_module and not element.root.has("dummy", "common"))
