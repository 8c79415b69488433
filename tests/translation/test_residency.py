"""Fields keep their values however they are copied, moved, probed and outlived."""

import re

import harness
import pytest
from sketches import GROW, SMOOTH, fortran_output, kernel, profile, program

PROFILE = {"PSYCLONE_OPENCL_PROFILE": "1", **harness.SEPARATE}
MIX = kernel("mix", "p:y w:x", "x(i,j) = 0.5_go_wp * x(i,j)\nx(i,j) = x(i,j) + 0.25_go_wp * y(i,j)")
#: Each is a time step on the fields f(p) and f(q), which differ, and the point (i, j).
STEPS = {
    "smooth": "call invoke(smooth(f(p), f(q)))",
    "grow": "call invoke(grow(f(p), gain))",
    "alias": "call blend(f(p), f(p))",
    "assign": "call invoke(grow(f(q), gain))\nf(p) = f(q)",
    "assign_data": "call invoke(grow(f(q), gain))\nf(p)%data = f(q)%data",
    "swap": "call invoke(smooth(f(p), f(q)))\nspare = f(p)\nf(p) = f(q)\nf(q) = spare",
    "shift": "call invoke(grow(f(1), gain))\nf(2:4) = f(1:3)",
    "move": """call invoke(smooth(f(p), f(q)))
        call move_alloc(f(p)%data, carried)
        call move_alloc(f(q)%data, f(p)%data)
        call move_alloc(carried, f(q)%data)""",
    "list": "list = f(1:p)\ncall invoke(grow(list(1), gain))\nf(q) = list(1)",
    "gauges": """call invoke(grow(f(1), gain))
        do k = 1, 20
        total = total + f(1)%data(gi(k), gj(k))
        end do
        do k = 1, 3
        f(1)%data(gj(k), gi(k)) = f(1)%data(gj(k), gi(k)) + 0.125
        end do""",
    "poke": "f(p)%data(i,j) = 0.5 * f(q)%data(j,i)",
    "row": "read(text, *) f(p)%data(2:4,j)",
    "column": "write(line, *) f(p)%data(i,2:9)\nread(line, *) gauge\ntotal = total + sum(gauge)",
    "crowd": """do k = 1, 400
        f(p)%data(gi(k), gj(k)) = 0.5 * f(p)%data(gi(k), gj(k)) + 0.25 * f(q)%data(gj(k), gi(k))
        end do""",
    "whole": "f(p)%data = transpose(f(p)%data)",
    "overwrite": "f(p)%data = reshape([(0.001 * k, k = 1, size(f(p)%data))], shape(f(p)%data))",
    "region": """do k = 0, mod(i, 6)
        choice = 9 - mod(j, 2) * k
        call copy_field(f(p), region(2 + k, 2 + k, 2, 8), region(choice, choice, 3, 9))
        end do""",
    "wrap": """do k = 1, 4
        call copy_field(f(k), region(2, 2, 2, 9), region(10, 10, 2, 9))
        call copy_field(f(k), region(9, 9, 2, 9), region(1, 1, 2, 9))
        call copy_field(f(k), region(1, 10, 2, 2), region(1, 10, 10, 10))
        call copy_field(f(k), region(1, 10, 9, 9), region(1, 10, 1, 1))
        end do
        call invoke(smooth(f(1), f(2)), smooth(f(3), f(4)))""",
    "copy": "call invoke(grow(f(q), gain))\ncall copy_field(f(q), f(p))",
    "library": "call fill(f(p), i)\ntotal = total + field_checksum(f(q))",
    "clone": "call try(f(p), best, i > j)",
    "results": """do k = 1, 4
        f(k) = grown(grid, k)
        end do""",
    "local": "call through_local(f(p))\nallocate(history(step)%values(grid%nx, grid%ny))",
}
HEAD = """type(r2d_field), target :: f(4), spare
type(r2d_field), allocatable :: list(:), best
type :: snapshot
real(go_wp), allocatable :: values(:,:)
end type
type(snapshot) :: history(1000)
real(go_wp), allocatable :: carried(:,:)
real(go_wp) :: total = 0, gauge(8)
character(300) :: line, text = '1 2 3'
integer :: given(4), p, q, i, j, k, choice, gi(400), gj(400)"""
PROCEDURES = """subroutine blend(x, y)
type(r2d_field) :: x, y
call invoke(mix(x, y))
end subroutine
subroutine try(field, best, accept)
type(r2d_field) :: field
type(r2d_field), allocatable :: best, work
logical :: accept
allocate(work, source=best)
call invoke(grow(work, 0.5_go_wp), mix(work, field))
if (.not. accept) return
deallocate(best)
allocate(best, source=work)
end subroutine
function grown(grid, seed) result(field)
type(grid_type), target :: grid
integer :: seed
type(r2d_field) :: field
field = r2d_field(grid, GO_T_POINTS)
call fill(field, seed)
call invoke(grow(field, 0.5_go_wp))
end function
subroutine through_local(field)
type(r2d_field) :: field, work
work = r2d_field(field%grid, GO_T_POINTS)
call invoke(smooth(work, field), mix(work, field))
end subroutine
function region(i1, i2, j1, j2)
use region_mod
integer :: i1, i2, j1, j2
type(region_type) :: region
region = region_type(i2 - i1 + 1, j2 - j1 + 1, i1, i2, j1, j2)
end function
integer function draw(seed, count)
integer :: seed, count
seed = mod(75 * seed + 74, 65537)
draw = 1 + mod(seed / 7, count)
end function"""
CASES = "\n".join(f"case ({n})\n{text}" for n, text in enumerate(STEPS.values(), 1))
BODY = f"""do k = 1, 4
call get_command_argument(k, line)
read(line, *) given(k)
end do
call make_grid(grid, given(4), given(4), GO_OFFSET_SW)
do k = 1, 4
f(k) = r2d_field(grid, GO_T_POINTS)
call fill(f(k), k)
end do
allocate(best, source=f(1))
gi = [(draw(given(1), given(4)), k = 1, 400)]
gj = [(draw(given(1), given(4)), k = 1, 400)]
do step = 1, given(2)
p = draw(given(1), 4)
q = 1 + mod(p + draw(given(1), 3) - 1, 4)
i = draw(given(1), given(4))
j = draw(given(1), given(4))
choice = given(3)
if (choice == 0) choice = draw(given(1), {len(STEPS)})
select case (choice)
{CASES}
end select
if (given(3) == 0 .and. mod(step, 13) == 0) call report('q', f(q))
end do
do k = 1, 4
call report('f', f(k))
end do
call report('best', best)
print '(a, 3es25.16)', 'RESULT total', abs(total) + 1, total, total"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Takes a seed, a number of steps, the kind of step or 0 for random ones, and a size."""
    folder = tmp_path_factory.mktemp("steps")
    files = program([GROW, SMOOTH, MIX], BODY, "a", head=HEAD, procedures=PROCEDURES)
    files["main.f90"] = files["main.f90"].replace("call report('a', a)", "")
    built = harness.build(folder, files, fflags=harness.checking_flags())
    return built, harness.build(folder / "fortran", files, backend="fortran")


def run_right(model, *arguments, **environment):
    done = model[0].run(*arguments, **environment)
    harness.assert_same_results(done.stdout, model[1].run(*arguments).stdout)
    return done


def bytes_a_step(model, kind, *counters, size=64):
    """After the first steps, in which every field reaches the device."""

    def moved(steps):
        done = run_right(model, 1, steps, 1 + list(STEPS).index(kind), size, **PROFILE)
        return sum(int(profile(done, counter)[0][3]) for counter in counters)

    return (moved(40) - moved(30)) / 10


@pytest.mark.parametrize("memory", harness.MEMORY_MODES)
def test_random_steps(model, memory):
    for seed in range(1, 7):
        run_right(model, seed, 600, 0, 24, **memory)


def test_random_steps_under_oclgrind(model):
    done = model[0].run_under_oclgrind(7, 150, 0, 12, partial_writes=True)
    harness.assert_same_results(done.stdout, model[1].run(7, 150, 0, 12).stdout)


def test_fields_that_are_large_enough_for_several_threads(model):
    run_right(model, 8, 3, 1 + list(STEPS).index("whole"), 1300, **harness.SEPARATE)
    run_right(model, 8, 3, 1 + list(STEPS).index("swap"), 1300, **harness.SEPARATE)


@pytest.mark.parametrize("kind", ["assign", "assign_data", "swap", "shift", "move", "copy"])
def test_copies_and_moves_stay_on_the_device(model, kind):
    assert bytes_a_step(model, kind, "to-device", "from-device") == 0
    assert bytes_a_step(model, kind, "on-device") <= 8 * 67 * 67


def test_points_go_in_one_gather_and_one_scatter(model):
    runs = [run_right(model, 1, n, 1 + list(STEPS).index("gauges"), 64, **PROFILE) for n in (5, 6)]
    for counter, points in ("from-device", 23), ("to-device", 3):
        (before,), (after,) = (profile(done, counter) for done in runs)
        assert (int(after[1]) - int(before[1]), int(after[3]) - int(before[3])) == (1, 8 * points)


def test_the_wraps_of_four_fields_share_one_launch(model):
    runs = [run_right(model, 1, n, 1 + list(STEPS).index("wrap"), 64, **PROFILE) for n in (5, 6)]
    before, after = (int(profile(done, "on-device")[0][1]) for done in runs)
    assert after - before == 1


def test_data_that_does_not_count_from_one(tmp_path):
    body = """allocate(work(-3:size(b%data, 1) - 4, 0:size(b%data, 2) - 1), source=1.0_go_wp)
    call move_alloc(work, b%data)
    do step = 1, 3
    call invoke(smooth(b, a), grow(b, gain))
    b%data(-1,2) = b%data(0,1) + b%data(3,3)
    write(line, *) b%data(:2,4)
    read(line, *) b%data(1,:5)
    call copy_field(b, region_type(1, 3, 0, 0, 1, 3), region_type(1, 3, 2, 2, 2, 4))
    c = b
    call invoke(smooth(a, c))
    c%data(-2,1) = lbound(c%data, 1)
    end do"""
    head = "use region_mod\nreal(go_wp), allocatable :: work(:,:)\ncharacter(300) :: line"
    files = program([GROW, SMOOTH], body, head=head)
    built, expected = harness.build(tmp_path, files), fortran_output(tmp_path, files)
    for memory in harness.MEMORY_MODES:
        harness.assert_same_results(built.run(**memory).stdout, expected)


def test_unannounced_deaths_give_device_memory_back_and_lose_no_values(tmp_path):
    """PoCL's context has a reference for each buffer. The local fields in fact live on."""
    procedures = """subroutine local(field, kept)
    type(r2d_field) :: field, kept, work
    work = r2d_field(field%grid, GO_T_POINTS)
    call invoke(smooth(work, field), grow(field, 0.9_go_wp))
    kept = r2d_field(field%grid, GO_T_POINTS)
    call move_alloc(work%data, kept%data)
    end subroutine"""
    body = """do step = 1, size(kept)
    call local(a, kept(step))
    if (step == 6 .or. step == size(kept)) print *, 'REFERENCES', references()
    end do
    step = kept(1)%set_data(a%data)
    call invoke(grow(kept(2), gain))
    do step = 1, size(kept)
    call report('kept', kept(step))
    end do"""
    counter = """module counter_mod
    use clfortran
    use fortcl
    contains
    integer function references()
    integer(c_int32_t), target :: count
    integer(c_size_t) :: bytes
    references = clGetContextInfo(cl_context, CL_CONTEXT_REFERENCE_COUNT, &
    4_c_size_t, c_loc(count), bytes)
    if (references == 0) references = count
    end function
    end module"""
    head = "use counter_mod\ntype(r2d_field) :: kept(20)"
    files = program([GROW, SMOOTH], body, "a", head=head, procedures=procedures)
    files["counter_mod.f90"] = counter
    built = harness.build(tmp_path, files)
    # Move the field as a compiler moves a function's result: with its key, and with no call.
    text = re.sub(r"call ocl_host_(release|hand_over)\(work\)", "", built.generated("main_alg.f90"))
    moved = "kept%device_ptr = work%device_ptr\nkept%field_type = work%field_type"
    text, count = re.subn(r"call ocl_host_take_over\(kept\)", moved, text)
    assert count == 1
    generated = tmp_path / "build" / "generated"
    (generated / "main_alg.f90").write_text(text)
    others = [tmp_path / "src" / name for name in ("kernels_mod.f90", "counter_mod.f90")]
    sources = [*generated.glob("*.f90"), *others, harness.SUPPORT / "case_support_mod.f90"]
    edited = harness.link(tmp_path / "edited", sources)
    done = edited.run(PSYCLONE_OPENCL_DEVICE="cpu", **harness.SEPARATE)
    harness.assert_same_results(done.stdout, fortran_output(tmp_path, files))
    early, late = map(int, re.findall(r"REFERENCES\s+(\d+)", done.stdout))
    assert early == late > 3
