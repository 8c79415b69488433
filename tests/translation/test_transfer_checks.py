"""`verify` notices a transfer that is missing, and names the field."""

import re

import harness
import pytest
from sketches import GROW, SMOOTH, kernel, program

from psyclone_opencl.toolchain.verification import verify_program

LIFT = kernel("lift", "w:x", "x(i,j) = x(i,j) + levels(2)", uses="use levels_mod, only: levels")
LEVELS = "module levels_mod\nreal(kind(1d0)) :: levels(3) = 1\nend module\n"
#: Host statements that stay on the host, and the name to be reported if a hook of each is lost.
STATEMENTS = {
    "write(*, *) a%data": "field a",
    "write(*, *) b%data(5,6)": "field b",
    "gain = c%data(7,3) / 100": "field c",
    "read(text, *) a%data(4,4)": "field a",
    "call random_number(b%data)": "field b",
    "c%data(3,2:9) = [(0.5 * k, k = 2, 9)]": "field c",
    "call random_number(grid%dx_t)": "grid array dx_t",
    "levels(2) = levels(2) + 1": "array levels",
}
INVOKE = "call invoke(grow(a, gain), smooth(b, a), widen(c), lift(c))"


@pytest.fixture(scope="module")
def hooked(tmp_path_factory):
    """A program that leaves out its nth hook when given n arguments, and each hook's statement."""
    folder = tmp_path_factory.mktemp("hooked")
    widen = kernel("widen", "w:x g:dx_t", "x(i,j) = x(i,j) + dx_t(i,j)")
    steps = (f"{INVOKE}\n{INVOKE}\n{text} ! {n}" for n, text in enumerate(STATEMENTS))
    head = "use levels_mod\ncharacter(3) :: text = '2.5'\ninteger :: k"
    body = "\n".join(["do step = 1, 2", *steps, INVOKE, "end do"])
    files = program([GROW, SMOOTH, widen, LIFT], body, size="9, 8", head=head)
    built = harness.build(folder, {**files, "levels_mod.f90": LEVELS}, verify=True)
    lines, hooks = built.generated("main_alg.f90").splitlines(), []
    for at, line in enumerate(lines):
        if re.match(r"\s*call ocl_host_(?!watch_table)", line):
            step = -1 if "wrote" in line else 1
            mark = next(m for x in lines[at::step] if (m := re.search(r" ! (\d)$", x)))
            hooks.append((line.strip(), list(STATEMENTS)[int(mark[1])]))
            lines[at] = f"if (command_argument_count() /= {len(hooks)}) {line.strip()}"
    generated = folder / "build" / "generated"
    (generated / "main_alg.f90").write_text("\n".join(lines))
    others = [folder / "src" / name for name in ("kernels_mod.f90", "levels_mod.f90")]
    sources = [*generated.glob("*.f90"), *others, harness.SUPPORT / "case_support_mod.f90"]
    return harness.link(folder / "edited", sources), hooks


def test_with_every_hook_nothing_is_reported(hooked):
    found = verify_program(hooked[0].executable, [], 1e-11)
    assert (found.status, found.stale_reads, found.missed_write) == (0, (), "")
    assert found.comparisons and not found.difference and not found.unchecked


def test_each_lost_hook_is_reported(hooked):
    built, hooks = hooked
    assert {statement for _, statement in hooks} == set(STATEMENTS)
    for number, (hook, statement) in enumerate(hooks, 1):
        found = verify_program(built.executable, ["x"] * number, 1e-11)
        name = STATEMENTS[statement]
        if "read_box(c, 3" in hook:
            # The statement overwrites all that this hook would have fetched.
            assert found.status == 0
        elif "_read" in hook and not statement.startswith("read"):
            assert found.stale_reads == (name,), hook
        else:
            assert f"the host changed {name}" in found.missed_write, hook


def test_the_command_tells_stale_reads_from_the_programs_own_nans(tmp_path):
    body = """do step = 1, 3
    call invoke(grow(a, gain), smooth(b, a))
    if (step == 1) print *, sqrt(-gain)
    if (step == 2) print *, a%data(1,1)
    if (step == 3 .and. command_argument_count() == 1) print *, maxval(b%data)
    if (step == 2 .and. command_argument_count() == 2) b%data(3,4) = 0
    end do"""
    harness.write(tmp_path, program([GROW, SMOOTH], body))
    words = ["verify", "main.f90", "-d", harness.SUPPORT, "--build-dir", "build", "--fflags=-O0"]
    right, read, written = (
        harness.command(*words, "--sync", "device", "--", *"x" * n, cwd=tmp_path, check=False)
        for n in range(3)
    )
    assert (right.returncode, read.returncode, written.returncode) == (0, 1, 1)
    assert "invalid operations of its own at 1 place" in right.stdout
    assert "A transfer is missing: the host read field b while" in read.stdout
    assert "A transfer is missing: the host changed field b at (3, 4)" in written.stdout
