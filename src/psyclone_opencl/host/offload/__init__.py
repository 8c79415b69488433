"""Moves host statements that sweep over fields, or over arrays of columns, to the device.

    c%data = a%data + w * b%data        call ocl_add_field(1, c, ...)     and so on for a and b
                                  -->   call ocl_operation_1(w)
                                        if (ocl_left_to_host()) then
                                          c%data = a%data + w * b%data
                                        end if

1. `selection` looks for such statements in the time loop, and tells the host analysis about them.
2. `arrays`, `nests`, `rows` and `intrinsics` write each as a kernel, an `outline.Outline`.
   `capture` turns what the statement names into that kernel's arguments. `nest_parts` takes a nest
   apart, helped by `loops`, `searches` and `subtotals`; `nest_variables` names what it assigns.
3. `translation` gives the kernel to the usual translator, and checks that no point depends on
   another. The result goes through the same plans and passes as an invoke.
4. `sites` writes the calls. What cannot be proved is checked at run time by
   psyocl_operations.f90, and the original statement is kept for when a check fails.

`targets` lets a pointer or dummy array be traced to the field whose data it is. `places` and
`purity` say where calls can be put, and `obstacles` what else keeps a statement on the host.
`strips` finds the copies that need no kernel, and `work_arrays` chooses the ordinary arrays that
statements may assign on the device.
"""
