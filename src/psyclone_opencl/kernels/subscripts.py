"""Checks of subscripts, for a program that is built with -fcheck=bounds or in DEBUG_MODE.

Each is a statement of its own, ahead of the one that uses the element. So, as in gfortran, both
operands of .AND. and of MERGE are checked.
"""

from dataclasses import dataclass

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Expr
from psyclone_opencl.kernels import build
from psyclone_opencl.kernels.frames import Frame
from psyclone_opencl.kernels.values import Dim


@dataclass(frozen=True)
class Axis:
    """One dimension of the array that a statement names."""

    frame: Frame
    array: str
    number: int  # From 1.
    dim: Dim

    def position(self, subscript: Expr) -> Expr:
        """Where a subscript leads, counted from 0. It is not checked."""
        return build.subtract(build.subscript(subscript), self.dim.lower)

    def checked(self, position: Expr) -> Expr:
        """The same position, once a check of it has been emitted, if the program asks for them."""
        shared, unit = self.frame.shared, self.frame.unit
        known, extent = build.known(position), build.known(self.dim.extent)
        if not shared.checks_bounds or (known is not None and 0 <= known < (extent or 0)):
            return position
        key = unit.location, self.array, self.number
        site = shared.sites.setdefault(key, ir.Subscript(len(shared.sites) + 1, *key))
        check = ir.Check(site, unit.shallow(position), self.dim.extent, self.dim.lower)
        for earlier in reversed(unit.code):
            if earlier == check:
                return position
            if not isinstance(earlier, ir.Check):
                break
        unit.code.append(check)
        return position

    def check_section(self, first: Expr, stride: Expr, extent: Expr) -> None:
        """An empty section may have any bounds."""
        if self.frame.shared.checks_bounds:
            with self.frame.unit.guarded(build.binary(">", extent, 0)):
                self.checked(first)
                steps = build.subtract(extent, build.ONE)
                self.checked(build.add(first, build.multiply(stride, steps)))


def only_checks(code: list[ir.Stmt]) -> bool:
    return all(isinstance(node, ir.Check) for node in code)
