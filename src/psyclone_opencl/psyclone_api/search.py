"""Where to look for sources when PSyclone, not our command, is in charge."""

import inspect
from pathlib import Path
from typing import Any

from psyclone.configuration import Config
from psyclone.gocean1p0 import GOKern
from psyclone.parse import ModuleManager

from psyclone_opencl.errors import Error
from psyclone_opencl.psyclone_api.kernels import kernel_path
from psyclone_opencl.source.sources import Sources


def script_algorithm(node: Any) -> Path:
    """The algorithm file that PSyclone is running a script for."""
    path = algorithm_path()
    if path is None:
        raise Error(f"the script needs `psyclone -s`; apply GOOpenCLTrans to {node.name} instead")
    return path


def algorithm_path() -> Path | None:
    """As `script_algorithm`, where PSyclone's generator may not be running."""
    arguments = _generator_arguments()
    return Path(arguments["filename"]) if arguments else None


def script_sources(node: Any) -> Sources:
    """The folders of the algorithm and the kernels, and PSyclone's -d and -I folders."""
    arguments = _generator_arguments()
    files = [Path(arguments["filename"])] if arguments else []
    files += [path for kern in node.root.walk(GOKern) if (path := kernel_path(kern))]
    folders = [path.parent for path in files]
    if not arguments:
        folders += map(Path, ModuleManager.get()._original_search_paths)
    trees = map(Path, arguments.get("kernel_paths") or ())
    includes = map(Path, Config.get().include_paths)
    unique = {folder.resolve(): folder for folder in reversed(folders)}
    return Sources(reversed(unique.values()), trees, include_folders=includes)


def _generator_arguments() -> dict[str, Any]:
    """PSyclone tells a script neither its file nor its search path, but its caller has them."""
    frame = inspect.currentframe()
    while frame:
        if (
            frame.f_code.co_name == "generate"
            and frame.f_globals["__name__"] == "psyclone.generator"
        ):
            return dict(frame.f_locals)
        frame = frame.f_back
    return {}
