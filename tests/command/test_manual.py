"""Runs the shell and Python blocks of the manual, page by page and in order.

A comment on the line before a block changes that: `<!-- not run: reason -->` leaves it out, and
`<!-- file: name -->` saves it under that name for later blocks. `<!-- shows -->` marks lines that
the last block must have printed, but for their numbers and spacing.
"""

import re
import shutil
import sys
import textwrap

import harness
import pytest

PAGES = [harness.ROOT / "README.md", *sorted((harness.ROOT / "docs").glob("*.md"))]
RUNNERS = {"sh": ["bash", "-ec"], "bash": ["bash", "-ec"], "python": [sys.executable, "-c"]}
NUMBER = re.compile(r"-?\d+(\.\d+)?(E[-+]\d+)?")
BLOCK = re.compile(
    r"^(?: *<!-- (not run|file|shows)(?:: (.+?))? -->\n\n?)? *```(\w*)\n(.*?)^ *```$", re.M | re.S
)


def blocks(page):
    found = BLOCK.findall(page.read_text())
    return [
        block
        for block in found
        if block[0] in ("file", "shows") or (not block[0] and block[2] in RUNNERS)
    ]


def wording(text):
    return {" ".join(NUMBER.sub("0", line).split()) for line in text.splitlines()}


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_pages_commands_succeed(page, tmp_path):
    for name in ("examples", "config", "benchmarks"):
        shutil.copytree(
            harness.ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("build")
        )
    printed = set()
    for marker, name, language, text in blocks(page):
        if marker == "shows":
            assert wording(text) - {"..."} - printed == set()
        elif marker:
            harness.write(tmp_path, {name: textwrap.dedent(text)})
        else:
            done = harness.execute([*RUNNERS[language], textwrap.dedent(text)], tmp_path)
            printed = wording(done.stdout + done.stderr)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_pages_links_lead_to_files(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    links = re.findall(r"\]\((?!\w+:)([^)#]+)[^)]*\)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
