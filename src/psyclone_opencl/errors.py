"""Located messages, and the exceptions that carry them."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

#: The kinds of warning. Users give these names to --quiet-warning and --fail-on, so keep them.
WARNING_KINDS = (
    "transfer",
    "host-kernel",
    "host-path",
    "no-invoke",
    "duplicate-module",
    "duplicate-procedure",
    "private-variable",
    "long-line",
    "assumed-main",
    "metadata",
    "one-rank",
)
_MOST_OF_A_KIND = 5
_MOST_PLACES = 4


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
    #: For a warning, one of WARNING_KINDS.
    kind: str = ""

    def render(self, severity: str) -> str:
        tag = f" [{self.kind}]" if self.kind else ""
        lines = [f"{self.location or 'psyclone-opencl'}: {severity}: {self.cause}{tag}"]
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


class FatalWarning(Error):
    """There are warnings of a kind that the user has asked to fail on."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        self.diagnostics = diagnostics
        counted = f"{len(diagnostics)} warning{'s' * (len(diagnostics) > 1)}"
        kinds = ", ".join(dict.fromkeys(item.kind for item in diagnostics))
        super().__init__(f"stopped, as asked, by {counted} of kind {kinds}")


def of_kind(kind: str, diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """The same diagnostics, with `kind` for those that have none."""
    return [replace(item, kind=item.kind or kind) for item in diagnostics]


def grouped(warnings: Iterable[Diagnostic]) -> Iterator[str]:
    """The messages to print: one for warnings that differ only in place, and a few of each kind."""
    kinds: dict[str, dict[tuple[str, str], list[Diagnostic]]] = defaultdict(dict)
    for item in dict.fromkeys(warnings):
        kinds[item.kind].setdefault((item.cause, item.remedy), []).append(item)
    for kind, by_text in kinds.items():
        groups = list(by_text.values())
        # Those with no kind are about PSyclone scripts, so the command could not list the rest.
        shown = _MOST_OF_A_KIND if kind else len(groups)
        for first, *repeats in groups[:shown]:
            yield first.render("warning") + f"\n  also at: {_places(repeats)}" * bool(repeats)
        if rest := [item for group in groups[shown:] for item in group]:
            yield (
                f"psyclone-opencl: warning: {len(rest)} more of this kind, at {_places(rest)}; "
                f"the command's --all-warnings lists them [{kind}]"
            )


def _places(items: Sequence[Diagnostic]) -> str:
    places = list(dict.fromkeys(str(item.location or "no one line") for item in items))
    unlisted = len(places) - _MOST_PLACES
    return ", ".join(places[:_MOST_PLACES]) + f" and {unlisted} more" * (unlisted > 0)


def warn(diagnostics: Iterable[Diagnostic]) -> None:
    """Print the warnings on stderr, grouped."""
    for text in grouped(diagnostics):
        print(text, file=sys.stderr)
