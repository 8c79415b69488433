"""Random time loops over ordinary arrays give Fortran's answer. `--sequences` runs more of them.

Each array is read or written in every step, and now and then by host code too.
"""

import random

from scenarios import ROUTES, Batch, Scenario

FOR_EACH_SEQUENCE, IN_ONE_PROGRAM = 3, 24
FIELDS = ("a%data", "b%data")
ALLOCATED = ("of_module", "saved", "local", "box%values")
ARRAYS = (*ALLOCATED, "automatic")
HOST = """REAL, allocatable :: of_module(:,:)
type holder
REAL, allocatable :: values(:,:)
end type
contains
subroutine add(f, values)
FIELD :: f
REAL :: values(:,:)
f%data = f%data / 2 + values / 4
end subroutine
subroutine bump(values)
REAL :: values(:,:)
values(3,4) = values(4,3) + 1
end subroutine
subroutine bump_own()
of_module(5,5) = of_module(2,2) - 1
end subroutine
subroutine sharpen(f, whole)
FIELD :: f
logical :: whole
REAL :: copy(size(f%data, 1), size(f%data, 2))
copy = f%data
if (whole) total = total + copy(4,4)
f%data(2:,:) = (f%data(2:,:) + copy(:size(copy, 1) - 1,:)) / 2
end subroutine
"""
DECLARATIONS = """REAL, allocatable, save :: saved(:,:)
REAL, allocatable :: local(:,:)
REAL :: automatic(rows, rows)
type(holder) :: box, spare
integer :: step, i, j"""


def every_step(pick):
    x, y, f = pick(ARRAYS), pick(ARRAYS), pick(FIELDS)
    return pick(
        [
            *(f"{x} = {f}", f"{x} = {x} / 2 + {f}", f"{x}(2:,:) = {f}(:rows-1,:) - {y}(2:,:) / 2"),
            *(f"{f} = {f} / 2 + {x} / 4", f"where ({x} > 0.1) {f} = {f} / 2", f"{x} = {y} / 2"),
            *(f"total = total + maxval({x} * {f})", f"total = total + minval({x})"),
            f"do j = 2, 9\ndo i = 2, 9\n{x}(i,j) = {f}(i+1,j) - {y}(i,j) / 2\nend do\nend do",
            *(f"call add({f[0]}, {x})", f"call sharpen({f[0]}, step == 4)"),
        ]
    )


def now_and_then(pick):
    x, y, z = pick(ARRAYS), pick(ARRAYS), pick(ALLOCATED)
    action = pick(
        [
            *(f"{x}(3,3) = step", f"total = total + {x}(3,3)", f"{x} = 0.5", f"call bump({x})"),
            *("call bump_own()", f"{x} = transpose({y})", "box = spare", f"{x}(:,2) = {y}(2,:)"),
            f"deallocate({z})\nallocate({z}, source=spare%values)",
            f"call move_alloc({z}, spare%values)\n{z} = spare%values + 1",
            f"associate (other => {x})\nother(4,4) = -step\nend associate",
            f"do i = 1, 3\n{x}(i,5) = {x}(i+1,5)\nend do",
        ]
    )
    return f"if (step == {pick(range(2, 8))}) then\n{action}\nend if"


def scenario(seed):
    source = random.Random(seed)
    statements = [every_step(source.choice) for _ in range(4)]
    statements += [now_and_then(source.choice) for _ in range(4)]
    source.shuffle(statements)
    lines = [
        "allocate(local(rows, rows))",
        *(f"{x} = {number} * a%data" for number, x in enumerate((*ARRAYS, "spare%values"))),
        *("do step = 1, 8", "STEP(a, b)", *statements, "STEP(b, a)", "end do"),
        *(f"total = total + sum({x} * cshift({x}, 1))" for x in ARRAYS),
    ]
    body = "\n".join(lines)
    head = "subroutine model(a, b, rows)\nFIELD :: a, b\ninteger :: rows"
    device = f"contains\n{head}\n{DECLARATIONS}\n{body}\nend subroutine\n"
    return Scenario("call model(a, b, grid%nx)\ncall model(b, a, grid%nx)", HOST, device)


def test_random_arrays(tmp_path, pytestconfig):
    seeds = range(FOR_EACH_SEQUENCE * pytestconfig.getoption("sequences"))
    for number, start in enumerate(seeds[::IN_ONE_PROGRAM]):
        chosen = {f"p{seed}": scenario(seed) for seed in seeds[start : start + IN_ONE_PROGRAM]}
        batch = Batch(tmp_path / str(start), chosen, fflags="-O2")
        batch.check_all(list(ROUTES)[number % len(ROUTES)])
