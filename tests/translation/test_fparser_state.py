"""fparser's global state belongs to our caller: each way in leaves it as it found it."""

import logging
import sys
import threading
from contextlib import contextmanager

import harness
import pytest
from fparser import api as fparser1
from fparser.common.readfortran import FortranStringReader
from fparser.one.parsefortran import FortranParser
from fparser.two.Fortran2003 import Data_Ref
from fparser.two.parser import ParserFactory
from fparser.two.symbol_table import SYMBOL_TABLES
from fparser.two.utils import Base
from psyclone.parse import ModuleManager
from psyclone.psyir.frontend.fortran import FortranReader
from sketches import GROW, generated, program, psy_of

from psyclone_opencl import GOOpenCLAlgTrans, GOOpenCLTrans
from psyclone_opencl.errors import Refusal
from psyclone_opencl.psyclone_api import handover
from psyclone_opencl.source.parsing import parse

OWN = "module callers_own\ninteger :: n\nend module callers_own\n"
LOGGERS = [logging.getLogger(name) for name in ("fparser", "fparser.one.parsefortran")]
#: BLOCK is Fortran 2008, which the caller's grammar lacks.
FILES = program([GROW], "call invoke(grow(a, gain))\nblock\na%data(1,1) = 2\nend block")


def state():
    return {
        "log levels": [logger.level for logger in LOGGERS],
        "Data_Ref.match": vars(Data_Ref)["match"],
        "grammar": {rule: list(classes) for rule, classes in Base.subclasses.items()},
        "symbol tables": (str(SYMBOL_TABLES), SYMBOL_TABLES.lookup("callers_own")),
        "symbol checks": SYMBOL_TABLES._enable_checks,
        "the older parser's cache": dict(FortranParser.cache),
        "stack": (sys.getrecursionlimit(), threading.stack_size()),
    }


@contextmanager
def unchanged():
    """Set fparser up as no call of ours would, and check that it is still so afterwards."""
    levels = [logger.level for logger in LOGGERS]
    fparser1.parse(OWN, isfree=True, isstrict=False)
    ParserFactory().create(std="f2003")(FortranStringReader(OWN))
    SYMBOL_TABLES.enable_checks(True)
    for logger in LOGGERS:
        logger.setLevel(logging.INFO)
    parse.cache_clear()
    try:
        before = state()
        yield
        assert state() == before
    finally:
        SYMBOL_TABLES.enable_checks(False)
        ParserFactory().create(std="f2008")
        for logger, level in zip(LOGGERS, levels, strict=True):
            logger.setLevel(level)


def test_after_generating(tmp_path):
    with unchanged():
        assert "main.cl" in generated(tmp_path, FILES).files


def test_after_a_refusal(tmp_path):
    with unchanged(), pytest.raises(Refusal, match="cannot parse"):
        generated(tmp_path, program([GROW], "call invoke(grow(a, gain))\nif (("))


def test_after_the_transformations(tmp_path, monkeypatch):
    monkeypatch.setattr(handover, "_waiting", [])
    monkeypatch.setattr(ModuleManager, "_instance", None)
    psy = psy_of(tmp_path, FILES)
    harness.write(tmp_path, {path.name: path.read_text() for path in harness.SUPPORT.glob("*.f90")})
    algorithm = FortranReader().psyir_from_file(str(tmp_path / "main.f90"))
    with unchanged():
        GOOpenCLAlgTrans().apply(algorithm)
        GOOpenCLTrans().apply(psy.invokes.invoke_list[0].schedule)
    assert "ocl_host_" in algorithm.debug_string()
