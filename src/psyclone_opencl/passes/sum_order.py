"""Marks the loops that may carry a real value from one iteration to the next, such as a sum.

Intel's compiler for CPUs vectorises such loops, which changes the order of the additions.
"""

from dataclasses import replace

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.launch import Launch, Store
from psyclone_opencl.ir.walk import walk


def keep_sum_order(launch: Launch) -> Launch:
    return launch.rewritten(_marked)


def _marked(node: ir.Node) -> ir.Node:
    if isinstance(node, ir.Do | ir.Loop):
        counter = node.var if isinstance(node, ir.Do) else None
        if any(_sets_one_place(part, counter) for part in walk(node.body)):
            return replace(node, is_serial=True)
    return node


def _sets_one_place(node: ir.Node, counter: ir.Var | None) -> bool:
    """Whether it may set the same real in every iteration. An element at the counter moves on."""
    match node:
        case ir.Assign(target):
            return target.type.is_real and all(part != counter for part in walk(target))
        case ir.CallStatement() | Store():
            return True
    return False
