"""Reads from a program's profile how much it moves between host and device."""

import re

import harness


def bytes_moved(program, *arguments):
    """The bytes that go either way in one run, on one rank and with separate device memory."""
    done = program.run(*arguments, PSYCLONE_OPENCL_PROFILE="1", **harness.SEPARATE)
    sizes = re.findall(r"profile: (?:to|from)-device count \d+ bytes (\d+)", done.stderr)
    assert len(sizes) == 2, done.stderr
    return sum(map(int, sizes))
