"""Writes into the kernel output folder, which other generations may be using at the same time."""

import itertools
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from psyclone_opencl.errors import Error


def write_numbered(folder: Path, text: str, own: Path | None) -> Path | None:
    """See that some opencl_kernels_<n>.cl holds `text`, and return it if it is the caller's own.

    `own` is the result of the caller's last call, which the new text supersedes. A name is
    claimed by linking a finished file to it, which fails if another generation was quicker.
    """
    content = _encoded(text)
    own = own if own and own.parent == folder else None
    if any(_holds(path, content) for path in folder.glob("opencl_kernels_*.cl") if path != own):
        if own:
            own.unlink(missing_ok=True)
        return None
    if own:
        write_named(own, text)
        return own
    with _draft(folder, content) as draft:
        for number in itertools.count():
            path = folder / f"opencl_kernels_{number}.cl"
            if _claim(draft, path):
                return path
            if _holds(path, content):
                break
    return None


def write_named(path: Path, text: str) -> None:
    """Replace a file in one step, unless it is up to date."""
    if not _holds(path, _encoded(text)):
        with _draft(path.parent, _encoded(text)) as draft:
            draft.replace(path)


def _claim(draft: Path, path: Path) -> bool:
    try:
        os.link(draft, path)
    except FileExistsError:
        return False
    except OSError:  # The file system has no hard links: reserve the name, then fill it.
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            return False
        draft.replace(path)
    return True


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def _holds(path: Path, content: bytes) -> bool:
    try:
        return path.stat().st_size == len(content) and path.read_bytes() == content
    except OSError:
        return False


@contextmanager
def _draft(folder: Path, content: bytes) -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix=".psyclone-opencl-draft-", dir=folder) as scratch:
            draft = Path(scratch, "draft")
            draft.write_bytes(content)
            yield draft
    except OSError as error:
        raise Error(f"cannot write to the folder {folder}: {error.strerror}") from error
