"""Wherever there is a compiler, it preprocesses the source, with the user's flags."""

import re

import harness
import pytest

from psyclone_opencl.driver.reading import Coverage, read_sources
from psyclone_opencl.errors import Refusal
from psyclone_opencl.options import Options
from psyclone_opencl.semantics.kinds import default_kinds
from psyclone_opencl.toolchain.inputs import inputs_for_own_build
from psyclone_opencl.toolchain.settings import Settings


def view(folder, files, fflags=None, **settings):
    harness.write(folder, files)
    paths, options = [folder / next(iter(files))], Options(fflags=fflags)
    return read_sources(inputs_for_own_build(paths, Coverage.NAMED, Settings(**settings), options))


def located(file):
    places = (file.at(statement.first) for statement in file.statements)
    return [
        (place.path.rpartition("/")[2], place.line, statement.text)
        for place, statement in zip(places, file.statements, strict=True)
    ]


TEXT = '#include "sizes.h"\n#if 0\n' + "\n" * 20 + "#endif\nn = N + __LINE__ ! é\ns = 'N' // t\n"


@pytest.mark.parametrize("name", ["a.F90", "a.f90", "a.x90", 'l\'été "x" $a.F90'])
def test_lines_keep_their_places(tmp_path, name):
    saved = TEXT.replace("\n", "\r\n").encode("utf-8-sig")
    files = {name: saved, "deep/sizes.h": "\nm = 1\n#define N (M + 1)\n"}
    [file] = view(tmp_path, files, "-MD -P -o x.o", search=(tmp_path,), defines=("M=2",)).files
    assert located(file) == [
        ("sizes.h", 2, "m = 1"),
        (name, 24, "n = (2 + 1) + 24"),
        (name, 25, "s = 'N' // t"),
    ]
    assert file.includes == [tmp_path / "deep" / "sizes.h"]


def test_flags_count_in_fc_too(tmp_path, monkeypatch):
    monkeypatch.setenv("FC", "gfortran -cpp -DA=1 -fdefault-integer-8")
    found = view(tmp_path, {"a.f90": "n = A + _OPENMP"}, "-fopenmp")
    assert re.fullmatch(r"n = 1 \+ \d+", found.files[0].statements[0].text)
    assert default_kinds(found.sources.flags).integer == 8


def test_fixed_form_keeps_its_columns(tmp_path):
    text = (
        "C it's\n#define TWO 2\n      X = 1 +\n     #  TWO\n"
        + "      Y = 1".ljust(72)
        + "A0000010\n"
    )
    [file] = view(tmp_path, {"a.F": text}).files
    assert [x.replace(" ", "") for *_, x in located(file)] == ["X=1+2", "Y=1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n#error choose a grid\n", r"a\.F90:2: .*choose a grid"),
        ('\n\n#include "absent.h"\n', r"a\.F90:[34]: .*absent\.h"),
        ("#if 1\n", r"a\.F90:1: .*#if"),
    ],
)
def test_its_errors_have_a_place(tmp_path, text, message):
    with pytest.raises(Refusal, match=message):
        view(tmp_path, {"a.F90": text})
