"""What a Fortran compiler's flags say about how it reads the source."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

#: The remedy when something depends on flags that are unknown.
STATE_FLAGS = (
    "state your compiler's flags, even if there are none, with the option 'fflags' "
    "(--fflags, or `fflags = ...` in the configuration's [opencl] section)"
)
FIXED_SUFFIXES = (".f", ".for", ".ftn", ".fpp", ".f77")
_FORMS = {"-ffixed-form": True, "-fixed": True, "-Mfixed": True}
_FORMS |= {"-ffree-form": False, "-free": False, "-Mfree": False}
_LINE_LENGTH = re.compile(r"-ffixed-line-length[-=](\w+)|-(80|132)|-extend[-_]source|-Mextend")
_OPENMP = ("-fopenmp", "-fopenmp-simd", "-qopenmp", "-mp")
_BOUNDS = re.compile(
    r"(?<!\S)-(fcheck=\S+|check \S+|f(?:no-)?bounds-check|M(?:no)?bounds|CB)(?!\S)"
)
_NO_LIMIT = 2**31


@dataclass(frozen=True)
class CompilerFlags:
    """The flags that the user's files are compiled with, spelt as for gfortran, flang or ifx."""

    words: tuple[str, ...] = ()
    #: Whether these are all of them. If not, a macro that they do not mention is unknown.
    is_complete: bool = False

    def values(self, flag: str) -> list[str]:
        """What follows each `-I`, `-D` or the like."""
        return [value for _, value in self._pairs(flag)]

    @property
    def macros(self) -> dict[str, str | None]:
        """The text of a #define for each macro that they name, or None for one they undefine."""
        found: dict[str, str | None] = {}
        for flag, value in self._pairs("-D", "-U"):
            head, equals, body = value.partition("=")
            definition = f"{head} {body if equals else 1}"
            found[head.partition("(")[0]] = definition if flag == "-D" else None
        return found

    def is_fixed_form(self, path: Path) -> bool:
        chosen = [_FORMS[word] for word in self.words if word in _FORMS]
        return chosen[-1] if chosen else path.suffix.lower() in FIXED_SUFFIXES

    @property
    def fixed_line_length(self) -> int | None:
        """The last column of a fixed-form line that counts, or None if that is unknown."""
        for match in filter(None, map(_LINE_LENGTH.fullmatch, reversed(self.words))):
            length = match[1] or match[2] or "132"
            return (int(length) if length.isdigit() else 0) or _NO_LIMIT
        return 72 if self.is_complete else None

    def preprocesses(self, path: Path) -> bool:
        """Whether a file is preprocessed because of its name or a flag."""
        by_name = path.suffix[1:2] == "F" or path.suffix == ".fpp"
        return by_name or self.has("-cpp", "-fpp")

    @property
    def has_openmp(self) -> bool:
        """Whether lines that start with `!$` are code."""
        return self.has(*_OPENMP)

    @property
    def saves_locals(self) -> bool:
        """Whether every local variable keeps its value from one call to the next."""
        return self.has("-fno-automatic", "-save", "-noauto", "-Msave")

    @property
    def checks_bounds(self) -> bool:
        """Whether the program checks its subscripts. The last flag that speaks of them counts."""
        found = _BOUNDS.findall(" ".join(self.words))
        named = [word for text in found for word in re.findall(r"[\w-]*(?:bounds|all|CB)", text)]
        return bool(named) and "no" not in named[-1]

    def has(self, *flags: str) -> bool:
        return not set(flags).isdisjoint(self.words)

    def _pairs(self, *flags: str) -> Sequence[tuple[str, str]]:
        pairs = zip(self.words, (*self.words[1:], ""), strict=False)
        return [(word[:2], word[2:] or after) for word, after in pairs if word[:2] in flags]
