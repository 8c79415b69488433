"""A row that the time loop sets is set on the device, and costs no transfer."""

import harness
import pytest
from sketches import GROW, fortran_output, profile, program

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
