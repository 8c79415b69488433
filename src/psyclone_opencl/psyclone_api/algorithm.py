"""Hands our text of the algorithm layer to PSyclone, in place of the PSyIR that it would print."""

from pathlib import Path
from typing import TYPE_CHECKING

from psyclone.domain.common.algorithm import AlgorithmInvokeCall
from psyclone.domain.common.transformations import AlgTrans
from psyclone.psyGen import InvokeSchedule
from psyclone.psyir.frontend.fortran import FortranReader
from psyclone.psyir.nodes import CodeBlock, FileContainer, Node

from psyclone_opencl.errors import Diagnostic, Error, Refusal
from psyclone_opencl.psyclone_api.search import PsyirNode, generator_run
from psyclone_opencl.psyclone_api.verbatim import Verbatim
from psyclone_opencl.source.sources import SourceFile
from psyclone_opencl.source.statements import split
from psyclone_opencl.source.syntax import descendants, rule_of, word

if TYPE_CHECKING:
    from psyclone_opencl.psyclone_api.handover import Handover


class AlgorithmText(Verbatim):
    """The whole of an algorithm file, as we have rewritten it."""

    handover: "Handover | None" = None


def check_algorithm(node: object) -> None:
    """Raise Error unless `node` is the tree of a whole algorithm file, not yet rewritten."""
    if not isinstance(node, FileContainer):
        kind = type(node).__name__
        raise Error(f"the node must be the FileContainer of an algorithm file, but it is a {kind}")
    if node.walk(InvokeSchedule):
        raise Error("this is a PSy layer; apply GOOpenCLTrans to its schedules instead")
    if rewritten_text(node):
        raise Error("this algorithm layer has been rewritten already; apply it only once")


def source_path(node: PsyirNode) -> Path:
    """The file that an algorithm's tree was read from. PSyIR itself keeps only its last name."""
    run = generator_run()
    if run and run.algorithm is node:
        return run.path
    for parsed in (each.ast for each in node.walk(Node) if each.ast is not None):
        reader = getattr(getattr(parsed, "item", None), "reader", None)
        path = Path(str(getattr(reader, "id", "")))
        if path.name == node.name and path.is_file():
            return path.absolute()
    raise Error(
        "cannot find the file that this algorithm layer was read from; "
        "read it with FortranReader().psyir_from_file"
    )


def replace_by_text(psyir: PsyirNode, text: str) -> None:
    """PSyclone writes strict UTF-8, so other bytes, as in Latin-1 comments, become '?'."""
    psyir.pop_all_children()
    psyir.addchild(AlgorithmText(text.encode(errors="replace").decode().rstrip().split("\n")))


def rewritten_text(psyir: PsyirNode) -> AlgorithmText | None:
    """What `replace_by_text` has put into an algorithm's tree."""
    return next(iter(psyir.walk(AlgorithmText)), None)


def changed_text(psyir: PsyirNode, path: Path) -> str | None:
    """The algorithm as Fortran, if the user's script has transformed it."""
    fresh = FortranReader().psyir_from_file(str(path))
    if psyir.walk(AlgorithmInvokeCall):
        AlgTrans().apply(fresh)
    text = psyir.debug_string()
    is_same = list(map(str, split(text))) == list(map(str, split(fresh.debug_string())))
    return None if is_same else text


def refuse_skipped_invokes(file: SourceFile) -> None:
    """PSyclone leaves an invoke as it is inside any construct that it does not represent."""
    psyir = FortranReader().psyir_from_source("\n".join(map(str, file.statements)))
    blocks = (block.parse_tree_nodes for block in psyir.walk(CodeBlock))
    calls = (
        node for block in blocks for node in descendants(block) if rule_of(node) == "Call_Stmt"
    )
    cause = "PSyclone does not replace an invoke in this construct"
    remedy = "import trans_alg from psyclone_opencl.script in the script, as well as trans"
    skipped = [call for call in calls if word(call.children[0]) == "invoke"]
    if skipped:
        raise Refusal(*(Diagnostic(file.locate(call), cause, remedy) for call in skipped))
