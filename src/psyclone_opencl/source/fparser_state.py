"""Lets us use fparser without disturbing PSyclone, or a user's program, in the same process.

fparser keeps its grammar, its symbol tables and its log level in global variables, and whoever
creates a parser resets the first two for everybody.
"""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

#: The second is the older parser's, which sets its own level whenever it runs.
_LOGGERS = ("fparser", "fparser.one.parsefortran")


@contextmanager
def private_fparser() -> Iterator[None]:
    """Inside, fparser reads Fortran 2008 and logs nothing. Afterwards it is as it was before."""
    # Imported late: a build with nothing to regenerate never parses.
    from fparser.two.symbol_table import SYMBOL_TABLES
    from fparser.two.utils import Base

    with ExitStack() as restore:
        for logger in map(logging.getLogger, _LOGGERS):
            restore.callback(logger.setLevel, logger.level)
        # fparser replaces these dictionaries when it resets them, so they need no copying.
        restore.callback(setattr, Base, "subclasses", Base.subclasses)
        restore.callback(vars(SYMBOL_TABLES).update, dict(vars(SYMBOL_TABLES)))
        logging.getLogger("fparser").setLevel(logging.CRITICAL + 1)
        Base.subclasses = _grammar()
        SYMBOL_TABLES.clear()
        SYMBOL_TABLES.enable_checks(False)
        yield


@cache
def _grammar() -> dict[str, list[type]]:
    """For each rule of Fortran 2008, the classes that may match it."""
    from fparser.two.parser import ParserFactory
    from fparser.two.utils import Base

    ParserFactory().create(std="f2008")
    return Base.subclasses


@contextmanager
def replaced(owner: type, name: str, value: object) -> Iterator[None]:
    """Give one of a class's own attributes another value for a while."""
    original = vars(owner)[name]
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, original)
