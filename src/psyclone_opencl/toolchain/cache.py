"""Where the compiled runtime and the default build folders are kept."""

import contextlib
import os
import shutil
import tempfile
import time
from pathlib import Path

from psyclone_opencl.files import MachineError, make_folder

_UNUSED_SECONDS = 30 * 24 * 3600


def cached_folder(kind: str, name: str, fallback: Path | None = None) -> Path:
    """A writable folder in the user's cache; failing that, in `fallback` or the temporary one."""
    root = _cache_root()
    if root is not None:
        with contextlib.suppress(OSError):
            return _claimed(root / kind / name)
    folder = (fallback or _temporary_root()) / kind / name
    try:
        return _claimed(folder)
    except OSError as error:
        raise MachineError(f"cannot write to {folder}: {error.strerror}") from error


def _cache_root() -> Path | None:
    chosen = os.environ.get("PSYCLONE_OPENCL_CACHE")
    if chosen:
        return None if chosen.lower() in ("off", "0", "no", "false") else Path(chosen).absolute()
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(base, "psyclone-opencl") if os.path.isabs(base) else None


def _temporary_root() -> Path:
    """Programs are run from here, so it must be this user's alone."""
    root = Path(tempfile.gettempdir(), f"psyclone-opencl-{os.getuid()}")
    with contextlib.suppress(OSError):
        root.mkdir(mode=0o700)
    make_folder(root)
    status = root.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o022:
        raise MachineError(
            f"{root} can be written by others; set PSYCLONE_OPENCL_CACHE to a folder of your own"
        )
    return root


def _claimed(folder: Path) -> Path:
    """Create the folder and mark it as used now, which also proves that it can be written."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / ".used").touch()
    if is_new:
        _remove_unused(folder.parent)
    return folder


def _remove_unused(parent: Path) -> None:
    for stamp in parent.glob("*/.used"):
        with contextlib.suppress(OSError):
            if time.time() - stamp.stat().st_mtime > _UNUSED_SECONDS:
                shutil.rmtree(stamp.parent)
