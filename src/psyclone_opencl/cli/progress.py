"""Progress on stderr: a bar on a terminal, plain lines in a log."""

import contextlib
import sys
from collections.abc import Iterator

from psyclone_opencl.toolchain.settings import MessagePrinter, Progress


class _Lines(MessagePrinter):
    def step(self, text: str, done: int = 0, total: int = 0) -> None:
        self.message(f"psyclone-opencl: {f'[{done}/{total}] ' if total else ''}{text}")


class _Bar(MessagePrinter):
    """While the bar is up, rich puts whatever is printed on stderr above it."""

    def __init__(self) -> None:
        from rich import console, progress

        self.bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.BarColumn(),
            progress.TimeElapsedColumn(),
            progress.TextColumn("{task.description}", markup=False),
            console=console.Console(stderr=True, soft_wrap=True),
            transient=True,
            redirect_stdout=False,
        )
        self.task = self.bar.add_task("", total=None)

    def step(self, text: str, done: int = 0, total: int = 0) -> None:
        self.bar.start()
        # A task that reaches its total would stop the spinner before the next stage.
        self.bar.update(self.task, description=text, completed=done, total=total + 0.01)

    def finish(self) -> None:
        self.bar.stop()


@contextlib.contextmanager
def showing_progress(quiet: bool = False) -> Iterator[Progress]:
    if quiet or not sys.stderr.isatty():
        yield MessagePrinter() if quiet else _Lines()
        return
    display = _Bar()
    try:
        yield display
    finally:
        display.finish()
