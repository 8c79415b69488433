"""Runs the shell and Python blocks of the manual, page by page and in order.

A comment on the line before a block changes that: `<!-- not run: reason -->` leaves it out, and
`<!-- file: name -->` saves it under that name for later blocks.
"""

import re
import shutil
import sys
import textwrap

import harness
import pytest

PAGES = [harness.ROOT / "README.md", *sorted((harness.ROOT / "docs").glob("*.md"))]
RUNNERS = {"sh": ["bash", "-ec"], "bash": ["bash", "-ec"], "python": [sys.executable, "-c"]}
BLOCK = re.compile(
    r"^(?: *<!-- (not run|file): (.+?) -->\n\n?)? *```(\w*)\n(.*?)^ *```$", re.M | re.S
)


def blocks(page):
    found = BLOCK.findall(page.read_text())
    return [
        block for block in found if block[0] == "file" or (not block[0] and block[2] in RUNNERS)
    ]


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_the_pages_commands_succeed(page, tmp_path):
    for name in ("examples", "config", "benchmarks"):
        shutil.copytree(
            harness.ROOT / name, tmp_path / name, ignore=shutil.ignore_patterns("build")
        )
    for marker, name, language, text in blocks(page):
        if marker:
            harness.write(tmp_path, {name: textwrap.dedent(text)})
        else:
            harness.execute([*RUNNERS[language], textwrap.dedent(text)], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_pages_links_lead_to_files(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    links = re.findall(r"\]\((?!\w+:)([^)#]+)[^)]*\)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
