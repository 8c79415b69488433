"""Reads the fields that a program has saved; host/saved_fields.py describes the file."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from psyclone_opencl.files import read_bytes

if TYPE_CHECKING:
    from numpy.typing import NDArray

_HEAD = struct.Struct("=3i")


def read_fields(path: Path, names: Sequence[str]) -> dict[str, NDArray[Any]]:
    """Those that were written whole, as arrays indexed [i, j]."""
    import numpy as np  # Imported late: it would slow the start of every command.

    found, rest = {}, memoryview(read_bytes(path) or b"")
    for name in names:
        if len(rest) < _HEAD.size:
            break
        size, nx, ny = _HEAD.unpack_from(rest)
        end = _HEAD.size + size * nx * ny
        if len(rest) < end:
            break
        values = np.frombuffer(rest[_HEAD.size : end], f"f{size}")
        found[name], rest = values.reshape((nx, ny), order="F").copy(), rest[end:]
    return found
