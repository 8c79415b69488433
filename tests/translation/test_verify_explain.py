"""The commands that let a modeller check and understand a port."""

import json

import harness
from sketches import GROW, SMOOTH, kernel, program

PNG = b"\x89PNG"
LOOP = "do step = 1, 3\ncall invoke(grow(a, gain), smooth(b, a), grow(b, gain), name='mix')\nend do"


def call(name, folder, *flags, **keywords):
    building = ["--build-dir", "build", "--fflags=-O0"] if name == "verify" else []
    words = [name, "main.f90", "-d", harness.SUPPORT, *building, *flags]
    return harness.command(*words, cwd=folder, **keywords)


def test_verify_passes_a_right_program_and_catches_a_planted_fault(tmp_path):
    harness.write(tmp_path, program([GROW, SMOOTH], LOOP))
    done = call("verify", tmp_path, "--bitwise")
    assert "invoke_mix: field b: largest error 0\n" in done.stdout
    assert "matches Fortran bit for bit" in done.stdout

    [source] = (tmp_path / "build/generated").glob("*.cl")
    planted = source.read_text().replace("+ 0.25;", "+ (i == 9 && j == 4 ? 0.26 : 0.25);")
    harness.write(tmp_path, {"planted.cl": planted})
    flags = ["--fp-mode", "strict", "--plot", "bad.png"]
    done = call("verify", tmp_path, *flags, check=False, FORTCL_KERNELS_FILE="planted.cl")
    assert done.returncode == 1
    report = dict(line.split(maxsplit=1) for line in done.stdout.splitlines()[1:])
    where = {"invoke": "invoke_mix", "call": "1", "kernel": "grow_code", "field": "a"}
    assert report.items() >= {**where, "point": "(9, 4)"}.items()
    assert round(float(report["OpenCL"]) - float(report["Fortran"]), 12) == 0.01
    assert (tmp_path / "bad.png").read_bytes().startswith(PNG)

    loose = call("verify", tmp_path, *flags, "--rtol", "0.1", FORTCL_KERNELS_FILE="planted.cl")
    assert "point (9, 4)" in loose.stdout

    # A fault in the fused kernel alone.
    fused = source.read_text().replace("b_changed = true", "b_changed = true; b_here += 0.25")
    harness.write(tmp_path, {"fused.cl": fused})
    done = call("verify", tmp_path, "--bitwise", check=False, FORTCL_KERNELS_FILE="fused.cl")
    assert "kernel  smooth_code+grow_code" in done.stdout


def test_verify_passes_a_sweep_that_is_kept_in_order(tmp_path):
    body = "if (tmask(i,j) <= 0) return\nx(i,j) = 0.5_go_wp * (x(i-1,j) + x(i,j))"
    harness.write(tmp_path, program([kernel("racy", "w:x m:tmask", body)], "call invoke(racy(a))"))
    done = call("verify", tmp_path, "--bitwise")
    assert "kernel racy_code may read points that the same call writes" in done.stderr
    assert "matches Fortran bit for bit" in done.stdout


def test_explain_shows_launches_reasons_and_transfers(tmp_path):
    harness.write(
        tmp_path,
        program(
            [GROW, SMOOTH], LOOP.replace("end do", "a%data = a%data / 2\nprint *, a%data\nend do")
        ),
    )
    data = json.loads(call("explain", tmp_path, "--json", "--graph", "plan.png").stdout)
    first, second = data["invokes"][0]["steps"]
    assert (first["kernels"], first["bytes_per_point"]) == (["grow_code"], 16)
    assert (second["kernels"], second["bytes_per_point"]) == (["smooth_code", "grow_code"], 16)
    assert "reads neighbours of a, which grow_code has written" in second["not_fused_because"]
    assert [x["statement"] for x in data["transfers"] if x["every_step"]] == ["print *, a%data"]
    assert [x["statement"] for x in data["operations"]] == ["a%data = a%data / 2"]
    assert (tmp_path / "plan.png").read_bytes().startswith(PNG)
    table = call("explain", tmp_path, "--dm").stdout
    assert "interior runs during the exchange" in table
    assert "in every step" in table
    listing = call("explain", tmp_path, "--ir").stdout
    assert "a_here = muladd(gain_arg, a_here, 0.25);" in listing.partition("mix: contract")[2]
