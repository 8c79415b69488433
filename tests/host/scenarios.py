"""Builds many small host programs as one executable, whose argument picks the one to run.

Each has its own modules and its own branch of the main program, so that what the analysis decides
for one says nothing about another.
"""

import re
from dataclasses import dataclass

import harness
from host_routes import SEARCH, build_by_generate, build_by_run

USES = "use kind_params_mod\nuse grid_mod\nuse field_mod\nuse case_support_mod\nuse common_mod\n"
COMMON = """module common_mod
use kind_params_mod
use grid_mod
type(grid_type), target :: grid
real(go_wp) :: total = 0
end module
"""
ROUTES = {"run": build_by_run, "generate": build_by_generate}
_SHORTHANDS = {
    r"STEP\((.*)\)": r"call invoke(smooth(\1, 0.1_go_wp))",
    r"NEW\((.*), (\d)\)": r"\1 = r2d_field(grid, GO_T_POINTS); call fill(\1, \2)",
    r"\bFIELD\b": "type(r2d_field)",
    r"\bREAL\b": "real(go_wp)",
}


@dataclass(frozen=True)
class Scenario:
    """A program with the fields `a` and `b`, and the module scalar `total`; all are compared.

    `STEP(new, old)` is an invoke, and `NEW(f, seed)` makes a field.
    """

    #: Declarations and statements, with a line `--` between them if there are both.
    body: str
    #: A module in a file that has no invoke.
    host: str = ""
    #: A module in the file that has the invokes.
    device: str = ""
    #: A module that uses both of those, in another file that has no invoke.
    between: str = ""
    #: External procedures, in a file that has no invoke.
    external: str = ""
    #: USE statements for the body.
    uses: str = ""


def expanded(text):
    for pattern, replacement in _SHORTHANDS.items():
        text = re.sub(pattern, replacement, text)
    return text


def _module(name, uses, text):
    return f"module {name}\n{uses}{text}\nend module\n" if text else ""


def files(scenarios, size=11):
    host, device, between, top, external, cases, imports = [""] * 7
    for name, each in scenarios.items():
        host += _module(f"{name}_host", USES, each.host)
        uses = USES + f"use {name}_host\n" * bool(each.host) + "use smooth_mod, only: smooth\n"
        device += _module(f"{name}_device", uses, each.device)
        declarations, _, statements = each.body.rpartition("\n--\n")
        uses += f"use {name}_device\n" * bool(each.device)
        between += _module(f"{name}_between", uses, each.between)
        uses += f"use {name}_between\n" * bool(each.between) + each.uses
        top += f"""module {name}_mod
contains
subroutine run_{name}()
{uses}
FIELD, target :: a, b
{declarations}
NEW(a, 1)
NEW(b, 2)
{statements}
call report('a', a)
call report('b', b)
end subroutine
end module
"""
        external += f"{each.external}\n"
        imports += f"use {name}_mod, only: run_{name}\n"
        cases += f"case ('{name}')\ncall run_{name}()\n"
    main = f"""program main
{USES}{imports}character(40) :: name
call get_command_argument(1, name)
call start_case()
call make_grid(grid, {size}, {size})
select case (name)
{cases}end select
print '("RESULT total", 3es25.16)', 1 + abs(total), total, total
end program
"""
    # Using a module of the file makes it part of the program.
    main = main.replace("\n", "\nuse external_mod\n", 1)
    texts = {
        "main.f90": main,
        "common_mod.f90": COMMON,
        "host.f90": host,
        "device.f90": device if between else device + top,
        "between.f90": between,
        "top.f90": top if between else "",
        "external.f90": f"module external_mod\nend module\n{external}",
    }
    return {name: expanded(text) for name, text in texts.items() if text}


class Batch:
    """The scenarios built as plain Fortran, and by each route when it is first asked for."""

    def __init__(self, folder, scenarios, extra=None, size=11, **choices):
        harness.write(folder / "src", {**files(scenarios, size), **(extra or {})})
        self._folder, self._main, self._choices = folder, folder / "src" / "main.f90", choices
        self.plain = harness.build(
            folder / "plain", self._main, search=SEARCH, backend="fortran", **choices
        )
        self._names, self._built = list(scenarios), {}

    def by(self, route):
        if route not in self._built:
            self._built[route] = ROUTES[route](self._folder / route, self._main, **self._choices)
        return self._built[route]

    def check_all(self, route):
        """Run each with separate device memory, and report all that are wrong."""
        program, wrong = self.by(route), []
        for name in self._names:
            expected = self.plain.run(name).stdout
            try:
                harness.assert_same_results(program.run(name, **harness.SEPARATE).stdout, expected)
            except AssertionError as error:
                wrong.append(f"{name} by {route}: {str(error)[:400]}")
        assert not wrong, "\n".join(wrong)
