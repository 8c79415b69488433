"""All the text of a PSy module's translation."""

import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from psyclone_opencl.backend.invokes import InvokeWriter, RoutineBody
from psyclone_opencl.backend.launches import Launches
from psyclone_opencl.backend.opencl import WIDTH, KernelFile, kernel_file
from psyclone_opencl.backend.parts import parts_source
from psyclone_opencl.backend.support import support_name, support_text
from psyclone_opencl.backend.text import block, continued, logical
from psyclone_opencl.ir.plan import SWEEP_SWITCHES, ModulePlan
from psyclone_opencl.text import indent

#: Below Fortran's limit of 255 continuation lines.
_LINES_A_STATEMENT = 200
_ALWAYS = {
    "startup": "ocl_start, settings_type",
    "programs": "source_type, ocl_add_lines, load_override",
    "fields": "ocl_initialise_buffer",
    "arguments": "",
    "launches": "ocl_launch, ocl_define, ocl_enqueue",
    "invokes": "",
    "host": "",
}
#: What the offloaded statements of the algorithm file use, in a file with its own support code.
_FOR_HOST_STATEMENTS = ("operations", "reductions")
#: What the invokes must not see, lest it clash with their arguments.
_PRIVATE = "r2d_field, settings_type, source_type, load_override, argument_type, arguments_type"
#: For each variable that holds OpenCL C, the constants with its lines.
_Texts = dict[str, dict[str, list[str]]]


@dataclass(frozen=True)
class PsyText:
    #: The modules that come before PSyclone's own in the PSy file.
    modules: str
    #: The one of them that the invokes use.
    entry: str
    bodies: dict[str, RoutineBody]
    kernel_source: str


def psy_text(plan: ModulePlan, shared_support: str | None, sizes: Mapping[str, int]) -> PsyText:
    """`shared_support` is the tag of a `standalone_support`; without one, the text has its own.

    `sizes` gives the bytes that some literals must have for the kernels' types to be right.
    """
    launches = Launches()
    bodies = {x.name: InvokeWriter(x, launches, plan.settings).write() for x in plan.invokes}
    file = kernel_file(plan.name, launches.kernels, plan.settings.wp)
    parts = [part for body in bodies.values() for part in sorted(body.support)]
    entry, tag = support_name(plan.name, "psy"), shared_support or plan.name
    lines = module_lines(entry, plan, launches, file, tag, parts, sizes=sizes)
    own_parts = [*_ALWAYS, *parts, *(_FOR_HOST_STATEMENTS if plan.settings.managed else ())]
    support = [] if shared_support else [support_text(plan.name, own_parts)]
    comment = f"!> The kernels of {plan.name}: their source, launches and arguments."
    contents = _contents(plan.name, entry, tag, is_standalone=not shared_support)
    modules = "\n".join([*contents, *support, *continued([comment, *lines]), ""])
    return PsyText(modules, entry, bodies, file.text)


def _contents(name: str, entry: str, tag: str, is_standalone: bool) -> list[str]:
    """The comment that opens a PSy file."""
    where = "They come first." if is_standalone else "They are in a file of their own."
    text = [
        f"Module {name}, at the end, has a routine for each invoke. Start there.",
        f"Module {entry}, before it, has the routines that set each launch's arguments, and the "
        "kernels' OpenCL C as strings. The same C is easier to read in the .cl file.",
        f"The support modules, {support_name(tag, '*')}, own the buffers, and build and launch "
        f"kernels. Their code is the same for every program. {where}",
    ]
    parts = (textwrap.wrap(x, 100, initial_indent="! - ", subsequent_indent="!   ") for x in text)
    return ["! What is where:", *(line for part in parts for line in part), ""]


def module_lines(
    name: str,
    plan: ModulePlan,
    launches: Launches,
    file: KernelFile,
    support_tag: str,
    parts: Iterable[str],
    *,
    declarations: Iterable[str] = (),
    routines: Iterable[list[str]] = (),
    may_override: bool = True,
    sizes: Mapping[str, int] | None = None,
) -> list[str]:
    """A module that holds the source of some kernels, their launches and `psy_init`.

    It uses the support modules in `parts`, beside those that every launch needs. With
    `may_override`, FORTCL_KERNELS_FILE can replace the source.
    """
    imported = dict.fromkeys([*_ALWAYS, *parts], "") | _ALWAYS
    used = {support_name(support_tag, part): names for part, names in imported.items()}
    sources = {"source": file.text, "parts": parts_source(launches.kernels.values(), plan.settings)}
    texts = {name: _chunks(name, text) for name, text in sources.items() if text}
    specification = [*_specification(used, launches, texts), *declarations]
    checks = [_kinds_check(plan.name, support_name(support_tag, "system"), sizes)] if sizes else []
    init = _init(plan, launches, file, texts, may_override, checks_kinds=bool(checks))
    contained = (init, *checks, *launches.routines, *routines)
    return [
        *block(f"module {name}", specification, "contains"),
        *(line for routine in contained for line in indent(["", *routine])),
        "",
        f"end module {name}",
    ]


def _chunks(source: str, text: str) -> dict[str, list[str]]:
    lines = text.replace("\\", "@").replace("'", "''").splitlines()
    starts = enumerate(range(0, len(lines), _LINES_A_STATEMENT), 1)
    return {f"{source.upper()}_{n}": lines[k : k + _LINES_A_STATEMENT] for n, k in starts}


def _specification(used: dict[str, str], launches: Launches, texts: _Texts) -> list[str]:
    lines = [
        "use, intrinsic :: iso_c_binding, only: c_float, c_double",
        "use, intrinsic :: iso_c_binding, only: c_int8_t, c_int16_t, c_int32_t, c_int64_t",
        "use field_mod, only: r2d_field",
        *(f"use {module}{f', only: {names}' if names else ''}" for module, names in used.items()),
        "implicit none",
        f"private :: {_PRIVATE}",
        "",
        f"type(ocl_launch), target, save :: ocl_launches({len(launches.definitions)})",
        f"type(source_type), target, save, private :: {', '.join(texts)}",
    ]
    for name, chunk in (item for chunks in texts.values() for item in chunks.items()):
        kind = f"character(len={WIDTH})"
        lines += ["", f"{kind}, parameter, private :: {name}(*) = [{kind} :: &"]
        lines += [f"'{line}', &" for line in chunk[:-1]] + [f"'{chunk[-1]}' &", "]"]
    return [*lines, ""]


def _kinds_check(name: str, system: str, sizes: Mapping[str, int]) -> list[str]:
    lines = [f"use {system}, only: fail, decimal"]
    remedy = "generate it again, giving the flags of the compiler in the option fflags (--fflags)"
    for literal, size in sizes.items():
        lines += block(
            f"if (storage_size({literal}) /= {8 * size}) then",
            [
                f"call fail('{name} was generated for other kinds: {literal} should have "
                f"{8 * size} bits, but has ' // decimal(storage_size({literal})) // '; {remedy}')"
            ],
            "end if",
        )
    return block("subroutine ocl_check_kinds()", lines, "end subroutine ocl_check_kinds")


def _init(
    plan: ModulePlan,
    launches: Launches,
    file: KernelFile,
    texts: _Texts,
    may_override: bool,
    checks_kinds: bool,
) -> list[str]:
    settings = plan.settings
    flags = {
        "needs_double": file.needs_double,
        "fast_math": settings.fp_mode == "fast",
        "enable_profiling": settings.enable_profiling,
        "out_of_order": settings.out_of_order,
        "managed": settings.managed,
        "specialise": settings.specialise,
        "tune": settings.tune,
        "debug": settings.debug,
        "separate": settings.debug or settings.verify,
        **{name: getattr(settings, name) for name in SWEEP_SWITCHES},
    }
    values = [
        f"name='{plan.name}', real_bits={8 * settings.wp.bytes}, queues={launches.queues}",
        f"devices_per_node={settings.devices_per_node}",
        *(f"{name}={logical(value)}" for name, value in flags.items()),
    ]
    lines = [
        "if (allocated(source%text)) return",
        *["call ocl_check_kinds()"] * checks_kinds,
        f"call ocl_start(settings_type({', '.join(values)}))",
        *(f"call ocl_add_lines({x}, {name})" for x, chunks in texts.items() for name in chunks),
        *[f"call load_override(source, '{file.marker}', '{plan.name}')"] * may_override,
        *launches.definitions,
        *launches.parts,
    ]
    return block("subroutine psy_init()", lines, "end subroutine psy_init")
