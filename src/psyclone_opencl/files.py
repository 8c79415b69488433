"""Digests, records, locks and writes that never leave a file half-written."""

import contextlib
import fcntl
import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from psyclone_opencl.errors import Error

_RECORD_VERSION = 1
_PARTIAL = ".psyclone-opencl-partial-"


class MachineError(Error):
    """A tool is missing or failed, or a folder cannot be written."""


def encode(text: str) -> bytes:
    """UTF-8, with the bytes of a user's other encoding put back as they were."""
    return text.encode("utf-8", "surrogateescape")


def read_bytes(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except OSError:
        return None


def file_digest(path: Path) -> str | None:
    content = read_bytes(path)
    return None if content is None else hashlib.sha256(content).hexdigest()


def digest(*parts: object) -> str:
    """A short key for values whose `repr` is the same in every process."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def write_files(contents: Mapping[Path, bytes]) -> list[Path]:
    """Bring files up to date and return those that changed.

    All are staged before the first is replaced, so a full disk changes none of them.
    """
    changed = [path for path, content in contents.items() if read_bytes(path) != content]
    with contextlib.ExitStack() as stack:
        drafts = [stack.enter_context(_draft(path, contents[path])) for path in changed]
        for path, draft in zip(changed, drafts, strict=True):
            with _writing(path):
                draft.replace(path)
    return changed


def create_file(path: Path, content: bytes) -> bool:
    """Write a file that does not exist yet. False if it does, even if it has only just appeared."""
    with _draft(path, content) as draft:
        with contextlib.suppress(OSError):
            os.link(draft, path)
            return True
        # The name is taken, or the file system has no hard links: reserve it, then fill it.
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            return False
        draft.replace(path)
    return True


@contextlib.contextmanager
def _draft(path: Path, content: bytes) -> Iterator[Path]:
    """A finished file beside `path`, which is removed unless it has been renamed."""
    if path.is_dir():
        raise MachineError(f"cannot write {path}: it is a folder")
    draft = path.with_name(f"{_PARTIAL}{uuid.uuid4().hex}")
    try:
        with _writing(path):
            draft.write_bytes(content)
            yield draft
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MachineError(f"cannot write {path}: {error.strerror}") from error


def read_record(path: Path) -> dict[str, Any]:
    """What `write_record` stored; nothing if it is missing, damaged or of another version."""
    try:
        stored = json.loads(read_bytes(path) or b"")
        return dict(stored["content"]) if stored["version"] == _RECORD_VERSION else {}
    except (ValueError, KeyError, TypeError):
        return {}


def write_record(path: Path, content: Mapping[str, Any]) -> None:
    write_files({path: json.dumps({"version": _RECORD_VERSION, "content": content}).encode()})


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise MachineError(f"cannot create the folder {folder}: {error.strerror}") from error


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Create `folder` and be its only writer. The lock ends with the process, however it ends."""
    make_folder(folder)
    try:
        handle = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise MachineError(f"cannot open the folder {folder}: {error.strerror}") from error
    try:
        with contextlib.suppress(OSError):  # Some cluster file systems have no locks.
            fcntl.flock(handle, fcntl.LOCK_EX)
        for abandoned in folder.glob(f"{_PARTIAL}*"):
            with contextlib.suppress(OSError):
                abandoned.unlink()
        yield
    finally:
        os.close(handle)
