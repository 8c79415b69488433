"""Located messages, and the exceptions that carry them."""

import sys
from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Location:
    """A line of the user's source."""

    path: str
    line: int
    text: str = ""

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


@dataclass(frozen=True)
class Diagnostic:
    """What is wrong or costly, where, and what the user can do about it."""

    location: Location | None
    cause: str
    remedy: str = ""

    def render(self, severity: str) -> str:
        lines = [f"{self.location or 'psyclone-opencl'}: {severity}: {self.cause}"]
        if self.location and self.location.text:
            lines.append(f"    {self.location.text.strip()}")
        if self.remedy:
            lines.append(f"  remedy: {self.remedy}")
        return "\n".join(lines)


class Error(Exception):
    """A fault of the input or the machine. Its text is the whole message for the user."""


class OptionError(Error):
    """An option is unknown, has a bad value, or conflicts with another."""


class Refusal(Error):
    """Source that cannot be translated, with every problem that was found."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        self.diagnostics = tuple(dict.fromkeys(diagnostics))
        super().__init__("\n".join(item.render("error") for item in self.diagnostics))


def warn(diagnostics: Iterable[Diagnostic]) -> None:
    """Print each distinct warning on stderr."""
    for item in dict.fromkeys(diagnostics):
        print(item.render("warning"), file=sys.stderr)
