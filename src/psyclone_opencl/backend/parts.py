"""What a PSy module gives the support code so that it can fuse launches across invokes."""

from collections.abc import Iterable, Iterator

from psyclone_opencl.backend.c.definitions import named_definitions
from psyclone_opencl.backend.c.parts import part_text
from psyclone_opencl.backend.opencl import common_macros, fitted, resource
from psyclone_opencl.backend.text import logical
from psyclone_opencl.ir.launch import Launch, Part
from psyclone_opencl.ir.plan import ModuleOptions
from psyclone_opencl.ir.slots import slot_numbers

#: What comes before this line is the same in all modules whose launches may share a sweep.
#: psyocl_composing.f90 looks for it.
_END_OF_HEAD = "/* Parts. */"


def parts_source(launches: Iterable[Launch], settings: ModuleOptions) -> str:
    """Each definition is guarded, since a sweep joins the texts of several modules."""
    parts = [part for launch in launches for part in launch.parts]
    if not parts:
        return ""
    definitions = named_definitions([part.code for part in parts]) | dict(map(part_text, parts))
    lines = [
        f"/* fp_mode={settings.fp_mode} */",
        common_macros(),
        resource("reduce.cl"),
        resource("sweep.cl"),
        "#ifdef cl_khr_fp64",
        "#pragma OPENCL EXTENSION cl_khr_fp64 : enable",
        resource("divide.cl"),
        "#endif",
        resource("open_sea.cl"),
        f"typedef {settings.wp.value} psy_real;",
        _END_OF_HEAD,
        *(f"#ifndef HAS_{x}\n#define HAS_{x}\n{text}\n#endif" for x, text in definitions.items()),
    ]
    return fitted("\n".join(lines))


def part_descriptions(variable: str, launch: Launch) -> Iterator[str]:
    """The statements that describe a launch's parts; see psyocl_parts.f90."""
    numbers = slot_numbers(launch.arguments)
    for part in launch.parts:
        values = ", ".join(f"{name}={value}" for name, value in _facts(part, numbers).items())
        yield f"call ocl_add_part({variable}%parts, parts, '{part_text(part)[0]}', {values})"


def _facts(part: Part, numbers: dict[str, int]) -> dict[str, object]:
    return {
        "box": numbers[f"{part.stage.box}_i1"],
        "slots": _integers(numbers[slot.name] for slot in part.slots),
        "reads": _integers(n for x in part.reads for n in (numbers[x.array], *x.offset)),
        "writes": _integers(
            n for x in part.results for n in (numbers[x.array], _kind_of_write(part, x.array))
        ),
        "reach": _integers(vars(part.reach).values()),
        "cost": part.cost,
        "totals": len(part.code.totals),
        "has_branches": logical(part.has_branches),
        "has_invariants": logical(bool(part.code.invariants)),
        "is_copy": logical(part.is_copy),
        "trusts_inputs": logical(part.trusts_inputs),
    }


def _kind_of_write(part: Part, array: str) -> int:
    """OVERWRITES, UPDATES or MAY_OVERWRITE."""
    return 1 if array in part.updated else 2 if array in part.masked else 0


def _integers(values: Iterable[int]) -> str:
    return f"[{', '.join(map(str, values)) or 'integer ::'}]"
