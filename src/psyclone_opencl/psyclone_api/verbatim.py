"""A PSyIR node that PSyclone prints as it is."""

from collections.abc import Sequence

from psyclone.psyir.nodes import CodeBlock


class Verbatim(CodeBlock):
    """Finished Fortran. Parsing it into PSyIR would be slow, and PSyIR cannot hold all of it."""

    def __init__(self, lines: Sequence[str]) -> None:
        super().__init__([], CodeBlock.Structure.STATEMENT)
        self.lines = list(lines)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Verbatim) and self.lines == other.lines

    def get_fortran_lines(self) -> list[str]:
        return self.lines
