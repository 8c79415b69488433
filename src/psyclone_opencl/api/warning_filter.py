"""Shows the warnings that the user wants, keeps them for the result, and fails on those asked."""

from collections.abc import Mapping, Sequence

from psyclone_opencl.api.keywords import listed
from psyclone_opencl.errors import WARNING_KINDS, Diagnostic, FatalWarning, OptionError, grouped
from psyclone_opencl.toolchain.settings import Progress, Settings
from psyclone_opencl.toolchain.stage import load_options


class WarningFilter(Progress):
    """Passes everything else on to `shown`."""

    def __init__(
        self,
        keywords: Mapping[str, object],
        settings: Settings,
        shown: Progress,
        *,
        is_our_build: bool = False,
    ) -> None:
        self._shown = shown
        self._shows_all = bool(keywords.get("all_warnings"))
        self._fatal = _kinds("fail_on", keywords)
        if "transfer" in self._fatal:
            self._fatal.add("host-kernel")  # Such a kernel's fields move in every call.
            if load_options(settings).sync != "auto":
                raise OptionError("failing on 'transfer' needs sync=auto, which finds transfers")
        self._quiet = _kinds("quiet_warnings", keywords)
        if is_our_build:
            self._quiet.add("private-variable")  # It asks for a step that our build takes itself.
        self._quiet -= self._fatal
        self.kept: tuple[Diagnostic, ...] = ()

    def step(self, text: str, done: int = 0, total: int = 0) -> None:
        self._shown.step(text, done, total)

    def message(self, text: str) -> None:
        self._shown.message(text)

    def warnings(self, items: Sequence[Diagnostic]) -> None:
        wanted = [item for item in dict.fromkeys(items) if item.kind not in self._quiet]
        self.kept += tuple(wanted)
        if self._shows_all:
            self._shown.warnings(wanted)
        else:
            for text in grouped(wanted):
                self.message(text)
        if fatal := [item for item in wanted if item.kind in self._fatal]:
            raise FatalWarning(*fatal)


def _kinds(name: str, keywords: Mapping[str, object]) -> set[str]:
    kinds = set(listed(name, keywords.get(name)))
    if unknown := kinds - {*WARNING_KINDS, "all"}:
        choices = ", ".join(WARNING_KINDS)
        raise OptionError(f"'{min(unknown)}' is no kind of warning; the kinds are {choices}")
    return {*WARNING_KINDS, ""} if "all" in kinds else kinds
