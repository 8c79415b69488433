"""`psyclone-opencl profile`, and what `verify` says of a model that has blown up."""

import json
import math

import harness
import pytest
from programs import copy_case, edit, main_program

from psyclone_opencl import Error, profile, verify

INVOKE = "call invoke(smooth(b, a, weight), assign(a, b))"
HOST_CODE = """
print *, size(transfer(b%data, [0]))
if (step < 3) call random_number(a%data)
print *, maxval(b%data)"""


def test_each_cost_is_charged_to_its_line_in_the_table_the_json_and_the_trace(tmp_path, sweeping):
    program = copy_case("smooth", tmp_path / "two words")
    edit(program, INVOKE, INVOKE + HOST_CODE)
    words = ["profile", program, "--fflags=-O0", "-q", "--trace", tmp_path / "trace.json"]
    done = harness.command(*words, "--json", **harness.SEPARATE)
    assert "RESULT a" in done.stderr and "psyclone-opencl profile:" not in done.stderr
    found = json.loads(done.stdout)
    assert (found["version"], found["shares_memory"]) == (1, False) and found["copy_speed"] > 0
    entries = found["entries"]
    assert entries == sorted(entries, key=lambda entry: -entry["seconds"])
    counts = {(x["kind"], x["name"], *x["where"]): x["count"] for x in entries}
    assert counts["from-device", "field b", f"{program}:23"] == 5
    assert counts["to-device", "field a", f"{program}:24"] == 2
    smoothing = f"{program.parent}/smooth_mod.f90:32"
    assert sum(n for key, n in counts.items() if key[0] == "launch" and smoothing in key) == 5
    for kind in ("launch", "wait"):
        assert [n for key, n in counts.items() if key[::2] == (kind, f"{program}:25")] == [5]
    assert counts["to-device", "field b", f"{program}:22"] == 1

    spans = [x for x in json.loads(words[-1].read_text())["traceEvents"] if x["ph"] == "X"]
    assert sum(x["dur"] for x in spans) == pytest.approx(
        1e6 * sum(x["seconds"] for x in entries), rel=1e-3
    )
    assert max(x["ts"] + x["dur"] for x in spans) < 1e6 * found["seconds"]

    table = harness.command(*words, **harness.SEPARATE).stdout.splitlines()
    row = table[table.index(f"{'':47}{program}:23") - 1].split()
    assert (row[2], row[-3:]) == ("5", ["from-device", "field", "b"])


def test_an_exchange_is_charged_to_its_field_and_its_invoke(tmp_path):
    program = copy_case("smooth", tmp_path)
    entries = profile(program, ranks=2, fflags="-O0").entries
    exchanges = [(x.name, x.where, x.count) for x in entries if x.kind == "exchange"]
    assert exchanges == [("field a", (f"{program}:22",), 10)]


@pytest.mark.parametrize(("line", "message"), [("stop 3", "status 3"), ("", "nothing to profile")])
def test_a_run_that_gives_no_profile_is_an_error(tmp_path, line, message):
    harness.write(tmp_path, {"main.f90": main_program(line)})
    with pytest.raises(Error, match=message):
        profile(tmp_path / "main.f90", trace=tmp_path / "trace.json")
    assert not (tmp_path / "trace.json").exists()


def test_verify_says_where_fortran_first_overflows(tmp_path):
    program = copy_case("smooth", tmp_path)
    edit(program, "0.02_go_wp * step", "merge(1e200_go_wp, 0.02_go_wp, step > 2)")
    result = verify(program, fflags="-O0", bitwise=True)
    first = result.non_finite[0]
    assert (first.field, first.kernel, first.call) == ("b", "smooth_code", 4)
    assert math.isinf(first.value) and first.points > 1 and result.passed
    assert "field b: Fortran's own values are NaN or infinite" in str(result)
    assert str(result).endswith("but some of Fortran's own values are NaN or infinite.")
