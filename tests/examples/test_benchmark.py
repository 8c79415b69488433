"""The benchmark commands at a tiny size. They also run upstream's code on the bundled runtime."""

import json
import shutil
import sys

import harness
import pytest

BENCHMARKS = harness.ROOT / "benchmarks"
TINY = ("--size", 24, "--block", 2, "--json")


def compare(*arguments, check=True):
    return harness.execute([sys.executable, BENCHMARKS / "compare.py", *arguments], check=check)


@pytest.fixture(scope="module")
def build_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("benchmark")


@pytest.fixture(scope="module")
def report(build_dir):
    flags = ("--peer=fortran", "--peer=upstream", "--peer=ours", "--fflags=-O0")
    return json.loads(compare("--model=basin", "--build-dir", build_dir, *flags, *TINY).stdout)


def test_the_peers_agree_and_are_all_timed(report):
    seconds = report["seconds_per_step"]
    assert report["answers_agree"] and report["device"]
    assert list(seconds) == ["fortran", "upstream", "ours"] and min(seconds.values()) > 0
    assert report["speedup_vs_upstream"] == seconds["upstream"] / seconds["ours"]
    floor = 108 * 24**2 / report["copy_bytes_per_second"]
    assert report["fraction_of_floor"] == pytest.approx(floor / seconds["ours"])
    assert 10 * 8 * 24**2 < report["device_bytes"]["ours"] <= report["device_bytes"]["upstream"]


@pytest.mark.usefixtures("report")
def test_a_wrong_answer_fails_the_run(build_dir, tmp_path):
    shutil.copytree(build_dir / "programs", tmp_path / "programs")
    kernels = tmp_path / "programs" / "basin-upstream.cl"
    kernels.write_text(kernels.read_text().replace("0.25", "0.26"))
    peers = ("--peer=fortran", "--peer=upstream")
    done = compare("--build-dir", tmp_path, "--run-only", *peers, *TINY, check=False)
    assert done.returncode == 1 and "the answers differ" in done.stderr
    assert json.loads(done.stdout)["answers_agree"] is False


def test_the_growth_plot(report, tmp_path):
    lines = [json.dumps({**report, "size": size}) for size in (24, 48)]
    words = [sys.executable, BENCHMARKS / "plot.py", "-", tmp_path / "growth.svg"]
    harness.execute(words, stdin="\n".join(lines))
    assert "bandwidth floor" in (tmp_path / "growth.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--model=nemolite2d"], "--nemolite2d"),
        (["--model=waves", "--peer=upstream"], "upstream cannot run waves"),
        (["--run-only"], "need --build-dir"),
        (["--run-only", "--build-dir", BENCHMARKS], "cannot run"),
    ],
)
def test_bad_requests_are_explained(arguments, message):
    done = compare(*arguments, check=False)
    assert done.returncode and message in done.stderr and "Traceback" not in done.stderr


def workloads(build_dir, *arguments, check=True):
    words = [sys.executable, BENCHMARKS / "workloads.py", "--build-dir", build_dir, "--size=24"]
    return harness.execute([*words, "--workload=solver", *arguments], check=check)


@pytest.fixture(scope="module")
def workload_report(build_dir):
    return json.loads(workloads(build_dir, "--fortran", "--fflags=-O0", "--json").stdout)


def test_a_workload_is_timed_against_its_yardstick(workload_report):
    report, times = workload_report, workload_report["milliseconds_per_step"]
    assert (report["version"], report["errors"]) == (1, {}) and report["device"]
    assert set(times) == {"ours", "fortran"} and min(times.values()) > 0
    yardstick = 1000 * 89 * 24**2 / report["copy_bytes_per_second"]
    assert report["yardstick_milliseconds"] == pytest.approx(yardstick)
    assert report["times_yardstick"] == pytest.approx(times["ours"] / yardstick)


@pytest.mark.usefixtures("workload_report")
def test_a_wrong_or_endless_workload_gets_no_time_and_fails_the_run(build_dir, tmp_path):
    programs = shutil.copytree(build_dir / "programs", tmp_path / "programs")
    (programs / "solver-ours").write_text("#!/bin/sh\nexec sleep 60\n")
    (programs / "solver-fortran").write_text(
        "#!/bin/sh\necho RESULT x 76 -24 -14\necho RESULT residual 140 140 140\n"
    )
    done = workloads(tmp_path, "--run-only", "--fortran", "--timeout=2", check=False)
    assert done.returncode == 1
    assert done.stdout.splitlines()[-1].split()[:4] == ["solver", "24", "-", "-"]
    assert "ours: timed out" in done.stderr and "fortran: wrong answer: x" in done.stderr


@pytest.mark.usefixtures("sweeping")
def test_targets_are_judged_by_their_figures_and_drawn(tmp_path):
    words = [sys.executable, BENCHMARKS / "targets.py", "--program=gauges", "--shrink=200"]
    line = harness.execute([*words, "--fflags=-O0", "--json"]).stdout
    report = json.loads(line)
    seconds, target = report["seconds_per_step"], report["targets"]["times the yardstick"]
    assert (report["size"], report["errors"]) == (24, {})
    # A step on so small a grid is all launches.
    assert target["value"] == seconds["ours"] / seconds["yardstick"] > target["at_most"]
    assert target["verdict"] == "missed"
    assert report["device_bytes"] > report["unfused_device_bytes"] > 4 * 8 * 24**2
    harness.execute([sys.executable, BENCHMARKS / "plot.py", "-", tmp_path / "t.svg"], stdin=line)
    assert "Moving the bytes once" in (tmp_path / "t.svg").read_text()
