"""The manual's page says what the code does."""

import re

import harness

from psyclone_opencl.kernels import problems
from psyclone_opencl.kernels.intrinsics import TABLE
from psyclone_opencl.source import parsing


def table(heading):
    page = (harness.ROOT / "docs" / "kernel-language.md").read_text()
    section = page.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return "\n".join(line for line in section.splitlines() if line.startswith("|"))


def test_the_intrinsics_are_those_of_the_code():
    assert sorted(re.findall(r"`(\w+)`", table("Intrinsics"))) == sorted(TABLE)


def test_the_limits_are_those_of_the_code():
    assert [int(value) for value in re.findall(r"\| (\d+) \|", table("Limits"))] == [
        parsing.EXPRESSION_DEPTH,
        problems.NESTING_DEPTH,
        problems.CALL_DEPTH,
        problems.PRIVATE_BYTES,
        problems.WORK_BYTES,
        problems.CONSTANT_ELEMENTS,
        problems.CONSTANT_BYTES,
        problems.INLINED_STATEMENTS,
    ]
