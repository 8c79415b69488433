"""Halo exchange on several ranks."""

import harness
import pytest
from sketches import GROW, SMOOTH, fortran_output, generated, kernel, profile, program

from psyclone_opencl.errors import Refusal

SHY = kernel("shy", "w:x p:y", "x(i,j) = y(i+1,j-1)")


def test_many_ranks_give_the_answer_of_one(tmp_path):
    """With understated metadata, a write on one rank only, and the program's own exchange."""
    body = """do step = 1, 4
    call invoke(smooth(b, a), shy(c, b), grow(b, gain))
    if (step == 2 .and. grid%subdomain%global%xstart == 1 .and. grid%subdomain%global%ystart == 1) &
      a%data(2:13,2) = 3
    call c%halo_exchange(1)
    call invoke(look(d, c))
    end do"""
    look = kernel("look", "w:x r:y", "x(i,j) = 0.5_go_wp * x(i,j) + y(i-1,j-1) - y(i+1,j+1)")
    files = program([SMOOTH, SHY, GROW, look], body, "a b c d", "36, 24")
    built, expected = harness.build(tmp_path, files, mpi=True), fortran_output(tmp_path, files)
    for memory in harness.MEMORY_MODES:
        done = built.run(ranks=6, PSYCLONE_OPENCL_PROFILE="1", **memory)
        harness.assert_same_results(done.stdout, expected)
        # a at first and after its change; b and c in every step.
        assert [words[1] for words in profile(done, "exchange")] == [str(2 + 2 * 4)] * 6


def test_the_programs_own_exchange_reaches_the_corners(tmp_path):
    body = """do step = 1, 3
    call a%halo_exchange(1)
    call invoke(smooth(b, a), smooth_back(a, b))
    end do"""
    back = kernel("smooth_back", "w:x p:y", "x(i,j) = y(i,j)")
    files = program([SMOOTH, back], body, "a b", "36, 24")
    serial = generated(tmp_path / "g", files)
    harness.write(tmp_path / "g", serial.files)
    paths = [tmp_path / "g" / name for name in [*serial.files, "kernels_mod.f90"] if ".f90" in name]
    built = harness.link(tmp_path, [*paths, *harness.SUPPORT.glob("*.f90")], mpi=True)
    done = built.run(ranks=9, **harness.SEPARATE)
    harness.assert_same_results(done.stdout, fortran_output(tmp_path, files))


def test_two_grids_and_random_numbers_do_not_depend_on_the_ranks(tmp_path):
    noise = kernel("noise", "w:x", "real(go_wp) :: r\ncall random_number(r)\nx(i,j) = x(i,j) + r")
    body = """call make_grid(other, 11, 30, GO_OFFSET_SW)
    c = r2d_field(other, GO_T_POINTS)
    d = r2d_field(other, GO_T_POINTS)
    do step = 1, 3
    call invoke(noise(a), noise(a), smooth(b, a))
    call invoke(noise(c), smooth(d, c))
    end do"""
    files = program([SMOOTH, noise], body, "a b c d", head="type(grid_type), target :: other")
    expected = harness.build(tmp_path / "one", files, **harness.PASSES_OFF).run().stdout
    done = harness.build(tmp_path, files, mpi=True).run(ranks=4, **harness.SEPARATE)
    harness.assert_same_results(done.stdout, expected)


def test_a_stencil_deeper_than_the_halo_is_refused(tmp_path):
    deep = kernel("deep", "w:x r:y", "if (i > 2) x(i,j) = y(i-2,j)")
    with pytest.raises(Refusal, match=r"kernels_mod.f90:\d+: error: .* 2 points deep"):
        generated(tmp_path, program([deep], "call invoke(deep(a, b))"), distributed=True)


def test_failures_end_every_rank(tmp_path):
    gauge = kernel("gauge", "w:x p:y", "x(i,j) = y(5,7)")
    body = """if (command_argument_count() > 0) call invoke(gauge(a, b))
    if (grid%subdomain%global%xstart > 1) call free_field(b)
    call invoke(smooth(a, b))"""
    built = harness.build(tmp_path, program([gauge, SMOOTH], body, "a b"), mpi=True)
    assert "RESULT" in built.run("gauge", ranks=1).stdout
    for arguments, message in ((["gauge"], "beyond the halo; run on one"), ([], "has no data")):
        done = built.run(*arguments, ranks=2, check=False)
        assert done.returncode != 0
        assert message in done.stderr
