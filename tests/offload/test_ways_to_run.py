"""Offloaded statements on other devices and ranks, in strict mode, and through each command."""

import json
import random
import re
from array import array
from functools import reduce
from operator import add

import harness
import pytest
import sketches
from statements import collection, differences, files

ALL = {**collection("on_device.txt"), **collection("in_procedures.txt")}
LOOKED_AT = ("overlap", "positions", "rounded variance", "rounded accumulating nest")
SEARCHES = ("search that finds nothing", "search that finds a point")
COMMON = ("-d", harness.SUPPORT, "main.f90")
#: PSyclone finds no invoke in a main program that has procedures of its own.
WITHOUT_CONTAINS = """
program alone
  use kind_params_mod, only: go_wp
  use grid_mod
  use field_mod
  use case_support_mod
  use stir_mod, only: stir
  use tools_mod
  implicit none
  type(grid_type), target :: grid
  type(r2d_field), target :: a, b
  real(go_wp), pointer :: p(:,:)
  integer :: step
  call start_case()
  call make_grid(grid, 31, 19)
  a = r2d_field(grid, GO_T_POINTS)
  b = r2d_field(grid, GO_T_POINTS)
  p => b%data
  do step = 1, 3
    call invoke(stir(a, step))
    p = p / 2 + a%data
    call add_to(a%data, 2.0_go_wp, b%data)
    print *, 'step|', sum(a%data**2), maxloc(b%data)
  end do
  call finish_case()
end program alone
"""


def program_of(*titles):
    return files({title: ALL[title] for title in titles})


def fortran(folder, sources, **choices):
    return harness.build(folder / "fortran", sources, backend="fortran", **choices)


def test_under_oclgrind(tmp_path):
    """Oclgrind counts as a GPU, so it runs reductions as trees in local memory."""
    sources = program_of(*LOOKED_AT, "first and last extremes", "some NaNs", "layers", "triangle")
    sources["main.f90"] = (
        sources["main.f90"].replace("131, 19", "37, 9").replace("1, 2\n", "1, 1\n")
    )
    got = harness.build(tmp_path, sources).run_under_oclgrind(partial_writes=True).stdout
    assert differences(got, fortran(tmp_path, sources).run().stdout, 1e-12) == []


def test_strict_mode_gives_the_same_bits(tmp_path):
    sources = program_of(*LOOKED_AT, "sections at offsets", "stencil nest", "mixed kinds")
    program = harness.build(tmp_path, sources, fp_mode="strict")
    assert "call ocl_operation_" in program.generated("*.f90")
    plain = fortran(tmp_path, sources, fp_mode="strict")
    assert program.run(**harness.SEPARATE).stdout == plain.run().stdout


def test_on_two_ranks(tmp_path):
    """SUM is of a rank's own points, and field_checksum of every rank's."""
    text = "s = sum(a%data(xs:xe,ys:ye))\nt = field_checksum(b)\ncall global_sum(s)"
    sources = files({"sums": text})
    sources["main.f90"] = sources["main.f90"].replace(
        "  use grid_mod\n", "  use grid_mod\n  use parallel_comms_mod, only: global_sum\n"
    )
    program = harness.build(tmp_path, sources, mpi=True)
    assert len(re.findall(r"call ocl_operation_\d+\(", program.generated("*.f90"))) == 2
    got, wanted = (
        "\n".join(sorted(built.run(ranks=2, **harness.SEPARATE).stdout.splitlines()))
        for built in (program, fortran(tmp_path, sources, mpi=True))
    )
    assert differences(got, wanted, 1e-12) == []


def test_verify_passes_right_operations_and_catches_a_wrong_total(tmp_path):
    harness.write(tmp_path, program_of(*LOOKED_AT, *SEARCHES))
    words = ["verify", *COMMON, "--build-dir", "build", "--fflags=-O0"]
    done = harness.command(*words, cwd=tmp_path)
    assert "OpenCL matches Fortran" in done.stdout
    assert all(f" {name}: largest error" in done.stdout for name in ("a", "result", "sea%mass"))

    # No honest sum in another order meets a tolerance of nothing.
    harness.write(tmp_path, program_of("rounded variance"))
    done = harness.command(*words, "--rtol", "1e-30", "--plot", "x.png", cwd=tmp_path, check=False)
    assert done.returncode == 1
    assert re.search(r"main\.f90:\d+\n.* result\n", done.stdout), done.stdout


def test_explain_shows_operations_and_reasons(tmp_path):
    stays = collection("on_host.txt")["dependence between points"]
    harness.write(tmp_path, files({"goes": ALL["whole arrays"], "stays": stays}))
    data = json.loads(harness.command("explain", *COMMON, "--json", cwd=tmp_path).stdout)
    shown = [(x["statement"], x["bytes_per_point"]) for x in data["operations"]]
    assert shown == [(ALL["whole arrays"].strip(), 24)]
    reasons = [(x["statement"], x["because"]) for x in data["left_on_host"]]
    assert reasons == [("do j = ys, ye", "one point of 'a%data' may depend on another")]


@pytest.mark.parametrize("way", ["generate", "psyclone"])
def test_with_only_the_algorithm_rewritten(tmp_path, way):
    sources = {**program_of(), "main.f90": WITHOUT_CONTAINS}
    harness.write(tmp_path, {**sources, "out/keep": ""})
    if way == "generate":
        harness.command("generate", *COMMON, "-o", "out", cwd=tmp_path)
    else:
        script = harness.EXAMPLES / "opencl_script.py"
        outputs = ["-oalg", "out/alg.f90", "-opsy", "out/psy.f90", "-okern", "out"]
        words = ["psyclone", "-api", "gocean", "-nodm", "-s", script, "-I", harness.SUPPORT]
        harness.execute([*words, *outputs, "main.f90"], tmp_path)
    generated = sorted((tmp_path / "out").glob("*.f90"))
    assert any("call ocl_operation_" in path.read_text() for path in generated)
    others = [*tmp_path.glob("*_mod.f90"), harness.SUPPORT / "case_support_mod.f90"]
    got = harness.link(tmp_path, [*generated, *others]).run(**harness.SEPARATE).stdout
    assert differences(got, fortran(tmp_path, sources).run().stdout, 1e-12) == []


def test_verify_compares_the_total_of_a_kernel(tmp_path):
    main = harness.CASES / "stay_reduction_kernel" / "alg.f90"
    words = ["verify", main, "-d", harness.SUPPORT, "--build-dir", "build", "--fflags=-O0"]
    done = harness.command(*words, cwd=tmp_path)
    assert "total change: largest error" in done.stdout
    assert "OpenCL matches Fortran" in done.stdout


def test_a_reduction_of_more_tiles_than_one_group_merges(tmp_path):
    body = """do step = 1, 3
    call invoke(grow(a, gain))
    a%data(4,17000 - step) = 99
    print *, 'RESULT sum', sum(abs(a%data)), sum(a%data), count(a%data > 0)
    print *, 'RESULT place', 1, maxloc(a%data)
    end do"""
    sources = sketches.program([sketches.GROW], body, "a", "6, 17000")
    done = harness.build(tmp_path, sources).run(PSYCLONE_OPENCL_PROFILE="1", **harness.SEPARATE)
    harness.assert_same_results(done.stdout, sketches.fortran_output(tmp_path, sources))
    assert done.stderr.count("launch main.f90:") >= 4


def tree_sum(numbers):
    """The sum of up to 128 lanes, in the order of reduce.cl."""
    lanes = numbers + [0.0] * (128 - len(numbers))
    while half := len(lanes) // 2:
        lanes = [lanes[k] + lanes[k + half] for k in range(half)]
    return lanes[0]


def test_a_sum_keeps_its_order_to_the_last_bit(tmp_path):
    """The sizes leave part of a tile, of a group's share of tiles, and of a lane's."""
    nx, ny = 300, 1811
    body = f"""open(10, file='values', access='stream')
    read(10) a%data(:{nx},:{ny})
    do step = 1, 2
    a%data = -a%data
    call invoke(copy(b, a))
    gain = sum(b%data(:{nx},:{ny}))
    print '(a, es25.17)', 'SUM', gain
    end do"""
    draw = random.Random(12)
    values = array("d", (draw.uniform(-1, 1) * 2 ** draw.randrange(40) for _ in range(nx * ny)))
    (tmp_path / "values").write_bytes(values)

    def in_turn(numbers):
        return reduce(add, numbers, 0.0)

    totals = [
        tree_sum([in_turn(values[j * nx + i : (j + 4) * nx : nx]) for i in range(nx)[west:][:128]])
        for j in range(0, ny, 4)
        for west in range(0, nx, 128)
    ]
    while len(totals) > 1:
        shares = (totals[k : k + 1024] for k in range(0, len(totals), 1024))
        totals = [tree_sum([in_turn(share[k::128]) for k in range(128)]) for share in shares]
    head = "use infrastructure_mod, only: copy"
    sources = sketches.program([sketches.GROW], body, "a b", f"{nx}, {ny}", head)
    program = harness.build(tmp_path, sources)
    printed = re.findall(r"SUM *(\S+)", program.run(**harness.SEPARATE).stdout)
    assert list(map(float, printed)) == [-totals[0], totals[0]] and totals[0] != in_turn(values)
