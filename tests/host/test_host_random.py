"""Random host code, spread over files with and without invokes, gives plain Fortran's answer."""

import os
import random

import harness
import pytest
from host_routes import SEARCH, build_by_generate, build_by_run

#: Set HOST_SEEDS for a longer search.
SEEDS = range(int(os.environ.get("HOST_SEEDS", "1")))
SCENARIOS = 8
USES = "use kind_params_mod\nuse field_mod\nuse case_support_mod\nuse state_mod\n"
INVOKES = ["call invoke(smooth({x}, {y}, 0.1))", "call invoke(smooth({y}, {x}, 0.2))"]
ACCESSES = [
    "total = total + {x}%data({i},{j})",
    "total = total + sum({x}%data) / 99",
    "total = total + field_checksum({x}) / 99",
    "{x}%data({i},:) = {y}%data({j},:) / 2",
    "{x}%data = ({x}%data + {y}%data) / 2",
    "{x}%data = {y}%data",
    "do k = 2, 9\n{x}%data({i},k) = {y}%data(k,k)\nend do",
    "do k = 2, 9\nif (mod(k, 2) == 0) {x}%data(k,{j}) = k / 9.0\nend do",
    "p => {x}%get_data()\ntotal = total + p({i},{j})",
    "p => {x}%get_data()\np({i},{j}) = 1",
    "p => {x}%data\n{step}\np({i},{j}) = p({j},{i}) + 1",
    "associate (d => {x}%data)\n{step}\nd({i},{j}) = d({j},{i}) + 1\nend associate",
    "call copy_field({x}, {y})",
    "{x} = {y}",
    "call fill({x}, {i})",
    "call halve({x}%data(:,{j}))",
]


def block(rng, fields, callees, invokes, depth=0):
    lines = []
    for _ in range(rng.randint(1, 3)):
        x, y = rng.sample(fields, 2)
        steps = [f"call {callee}({{x}}, {{y}})" for callee in callees] + INVOKES * invokes
        step, choice = rng.choice(steps or ["continue"]), rng.random()
        if choice < 0.2 and depth < 2:
            inner = block(rng, fields, callees, invokes, depth + 1)
            loop = f"do n{depth} = 1, 2\n{inner}\nend do"
            lines.append(rng.choice([loop, f"if (tick()) then\n{inner}\nend if"]))
        else:
            text = step if choice < 0.6 else rng.choice(ACCESSES).replace("{step}", step)
            lines.append(text.format(x=x, y=y, i=rng.randint(2, 9), j=rng.randint(2, 9)))
    return "\n".join(lines)


def module(rng, name, below, invokes):
    text = f"module {name}_mod\n{USES}" + "".join(f"use {other}_mod\n" for other in below)
    text += "use smooth_mod, only: smooth\nimplicit none\ncontains\n"
    for n in range(SCENARIOS):
        callees = [f"{other}{n}" for other in below]
        # Only the top level names the module's field, so that no two dummies are the same.
        fields = ["a", "b", f"shared{n}"] if name == "top" else ["a", "b"]
        body = block(rng, fields, callees, invokes)
        text += (
            f"subroutine {name}{n}(a, b)\ntype(r2d_field), target :: a, b\n"
            f"real(go_wp), pointer :: p(:,:)\ninteger :: k, n0, n1\n{body}\nend subroutine\n"
        )
    return text + "end module\n"


def program(seed):
    rng, numbers = random.Random(seed), range(SCENARIOS)
    main = f"program main\n{USES}use grid_mod\nuse top_mod\ntype(grid_type), target :: grid\n"
    main += "".join(f"type(r2d_field), target :: a{n}, b{n}\n" for n in numbers)
    main += "call start_case()\ncall make_grid(grid, 11, 11)\n"
    for n in numbers:
        fields = [f"a{n}", f"b{n}", f"shared{n}"]
        for k, field in enumerate(fields):
            main += f"{field} = r2d_field(grid, GO_T_POINTS)\ncall fill({field}, {k})\n"
        main += f"do n = 1, 3\ncall top{n}(a{n}, b{n})\nend do\n"
        main += "".join(f"call report('{field}', {field})\n" for field in fields)
        main += f"print '(\"RESULT total{n}\", 3es25.16)', 99 + abs(total), total, total\n"
    state = f"""module state_mod
use kind_params_mod
use field_mod
type(r2d_field), target :: {", ".join(f"shared{n}" for n in numbers)}
real(go_wp) :: total = 0
contains
logical function tick()
integer, save :: count = 0
count = count + 1
tick = mod(count, 3) /= 0
end function
subroutine halve(values)
real(go_wp) :: values(:)
values = values / 2
end subroutine
end module
"""
    return {
        "main.f90": main + "end program\n",
        "state_mod.f90": state,
        "low_mod.f90": module(rng, "low", [], invokes=False),
        "step_mod.f90": module(rng, "step", ["low"], invokes=True),
        "middle_mod.f90": module(rng, "middle", ["low", "step"], invokes=False),
        "top_mod.f90": module(rng, "top", ["low", "step", "middle"], invokes=True),
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_random_host_code(tmp_path, seed):
    harness.write(tmp_path / "src", program(seed))
    main = tmp_path / "src" / "main.f90"
    expected = harness.build(tmp_path / "plain", main, search=SEARCH, backend="fortran").run()
    by_run = build_by_run(tmp_path / "run", main)
    for built in (by_run, build_by_generate(tmp_path / "generate", main)):
        for memory in harness.MEMORY_MODES:
            harness.assert_same_results(built.run(**memory).stdout, expected.stdout)
