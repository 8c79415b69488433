"""Turns `a * b + c` into one multiply-add, except across the source's parentheses.

A driver left to do this would choose differently in each build of a kernel, and the result would
then depend on tuning.
"""

from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.launch import Launch


def contract(launch: Launch) -> Launch:
    return launch.rewritten(_contracted)


def _contracted(node: ir.Node) -> ir.Node:
    if isinstance(node, ir.Binary) and node.type.is_real and node.op in ("+", "-"):
        right = node.right if node.op == "+" else _negated(node.right)
        for product, addend in ((node.left, right), (right, node.left)):
            if factors := _factors(product):
                return ir.Builtin("muladd", (*factors, addend), node.type)
    return node


def _factors(node: ir.Expr) -> tuple[ir.Expr, ir.Expr] | None:
    if isinstance(node, ir.Binary) and node.op == "*":
        return node.left, node.right
    if isinstance(node, ir.Unary) and (inner := _factors(node.operand)):
        return _negated(inner[0]), inner[1]
    return None


def _negated(node: ir.Expr) -> ir.Expr:
    return ir.Unary("-", node, node.type)
