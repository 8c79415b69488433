"""Hands our text of the algorithm layer to PSyclone, in place of the PSyIR that it would print."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from psyclone.domain.common.transformations import AlgTrans
from psyclone.psyir.frontend.fortran import FortranReader
from psyclone.psyir.nodes import CodeBlock

from psyclone_opencl.errors import Diagnostic, Error, Refusal
from psyclone_opencl.host.invokes import Invoke, invokes_of
from psyclone_opencl.host.plan import plan_host
from psyclone_opencl.host.psy_calls import PsyCall, boundaries_of, psyclone_calls
from psyclone_opencl.host.scopes import Names
from psyclone_opencl.ir.boundary import Boundary
from psyclone_opencl.psyclone_api.verbatim import Verbatim
from psyclone_opencl.source.sources import SourceFile, Sources
from psyclone_opencl.source.statements import split
from psyclone_opencl.source.syntax import descendants, sort, word


def replace_by_text(psyir: Any, text: str) -> None:
    """PSyclone writes strict UTF-8, so other bytes, as in Latin-1 comments, become '?'."""
    psyir.pop_all_children()
    psyir.addchild(Verbatim(text.encode(errors="replace").decode().rstrip().split("\n")))


def changed_text(psyir: Any, path: Path) -> str | None:
    """The algorithm as Fortran, if the user's script has transformed it."""
    fresh = FortranReader().psyir_from_file(str(path))
    AlgTrans().apply(fresh)
    text = psyir.debug_string()
    is_same = list(map(str, split(text))) == list(map(str, split(fresh.debug_string())))
    return None if is_same else text


def moved(calls: list[PsyCall], invokes: list[Invoke]) -> list[PsyCall]:
    """The same calls for the invokes of a transformed algorithm; the PSy layer is unchanged."""
    if [_kernels(call.invoke) for call in calls] != [_kernels(invoke) for invoke in invokes]:
        raise Error("the script has changed the algorithm's invokes, but not their PSy layer")
    return [replace(call, invoke=invoke) for call, invoke in zip(calls, invokes, strict=True)]


def _kernels(invoke: Invoke) -> list[str]:
    return [kernel.name for kernel in invoke.kernels]


def every_branch(path: Path, sources: Sources) -> tuple[Names, SourceFile]:
    """PSyclone leaves preprocessing to the compiler, so the macros are unknown."""
    names = Names(Sources(sources.folders, sources.trees, None, sources.include_folders))
    names.preferred = [names.sources.file(path)]
    return names, names.preferred[0]


def host_boundaries(path: Path, sources: Sources) -> tuple[dict[str, Boundary], list[Diagnostic]]:
    """What each invoke must transfer when no host code is rewritten, and the warnings."""
    names, file = every_branch(path, sources)
    invokes = invokes_of(names, file)
    plan = plan_host(names, invokes, lambda _: False)
    return boundaries_of(psyclone_calls(names, file, invokes), plan), plan.warnings


def refuse_skipped_invokes(file: SourceFile) -> None:
    """PSyclone leaves an invoke as it is inside any construct that it does not represent."""
    psyir = FortranReader().psyir_from_source("\n".join(map(str, file.statements)))
    blocks = (block.parse_tree_nodes for block in psyir.walk(CodeBlock))
    calls = (node for block in blocks for node in descendants(block) if sort(node) == "Call_Stmt")
    cause = "PSyclone does not replace an invoke in this construct"
    remedy = "import trans_alg from psyclone_opencl.script in the script, as well as trans"
    skipped = [call for call in calls if word(call.children[0]) == "invoke"]
    if skipped:
        raise Refusal(*(Diagnostic(file.locate(call), cause, remedy) for call in skipped))
