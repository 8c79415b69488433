"""A row that the time loop sets is set on the device, and costs no transfer."""

import harness
import pytest
from sketches import GROW, SMOOTH, fortran_output, profile, program

TIDE = "do i = 2, 30\na%data(i,2) = gain * cos(0.1_go_wp * step * i)\nend do"
GAUGES = "gain = 0.7 + 1e-3 * (a%data(5,9) + a%data(20,{row}))"
HEAD = "integer :: i, k\ntype(r2d_field), target :: h(40)"
LAYERS = "do k = 1, 40\nh(k) = r2d_field(grid, GO_T_POINTS)\nend do"
FORCE = """subroutine force(field, level)
type(r2d_field), intent(inout) :: field
real(go_wp), intent(in) :: level
field%data(3,:) = field%data(3,:) + level
end subroutine force"""
STEPS = 50


def fetches(tmp_path, step, before="", after=""):
    """How often the device is read, in a program that gives Fortran's answer."""
    body = f"{before}\ndo step = 1, {STEPS}\n{step}\nend do\n{after}"
    files = program([GROW], body, fields="a", head=HEAD, procedures=FORCE)
    built, expected = harness.build(tmp_path, files), fortran_output(tmp_path, files)
    for memory in harness.MEMORY_MODES[::-1]:
        done = built.run(PSYCLONE_OPENCL_PROFILE="1", **memory)
        harness.assert_same_results(done.stdout, expected)
    [words] = profile(done, "from-device")
    return int(words[1])


def test_a_row_alone_never_comes_to_the_host(tmp_path, sweeping):
    assert fetches(tmp_path, f"{TIDE}\ncall invoke(grow(a, gain))") == 1


@pytest.mark.parametrize(("row", "waits"), [(3, 1), (2, 2)])
def test_points_are_fetched_again_only_if_the_row_holds_one(tmp_path, sweeping, row, waits):
    read = GAUGES.format(row=row)
    count = fetches(tmp_path, f"{TIDE}\n{read}\ncall invoke(grow(a, gain))\n{read}")
    assert count == pytest.approx(waits * STEPS, abs=4)


def test_a_row_of_each_of_many_layers_stays_on_the_device(tmp_path):
    step = """do k = 1, 40
    call invoke(grow(h(k), gain))
    end do
    do k = 1, 40
    call force(h(k), gain)
    end do"""
    assert fetches(tmp_path, step, LAYERS, "call report('h', h(40))") == 1


def test_a_row_that_moves_does_not_keep_the_rest_from_fusing(tmp_path, sweeping):
    body = """do step = 1, 20
    a%data(:,step) = gain
    call invoke(smooth(b, a))
    call invoke(grow(b, gain))
    end do"""
    files = program([GROW, SMOOTH], body, fields="a b")
    built = harness.build(tmp_path, files)
    done = built.run(PSYCLONE_OPENCL_PROFILE="1", **harness.SEPARATE)
    harness.assert_same_results(done.stdout, fortran_output(tmp_path, files))
    assert "smooth_code+grow_code" in [words[0] for words in profile(done, "launch")]


def test_rows_that_only_some_ranks_set_reach_their_neighbours(tmp_path, sweeping):
    body = """do step = 1, 8
    if (get_rank() == 1 + mod(step, 2)) a%data(a%internal%xstop,:) = step
    do i = b%internal%xstart, b%internal%xstop
    if (get_rank() == 2) b%data(i,b%internal%ystart) = gain * i
    end do
    call invoke(smooth(c, a))
    call invoke(smooth(a, b), grow(c, gain))
    end do"""
    files = program([GROW, SMOOTH], body, head="integer :: i")
    files["main.f90"] = files["main.f90"].replace("use grid_mod", "use grid_mod\nuse parallel_mod")
    outputs = [
        harness.build(tmp_path / name, files, mpi=True, specialise=False, **choices)
        .run(ranks=4, **harness.SEPARATE)
        .stdout
        for name, choices in {"device": {}, "fortran": {"backend": "fortran"}}.items()
    ]
    harness.assert_same_results(*outputs)
