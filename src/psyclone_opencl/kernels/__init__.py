"""Translates a kernel's Fortran, as fparser2 trees, to typed code for one point.

`reader.KernelReader` is the way in. It walks the procedure once, and keeps three things:

- A `Frame` (`frames`) binds the names of one scope to values. `semantics` says what the names
  mean, and `declarations`, `variables` and `imports` make the values when they are first used.
- A `Value` (`values`) is a type, a shape and a function from an index to a scalar expression, so
  that array syntax and derived types need no code until an element is stored.
  `layout` gives a variable its storage, and `allocatables` and `pointers` add their state.
- A `Unit` (`unit`) collects the IR statements, local variables and problems.

`statements` (with `choices`, `loops`, `masked`, `flow` and `assignment`) emits code into the unit,
and `expressions` (with `designators`, `operators`, `text`, `complex_numbers` and `intrinsics`)
gives values. `calls` chooses a procedure, which `procedures` turns into a function or inlines.
`build` and `numbers` fold constants. What cannot be translated raises one of the exceptions of
`problems`, or, on an error path, is left to the host by `traps`. `subscripts` checks bounds.

`saved` and `module_pointers` read the source to tell whether a variable is safe on a device. When
the code is finished, `sizes` bounds the arrays of run-time size, and `work_arrays` places them.
"""

from psyclone_opencl.kernels.opened import opened_copy
from psyclone_opencl.kernels.reader import KernelReader

__all__ = ["KernelReader", "opened_copy"]
