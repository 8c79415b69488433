"""Builds one program that runs many host statements in its time loop, each on fresh fields.

After each statement the program prints all that it may have changed, so a difference from plain
Fortran names the statement.
"""

import re
from pathlib import Path

import harness

from psyclone_opencl.driver.generation import generate
from psyclone_opencl.driver.reading import Coverage, Inputs, read_sources
from psyclone_opencl.options import Options

HERE = Path(__file__).parent
MARK = "! statements"


def collection(name):
    """The statements of a file here, each under a line `=== title`."""
    parts = re.split(r"^=== (.+)\n", (HERE / name).read_text(), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def files(statements):
    """`main.f90` with the statements in it, and the modules that it uses."""
    blocks = [
        f"call refresh()\n! === {title}\n{text.strip()}\n! ===\ncall show('{title}')"
        for title, text in statements.items()
    ]
    found = {path.name: path.read_text() for path in sorted((HERE / "program").glob("*.f90"))}
    return {"main.f90": found.pop("main.f90").replace(MARK, "\n".join(blocks)), **found}


def decisions(folder, statements, **options):
    """For each title: how many operations stand for it, and why any part stays on the host."""
    harness.write(folder, sources := files(statements))
    inputs = Inputs([folder / "main.f90"], harness.SEARCH, coverage=Coverage.PROGRAM)
    plan = generate(read_sources(inputs), Options(**options)).offloaded
    titles, title = {}, None
    for number, line in enumerate(sources["main.f90"].split("\n"), 1):
        title = line[6:] or None if line.startswith("! ===") else title
        titles[number] = title
    result = {title: [0, ""] for title in statements}
    for step in (*plan.sites, *plan.reasons):
        if step.location.path.endswith("main.f90") and (title := titles[step.location.line]):
            result[title][0] += len(plan.sites.get(step, ()))
            result[title][1] += plan.reasons.get(step, "")
    return result, plan


def differences(got, wanted, tolerance):
    """The titles after which two runs printed different numbers."""
    lines = [
        [line.split("|") for line in text.splitlines() if "|" in line] for text in (got, wanted)
    ]
    assert [title for title, _ in lines[0]] == [title for title, _ in lines[1]] != []
    return [
        f"{title}: {mine} should be {right}"
        for (title, mine), (_, right) in zip(*lines, strict=True)
        if not all(
            a == b or abs(float(a) - float(b)) <= tolerance * max(abs(float(b)), 1)
            for a, b in zip(mine.split(), right.split(), strict=True)
        )
    ]
