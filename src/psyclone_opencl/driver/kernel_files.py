"""Names the .cl files in PSyclone's kernel folder, which other generations may be using too."""

import itertools
from pathlib import Path

from psyclone_opencl.files import create_file, encode, read_bytes, write_files


def write_numbered(folder: Path, text: str, own: Path | None) -> Path | None:
    """Make sure that some opencl_kernels_<n>.cl in `folder` holds `text`.

    Return that file if it was written for this caller, who passes it back as `own` next time so
    that it is replaced. Return None if another caller's file already held the same text.
    """
    content = encode(text)
    own = own if own and own.parent == folder else None
    others = (path for path in folder.glob("opencl_kernels_*.cl") if path != own)
    if any(read_bytes(path) == content for path in others):
        if own:
            own.unlink(missing_ok=True)
        return None
    if own:
        write_files({own: content})
        return own
    for number in itertools.count():
        path = folder / f"opencl_kernels_{number}.cl"
        if not path.exists() and create_file(path, content):
            return path
        if read_bytes(path) == content:  # Another generation has just written the same kernels.
            break
    return None
