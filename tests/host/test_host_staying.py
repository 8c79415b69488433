"""Swaps, points, pointers and module arrays cost a step no more than their own values."""

import harness
import pytest
from host_routes import traffic
from scenarios import Batch, Scenario

SIDE, REAL = 60, 8
_STEPS = "character(9) :: text\n{}\n--\ncall get_command_argument(2, text)\nread(text, *) steps\n"
_GAUGES = "integer :: gi(9) = [(3 + 5 * k, k = 1, 9)], gj(9) = [(50 - 4 * k, k = 1, 9)]"


def stepping(inside, declarations="", before="", **others):
    loop = f"do n = 1, int(steps)\nSTEP(b, a)\n{inside}\nSTEP(a, b)\nend do"
    return Scenario(f"{_STEPS.format(declarations)}{before}\n{loop}", **others)


#: Each with the most transfers and values that a step may move.
STEPS = {
    "swap": (stepping("t = a; a = b; b = t", "FIELD :: t"), 0, 0),
    "data": (
        stepping("t%data = a%data\na%data(:,:) = b%data\nb%data = t%data", "FIELD :: t", "t = a"),
        0,
        0,
    ),
    "levels": (stepping("f(2:) = f(:2)\nf(1) = b\nb = f(3)", "FIELD :: f(3)", "f = a"), 0, 0),
    "state": (
        stepping(
            "new%u = b\nnew%t(2) = a\nold = new\nb = old%t(2)",
            "type(state) :: old, new",
            "new%t = [a, a]",
            host="type state\nFIELD :: u\nFIELD, allocatable :: t(:)\nREAL :: time = 0\nend type",
        ),
        0,
        0,
    ),
    "moves": (
        stepping(
            "call move_alloc(a%data, t)\ncall move_alloc(b%data, a%data)\n"
            "call move_alloc(t, b%data)",
            "REAL, allocatable :: t(:,:)",
        ),
        0,
        0,
    ),
    "gauges": (
        stepping("do k = 1, 9\ni = gi(k); j = gj(k)\ntotal = total + b%data(i,j)\nend do", _GAUGES),
        1,
        9,
    ),
    "listed": (stepping("total = total + sum([(b%data(gi(k),gj(k)), k = 1, 9)])", _GAUGES), 1, 9),
    "called": (
        stepping(
            "do k = 1, 9\ncall river(b, gi(k), gj(k))\nend do",
            _GAUGES,
            host="contains\nsubroutine river(f, i, j)\nFIELD :: f\n"
            "f%data(i,j) = f%data(i,j) + 1\nend",
        ),
        2,
        18,
    ),
    "pointed": (
        stepping(
            "do k = 1, 9\ntotal = total + p(gi(k),gj(k))\nend do",
            f"{_GAUGES}\nREAL, pointer :: p(:,:)",
            "p => b%data",
        ),
        1,
        9,
    ),
    "guarded": (
        stepping("p => b%data(2:,2:)\nif (n == 1) total = sum(p)", "REAL, pointer :: p(:,:)"),
        0,
        0,
    ),
}


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    scenarios = {name: each[0] for name, each in STEPS.items()}
    return Batch(tmp_path_factory.mktemp("staying"), scenarios, size=SIDE)


@pytest.mark.parametrize("name", STEPS)
def test_what_a_step_moves(batch, name):
    _, most_transfers, most_values = STEPS[name]
    _, count, size = traffic(batch.by("run"), name, 4)
    output, more_count, more_size = traffic(batch.by("run"), name, 5)
    harness.assert_same_results(output, batch.plain.run(name, 5).stdout)
    assert more_count - count <= most_transfers
    assert more_size - size <= most_values * REAL
