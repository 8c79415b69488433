"""The arguments of a launch's kernel, in the one order that the C and the Fortran both follow."""

import re
from dataclasses import dataclass, replace

from psyclone_opencl.analysis.invariants import steady_divisors
from psyclone_opencl.ir.kernel import Import, Type
from psyclone_opencl.ir.plan import Access, Argument, Box, Field, Grid, KernelCall, Launch, Scalar
from psyclone_opencl.text import shortened


class Names:
    """Hands out distinct names that fit Fortran's length limit with room for a suffix."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, text: str) -> str:
        stem = shortened(re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_"), 44)
        stem = stem if stem[:1].isalpha() else f"x{stem}"
        name, number = stem, 1
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name


@dataclass(frozen=True)
class Parameter:
    """Its name ends in its category, so no user's name can become a keyword or another's name."""

    stem: str
    argument: Argument
    access: Access

    @property
    def name(self) -> str:
        argument = self.argument
        is_table = isinstance(argument, Import) and argument.is_array
        suffix = {Field: "field", Grid: "grid"}.get(type(argument), "table" if is_table else "arg")
        return f"{self.stem}_{suffix}"


class Signature:
    """An optimised launch has one parameter for each argument; a general one, for each dummy."""

    def __init__(self, launch: Launch, wp: Type) -> None:
        self.launch = launch
        self.wp = wp
        self.boxes: dict[Box, str] = {}
        self._parameters: dict[object, Parameter] = {}
        names = Names()
        for call in launch.calls:
            self.boxes.setdefault(call.box, f"box{len(self.boxes) + 1}")
            for name, argument in call.arguments.items():
                key = self._key(call, name)
                if key in self._parameters or (
                    isinstance(argument, Grid) and name not in call.footprint
                ):
                    continue
                access = call.footprint.get(name, Access())
                if launch.optimised and isinstance(argument, Field | Grid):
                    name, access = argument.name, launch.accesses.get(argument, Access())
                self._parameters[key] = Parameter(names.new(name), argument, access)
        #: For each call: the divisors that may be constants, and the names that they depend on.
        self.divisors = {x: steady_divisors(x) if launch.reciprocals else {} for x in launch.calls}
        #: The names of the scalars that are built in for as long as they keep their value.
        self.steady = {
            self.of(call, name).name
            for call, divisors in self.divisors.items()
            for inputs in divisors.values()
            for name in inputs
            if not isinstance(call.arguments[name], Grid)
        }

    def _key(self, call: KernelCall, name: str) -> object:
        argument = call.arguments[name]
        if not self.launch.optimised:
            return name
        # Kernels have their own names for one module variable.
        return replace(argument, name="") if isinstance(argument, Import) else argument

    def of(self, call: KernelCall, name: str) -> Parameter:
        """The parameter behind one of a kernel's names."""
        return self._parameters[self._key(call, name)]

    def holding(self, field: Field) -> Parameter:
        """A parameter for this field, or any field where they all share one grid."""
        return next((x for x in self.fields if x.argument == field), self.fields[0])

    def _having(self, category: type) -> list[Parameter]:
        return [x for x in self._parameters.values() if isinstance(x.argument, category)]

    @property
    def fields(self) -> list[Parameter]:
        return self._having(Field)

    @property
    def sized(self) -> list[Parameter]:
        """The fields whose extents are passed."""
        return self.fields[:1] if self.launch.optimised else self.fields

    @property
    def grids(self) -> list[Parameter]:
        return self._having(Grid)

    @property
    def scalars(self) -> list[Parameter]:
        return self._having(Scalar)

    @property
    def imports(self) -> list[Parameter]:
        return self._having(Import)

    def extents(self, parameter: Parameter) -> tuple[str, str]:
        """The names of a field's pitch and number of rows."""
        prefix = "" if self.launch.optimised else f"{parameter.name}_"
        return f"{prefix}nx", f"{prefix}ny"
