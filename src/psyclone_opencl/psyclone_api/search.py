"""Learns from PSyclone which file it is working on, and where it looks for others."""

import inspect
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from psyclone.configuration import Config
from psyclone.gocean1p0 import GOKern
from psyclone.parse import ModuleManager
from psyclone.psyir.nodes import Node

from psyclone_opencl.psyclone_api.kernels import kernel_path

#: A node of one of PSyclone's trees. Other packages only pass it on.
PsyirNode: TypeAlias = Node


@dataclass(frozen=True)
class GeneratorRun:
    """What `psyclone.generator.generate`, which runs the scripts of `psyclone -s`, is doing."""

    path: Path
    kernel_paths: tuple[Path, ...]
    #: The tree of the algorithm layer; with some APIs there is none.
    algorithm: PsyirNode | None


@dataclass(frozen=True)
class SearchPath:
    """`trees` are searched at any depth, and `folders` are not."""

    folders: list[Path]
    trees: list[Path]
    include_folders: list[Path]


def generator_run() -> GeneratorRun | None:
    """PSyclone tells a script neither its file nor its search path, but its caller has them."""
    frame = inspect.currentframe()
    while frame:
        module = frame.f_globals.get("__name__")
        if (module, frame.f_code.co_name) == ("psyclone.generator", "generate"):
            local = frame.f_locals
            kernel_paths = tuple(map(Path, local["kernel_paths"] or ()))
            return GeneratorRun(Path(local["filename"]), kernel_paths, local.get("psyir"))
        frame = frame.f_back
    return None


def running_algorithm() -> Path | None:
    """The algorithm file that PSyclone is running a script for, if it is."""
    run = generator_run()
    return run.path if run else None


def search_path(node: PsyirNode) -> SearchPath:
    """The folders of the kernels in the tree of `node`, and PSyclone's -d and -I folders.

    From Python there is no -d, and the folders given to PSyclone's module manager stand in for it.
    """
    run = generator_run()
    folders = [path.parent for kern in node.root.walk(GOKern) if (path := kernel_path(kern))]
    if run is None:
        folders += map(Path, ModuleManager.get()._original_search_paths)
    trees = list(run.kernel_paths) if run else []
    return SearchPath(folders, trees, list(map(Path, Config.get().include_paths)))


def extend_search_path(folders: Iterable[Path]) -> None:
    """Let PSyclone's own transformations find the modules that we can."""
    ModuleManager.get().add_search_path(list(map(str, folders)))
