"""Paths that only the host can take, and arrays that live in device memory, against Fortran."""

import re

import harness
from sketches import GROW, SMOOTH, kernel, profile, program

STATE = """module state_mod
use kind_params_mod
integer :: levels = 1
real(go_wp) :: least
logical :: clipped = .false., failed = .false.
contains
subroutine give_up(i, j, value)
integer, intent(in) :: i, j
real(go_wp), intent(in) :: value
print *, 'too large at', i, j, value
error stop 7
end subroutine
end module state_mod"""
USES = "use state_mod"


def both_ways(folder, kernels, body, size="13, 11"):
    files = program(kernels, body, "a b c", size, head=USES) | {"state_mod.f90": STATE}
    plain = harness.build(folder / "fortran", files, backend="fortran", fflags="-ffp-contract=off")
    checked = harness.checking_flags()
    return harness.build(folder, files, fp_mode="strict", fflags=checked), plain


def test_the_host_takes_over_where_fortran_would_stop_or_set_a_flag(tmp_path):
    kernels = [
        GROW,
        SMOOTH,
        kernel("upper", "w:x s:s", "x(i,j) = 2 * x(i,j)\n"
               "if (x(i,j) > s) call give_up(i, j, x(i,j))", uses=USES),
        kernel("lower", "w:x s:s", "if (x(i,j) < -s) then\nprint *, 'low', i, j\nstop 3\nend if\n"
               "x(i,j) = x(i,j) + 1"),
        kernel("clip", "w:x", "x(i,j) = x(i,j) + 0.5\nif (x(i,j) > 2) then\nclipped = .true.\n"
               "x(i,j) = x(i,j) - 2\nend if", uses=USES),
        kernel("latch", "w:x", "if (failed) return\nx(i,j) = x(i,j) + 1\n"
               "if (j > 5 .and. x(i,j) > 1.5) failed = .true.", uses=USES),
        kernel("sweep", "w:x m:tmask", "if (tmask(i,j) < 1) return\nif (x(i-1,j) > 99) stop 4\n"
               "x(i,j) = x(i-1,j) / 2 + x(i,j)"),
    ]  # fmt: skip
    body = """read(*, *) gain, least
do step = 1, 3
call invoke(grow(a, 0.9_go_wp), upper(a, gain), lower(b, least), grow(b, 1.1_go_wp))
call invoke(smooth(c, b), clip(c), latch(b), grow(c, 0.5_go_wp), sweep(c))
print *, 'step', step, clipped, failed
clipped = .false.
failed = step == 1
end do"""
    built, plain = both_ways(tmp_path, kernels, body)

    expected = plain.run(stdin="1000 1000").stdout
    assert "T T" in expected
    assert built.run_under_oclgrind(stdin="1000 1000").stdout == expected
    done = built.run(stdin="1000 1000", PSYCLONE_OPENCL_PROFILE="1")
    assert done.stdout == expected
    assert profile(done, "launch")[0][0] == "grow_code+upper_code+lower_code+grow_code"

    # In the second, both kernels would stop, and `lower` at an earlier point.
    for limits, status, name in [("9 99", 7, "upper"), ("3.9 0", 7, "upper"), ("99 1", 3, "lower")]:
        wanted = plain.run(stdin=limits, check=False)
        assert wanted.returncode == status
        for memory in harness.MEMORY_MODES:
            done = built.run(stdin=limits, check=False, **memory)
            assert (done.returncode, done.stdout) == (status, wanted.stdout)
            i, j = re.findall(r" (\d+)", wanted.stdout.splitlines()[-1])[:2]
            place = rf"_mod.f90:\d+: kernel {name}_code stops the program at point \({i}, {j}\)"
            assert re.search(place, done.stderr), done.stderr


def test_work_arrays_follow_their_size_and_split_the_launch(tmp_path):
    column = """real(go_wp) :: t(levels), u(0:2 * levels)
logical :: warm(levels)
integer :: k
do k = 1, levels
t(k) = x(i,j) + k * y(i-1,j)
end do
warm = t > 0
u = 1
u(1:levels) = t(levels:1:-1)
x(i,j) = sum(u) / size(u) + count(warm)"""
    body = """do step = 0, 3
levels = 50 * step**2
call invoke(grow(b, gain), column(a, b), grow(a, gain))
end do"""
    kernels = [GROW, kernel("column", "w:x r:y", column, uses=USES)]
    built, plain = both_ways(tmp_path, kernels, body, "9, 6")
    expected = plain.run().stdout
    assert "PSY_WORK(" in built.generated("*.cl").rpartition("#define PSY_WORK(")[2]
    assert built.run().stdout == expected
    assert built.run_under_oclgrind(PSYCLONE_OPENCL_WORK_MEMORY="1").stdout == expected
    done = built.run(check=False, PSYCLONE_OPENCL_WORK_MEMORY="lots")
    assert done.returncode == 1 and "should be a number of MiB" in done.stderr


def test_verify_goes_on_from_the_hosts_values_after_a_trap(tmp_path):
    clip = "x(i,j) = x(i,j) + 0.25\nif (x(i,j) > 2.4) then\nclipped = .true.\nx(i,j) = 0\nend if"
    kernels = [GROW, kernel("clip", "w:x", clip, uses=USES)]
    body = "do step = 1, 3\ncall invoke(clip(a), grow(a, 1.0_go_wp))\nprint *, clipped\nend do"
    files = program(kernels, body, "a", "13, 11", head=USES) | {"state_mod.f90": STATE}
    harness.write(tmp_path, files)
    flags = ["-d", harness.SUPPORT, "--build-dir", "build", "--fflags=-O0", "--bitwise"]
    done = harness.command("verify", "main.f90", *flags, cwd=tmp_path)
    assert "matches Fortran bit for bit" in done.stdout
    assert re.findall(r"^ ([TF])$", done.stderr, re.M) == ["F", "T", "T"]
