"""Halo exchange on several ranks."""

import re

import harness
import pytest
from sketches import GROW, SMOOTH, fortran_output, generated, kernel, profile, program

from psyclone_opencl import explain
from psyclone_opencl.toolchain.build import launch

SHY = kernel("shy", "w:x p:y", "x(i,j) = y(i+1,j-1)")

#: The real dl_esm_inf refuses a periodic grid under MPI.
BUNDLED_MPI = {"mpi": True, "dl_esm_inf": None}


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
        # a at first, and b and c in every step. Only the rank that changed a, and its three
        # neighbours, exchange it again.
        counts = sorted(int(words[1]) for words in profile(done, "exchange"))
        assert counts == [1 + 2 * 4] * 2 + [2 + 2 * 4] * 4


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


COUNTING = """module counts_mod
integer :: messages = 0, collectives = 0
end module counts_mod
subroutine mpi_isend(values, length, datatype, peer, tag, communicator, request, status)
use counts_mod
real(kind(0d0)) :: values(*)
integer :: length, datatype, peer, tag, communicator, request, status
messages = messages + 1
call pmpi_isend(values, length, datatype, peer, tag, communicator, request, status)
end subroutine mpi_isend
subroutine mpi_allreduce(part, total, length, datatype, operation, communicator, status)
use counts_mod
real(kind(0d0)) :: part(*), total(*)
integer :: length, datatype, operation, communicator, status
collectives = collectives + 1
call pmpi_allreduce(part, total, length, datatype, operation, communicator, status)
end subroutine mpi_allreduce
"""


def test_a_step_sends_one_message_to_each_neighbour_and_no_collective(tmp_path):
    """MPI's profiling interface counts. The sums that report the results show that it does."""
    mix = kernel("mix", "w:x r:y r:z r:t", "x(i,j) = y(i-1,j-1) + z(i+1,j) - t(i,j+1)")
    body = """do step = 1, 5
    call invoke(mix(d, a, b, c), grow(a, gain), grow(b, gain))
    end do
    print *, 'COUNTS', messages, collectives
    call report('d', d)
    print *, 'AFTER', collectives"""
    files = program([mix, GROW], body, "a b c d", head="use counts_mod")
    files["counts_mod.f90"] = COUNTING
    built = harness.build(tmp_path, files, mpi=True, specialise=False)
    done = built.run(ranks=4, **harness.SEPARATE)
    assert re.findall(r"COUNTS +(\d+) +(\d+)", done.stdout) == [(str(5 * 3), "0")] * 4
    assert re.findall(r"AFTER +(\d+)", done.stdout) == ["3"] * 4


def test_ranks_may_group_their_exchanges_differently(tmp_path):
    """The third call could join the first, but its exchange must stay after the second's."""
    body = """do step = 1, 4
    if (mod(get_rank() + step, 3) == 0) then
      call invoke(smooth(b, a), smooth(c, b), smooth(e, d), grow(a, gain))
    else if (mod(get_rank() + step, 3) == 1) then
      call invoke(smooth(b, a))
      call invoke(smooth(c, b))
      if (gain > 0) d%data = d%data + 0
      call invoke(smooth(e, d), grow(a, gain))
    else
      call invoke(smooth(b, a), smooth(c, b))
      call invoke(smooth(e, d), grow(a, gain))
    end if
    end do"""
    files = program([SMOOTH, GROW], body, "a b c d e", head="use parallel_mod, only: get_rank")
    built = harness.build(tmp_path, files, mpi=True, specialise=False)
    expected = fortran_output(tmp_path, files)
    harness.assert_same_results(built.run(ranks=3, **harness.SEPARATE).stdout, expected)


MEETING = """do step = 1, 4
    if (mod(get_rank() + step, 2) == 0) then
      call invoke(smooth(b, a))
    else
      call a%halo_exchange(1)
      call invoke(same(b, a))
    end if
    call invoke(same(a, b))
    end do"""


def test_one_ranks_own_exchange_meets_anothers_invoke(tmp_path):
    same = kernel("same", "w:x p:y", "x(i,j) = y(i,j)")
    files = program([SMOOTH, same], MEETING, "a b", head="use parallel_mod, only: get_rank")
    plain = harness.build(tmp_path / "plain", files, mpi=True, backend="fortran")
    built = harness.build(tmp_path, files, mpi=True, specialise=False)
    for memory in harness.MEMORY_MODES:
        harness.assert_same_results(built.run(ranks=2, **memory).stdout, plain.run(ranks=2).stdout)


def chain_program(step="", size="22, 14"):
    """Three stencils in a row. Its argument is the halo's width."""
    steps = f"""call get_command_argument(1, word)
    read(word, *) width
    grid = grid_type(GO_ARAKAWA_C, [GO_BC_PERIODIC, GO_BC_PERIODIC, GO_BC_NONE], GO_OFFSET_SW)
    call grid%decompose({size}, halo_width=width)
    call grid_init(grid, gain, gain)
    a = r2d_field(grid, GO_T_POINTS)
    b = r2d_field(grid, GO_T_POINTS)
    c = r2d_field(grid, GO_T_POINTS)
    call fill(a, 1)
    do step = 1, 30
    call invoke(smooth(b, a))
    {step}
    call invoke(smooth(c, b))
    call invoke(smooth(a, c))
    end do"""
    head = "use parallel_mod, only: get_rank\ncharacter(9) :: word\ninteger :: width"
    return program([SMOOTH, GROW], steps, head=head)


def test_a_deep_halo_is_exchanged_once_for_a_whole_sweep(tmp_path, sweeping):
    built = harness.build(tmp_path, chain_program(), **BUNDLED_MPI, fp_mode="strict")
    shallow, deep = (
        built.run(width, ranks=2, PSYCLONE_OPENCL_PROFILE="1", **harness.SEPARATE)
        for width in (1, 3)
    )
    harness.assert_same_results(deep.stdout, shallow.stdout, 1e-14)
    assert [int(words[1]) for words in profile(shallow, "exchange")] == [90, 90]
    assert all(int(words[1]) < 40 for words in profile(deep, "exchange"))
    assert re.search(r"launch smooth_code\+smooth_code\S* count 2\d", deep.stderr)


@pytest.mark.parametrize("overlap", [True, False])
def test_a_sweeps_core_runs_while_its_strips_travel(tmp_path, sweeping, overlap):
    built = harness.build(
        tmp_path, chain_program(), **BUNDLED_MPI, fp_mode="strict", overlap=overlap
    )
    alone = {"ranks": 1, "DL_ESM_SELF_EXCHANGE": "1", **harness.SEPARATE}
    (events := tmp_path / "events").mkdir()
    built.run(3, PSYCLONE_OPENCL_PROFILE="1", PSYCLONE_OPENCL_EVENTS=str(events), **alone)
    (lines,) = (path.read_text().splitlines() for path in events.iterdir())
    names = (x.split()[-1] if x.startswith("launch") else x.split()[0] for x in lines)
    order = " ".join(name.replace("_code", "") for name in names)
    hidden = re.findall(r"rim\+(smooth\S*) from-device \1 exchange", order)
    assert len(hidden) > 20 if overlap else hidden == [], order
    shallow = built.run(1, **alone).stdout
    assert built.run_under_oclgrind(3, partial_writes=True, **alone).stdout == shallow


def test_long_strips_which_cross_the_bus_in_several_transfers_all_arrive(tmp_path):
    built = harness.build(tmp_path, chain_program(size="1500, 6"), **BUNDLED_MPI, fp_mode="strict")
    alone = {"ranks": 1, "DL_ESM_SELF_EXCHANGE": "1"}
    through_parcels = built.run(3, **alone, **harness.SEPARATE)
    harness.assert_same_results(through_parcels.stdout, built.run(3, **alone).stdout, 1e-14)


def test_a_halo_that_the_neighbour_computes_otherwise_is_sent_after_all(tmp_path):
    files = chain_program("gain = 0.5 + 0.1 * get_rank()\ncall invoke(grow(b, gain))")
    plain = harness.build(tmp_path / "plain", files, **BUNDLED_MPI, backend="fortran")
    built = harness.build(tmp_path, files, **BUNDLED_MPI, specialise=False)
    done = built.run(3, ranks=4, **harness.SEPARATE)
    harness.assert_same_results(done.stdout, plain.run(3, ranks=4).stdout)


def test_explain_names_the_halo_width_that_avoids_each_split(tmp_path):
    harness.write(tmp_path, chain_program())
    plan = explain(tmp_path / "main.f90", search=harness.SUPPORT, distributed=True)
    steps = (step for invoke in plan.data["invokes"] for step in invoke["steps"])
    assert [x["avoided_by_halo_width"] for x in steps if x["kind"] == "exchange"] == [None, 2, 3]


def deep_program():
    """Its arguments are the halo's width and the domain's."""
    body = "x(i,j) = 0.3_go_wp * (y(i-3,j-2) + y(i+2,j+3) + y(i+3,j-3)) + 0.1_go_wp * y(i,j)"
    metadata, code = kernel("deep", "w:x r:y", body)
    steps = """call get_command_argument(1, word)
    read(word, *) width
    call get_command_argument(2, word)
    read(word, *) columns
    grid = grid_type(GO_ARAKAWA_C, [GO_BC_EXTERNAL, GO_BC_EXTERNAL, GO_BC_NONE], GO_OFFSET_SW)
    call grid%decompose(columns, 7, halo_width=width)
    allocate(sea(grid%subdomain%global%nx, grid%subdomain%global%ny), source=1)
    call grid_init(grid, gain, gain, sea)
    a = r2d_field(grid, GO_T_POINTS)
    b = r2d_field(grid, GO_T_POINTS)
    call fill(a, 1)
    call fill(b, 2)
    do step = 1, 3
    call invoke(deep(b, a), deep(a, b))
    end do"""
    deep = metadata.replace("111,111,111", "333,313,333"), code
    head = "character(9) :: word\ninteger :: width, columns\ninteger, allocatable :: sea(:,:)"
    return program([deep], steps, "a b", head=head)


@pytest.mark.parametrize("backend", ["opencl", "fortran"])
def test_deep_halos_are_exchanged_and_shallow_ones_stop_the_program(tmp_path, backend):
    built = harness.build(tmp_path, deep_program(), mpi=True, backend=backend, specialise=False)
    too_shallow = built.run(2, 29, ranks=2, check=False)
    assert too_shallow.returncode and "pass halo_width=3 to decompose" in too_shallow.stderr
    too_narrow = built.run(3, 4, ranks=3, check=False)
    assert too_narrow.returncode and "fewer ranks" in too_narrow.stderr
    if backend == "fortran" and harness.chosen["dl_esm_inf_mpi"]:
        assert "bundled dl_esm_inf" in built.run(3, 29, ranks=2, check=False).stderr
        return
    expected = built.run(3, 29, ranks=1).stdout
    harness.assert_same_results(built.run(3, 29, ranks=4, **harness.SEPARATE).stdout, expected)


def test_a_deep_read_of_the_mask_is_for_one_rank(tmp_path):
    coast = kernel("coast", "w:x m:tmask", "if (i > 2) x(i,j) = tmask(i-2,j)")
    made = generated(tmp_path, program([coast], "call invoke(coast(a))"), distributed=True)
    assert "only one point of the mask's halo" in made.warnings[-1].cause
    assert "call ocl_one_rank_only(" in made.files["main_psy.f90"]


PERIODIC = """call get_command_argument(1, axes)
periodic = merge(GO_BC_PERIODIC, GO_BC_EXTERNAL, [scan(axes, 'x'), scan(axes, 'y')] > 0)
grid = grid_type(GO_ARAKAWA_C, [periodic, GO_BC_NONE], GO_OFFSET_SW)
call grid%decompose(23, 17)
call grid_init(grid, gain, gain)
a = r2d_field(grid, GO_T_POINTS)
b = r2d_field(grid, GO_T_POINTS)
call fill(a, 1)
call fill(b, 2)
do step = 1, 3
call wrap(a)
call invoke(smooth(b, a))
call wrap(b)
call invoke(smooth(a, b))
end do"""
WRAP = """subroutine wrap(field)
type(r2d_field), intent(inout) :: field
integer :: n
do n = 1, field%num_halos
call copy_field(field, field%halo(n)%source, field%halo(n)%dest)
end do
end subroutine wrap"""


def test_periodic_grids_give_the_answer_of_one_rank(tmp_path):
    head = "character(2) :: axes\ninteger :: periodic(2)"
    files = program([SMOOTH], PERIODIC, "a b", head=head, procedures=WRAP)
    choices = {"mpi": True, "dl_esm_inf": None}
    plain = harness.build(tmp_path / "plain", files, backend="fortran", **choices)
    built = harness.build(tmp_path, files, specialise=False, **choices)
    for axes, ranks in (("x", 2), ("y", 4), ("xy", 2)):
        expected = plain.run(axes, ranks=1).stdout
        for done in (
            plain.run(axes, ranks=ranks),
            built.run(axes, ranks=ranks, **harness.SEPARATE),
        ):
            harness.assert_same_results(done.stdout, expected)
    alone = built.run("xy", ranks=1, DL_ESM_SELF_EXCHANGE="1", PSYCLONE_OPENCL_PROFILE="1")
    harness.assert_same_results(alone.stdout, expected)
    assert profile(alone, "exchange")[0][1] == "6"


@pytest.fixture(scope="module")
def failing(tmp_path_factory):
    """The number of its arguments picks a failure; with three it has none."""
    gauge = kernel("gauge", "w:x p:y", "x(i,j) = y(5,7)")
    body = """step = command_argument_count()
    if (step == 1) call invoke(gauge(a, b))
    if (step == 2 .and. grid%subdomain%global%xstart > 1) call kill(getpid(), 9)
    if (step == 0 .and. grid%subdomain%global%xstart > 1) call free_field(b)
    call invoke(smooth(a, b))"""
    files = program([gauge, SMOOTH], body, "a b")
    return harness.build(tmp_path_factory.mktemp("failing"), files, mpi=True, specialise=False)


def test_each_rank_takes_the_device_that_its_launcher_names(failing):
    """Flux and jsrun may run inside a Slurm job. PoCL is asked for two devices."""
    start = launch(failing.executable, ranks=2)
    start.environment["PSYCLONE_OPENCL_DEVICE"] = "cpu"
    variables = {**start.environment, "POCL_DEVICES": "basic pthread", "SLURM_LOCALID": "0"}

    def devices(**announced):
        others = ["-u", "OMPI_COMM_WORLD_LOCAL_RANK", "-u", "MPI_LOCALRANKID"]
        words = [*start.command[:-1], "env", *others, "PSYCLONE_OPENCL_PROFILE=1"]
        words += [failing.executable, "no", "failure", "please"]
        done = harness.execute(words, failing.folder, {**variables, **announced})
        return {line[0] for line in profile(done, "device")}

    [first], [second] = devices(), devices(FLUX_TASK_LOCAL_ID="1")
    assert first != second
    assert devices(JSM_NAMESPACE_LOCAL_RANK="1") == {second}


def test_failures_end_every_rank(failing):
    assert "RESULT" in failing.run("gauge", ranks=1).stdout
    for arguments, message in ((["gauge"], "beyond the halo; run on one"), ([], "has no data")):
        done = failing.run(*arguments, ranks=2, check=False)
        assert done.returncode != 0
        assert message in done.stderr
    killed = failing.run("kill", "itself", ranks=2, check=False)
    assert killed.returncode != 0
    assert "RESULT" not in killed.stdout
