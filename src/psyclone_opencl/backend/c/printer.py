"""Expressions, statements and declarations as OpenCL C."""

import math
import struct
from collections.abc import Iterable, Iterator

from psyclone_opencl.backend.c.library import function_name
from psyclone_opencl.ir import kernel as ir
from psyclone_opencl.ir.kernel import Type

# How tightly C binds. Bit operations, and && inside ||, get parentheses that C does not need,
# because compilers warn without them.
_SELECT, _LOGICAL, _BITS, _COMPARE, _SUM, _PRODUCT, _PREFIX, ATOM = range(8)
_LEVELS = {
    **dict.fromkeys(("&&", "||"), _LOGICAL),
    **dict.fromkeys("&|^", _BITS),
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), _COMPARE),
    **dict.fromkeys("+-", _SUM),
    **dict.fromkeys("*/%", _PRODUCT),
}
_NARROW = (Type.I8, Type.I16)  # C computes these as int.

#: C, and how tightly its outermost operator binds.
Text = tuple[str, int]


def literal(value: int | float | bool, type: Type) -> str:
    """C that has exactly this value, and this type unless it is narrower than int."""
    if type is Type.BOOL:
        return "true" if value else "false"
    if type.is_real:
        return _real(float(value), type)
    suffix = "L" if type is Type.I64 else ""
    if type not in _NARROW and value == -(1 << (8 * type.bytes - 1)):
        return f"({value + 1}{suffix} - 1)"
    return f"{value}{suffix}"


def _real(value: float, type: Type) -> str:
    if not math.isfinite(value):
        name = "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
        return f"(({type.value}){name})"
    if type is Type.F64:
        return repr(value)
    for digits in range(6, 9):
        short = float(f"{value:.{digits}g}")
        if abs(short) < 3.4e38 and struct.unpack("f", struct.pack("f", short))[0] == value:
            return f"{short!r}f"
    return f"{float(f'{value:.9g}')!r}f"


class Printer:
    """Prints the nodes of `ir.kernel`, with as few parentheses as keep their meaning."""

    def expr(self, node: ir.Expr) -> str:
        return self._text(node)[0]

    def body(self, statements: Iterable[ir.Stmt]) -> list[str]:
        return [line for statement in statements for line in self._statement(statement)]

    def declare(self, variables: Iterable[ir.Local]) -> list[str]:
        return [
            f"{item.type.value} {item.name}{'' if item.length is None else f'[{item.length}]'};"
            for item in variables
        ]

    def _operand(self, node: ir.Expr, least: int) -> str:
        text, level = self._text(node)
        return text if level >= least else f"({text})"

    def _call(self, name: str, args: Iterable[ir.Expr]) -> str:
        return f"{name}({', '.join([self.expr(arg) for arg in args])})"

    def _text(self, node: ir.Expr) -> Text:
        match node:
            case ir.Var(name):
                return name, ATOM
            case ir.Element(array, offset):
                return f"{array}[{self.expr(offset)}]", ATOM
            case ir.Address(name, _, is_array):
                return (name, ATOM) if is_array else (f"&{name}", _PREFIX)
            case ir.Paren(operand):
                return self._operand(operand, ATOM), ATOM
            case ir.Cast(operand, Type.I64) if operand.type in (*_NARROW, Type.I32):
                return self._call("psy_long", [operand]), ATOM
            case ir.Cast(operand, type):
                return f"({type.value}){self._operand(operand, _PREFIX)}", _PREFIX
            case ir.Builtin(name, args, type):
                return self._call(function_name(name, type), args), ATOM
            case ir.Call(name, args):
                return self._call(name, args), ATOM
        text, level = self._operation(node)
        if node.type in _NARROW:
            return f"({node.type.value})({text})", _PREFIX
        return text, level

    def _operation(self, node: ir.Expr) -> Text:
        match node:
            case ir.Const(value, type):
                text = literal(value, type)
                return text, _PREFIX if text.startswith("-") else ATOM
            case ir.Unary(op, operand):
                return op + self._operand(operand, ATOM), _PREFIX
            case ir.Binary():
                return self._binary(node)
            case ir.Select(condition, if_true, if_false):
                parts = [self._operand(part, _COMPARE) for part in (condition, if_true, if_false)]
                return "{} ? {} : {}".format(*parts), _SELECT
        raise TypeError(f"{node!r} must be lowered before it is printed")

    def _binary(self, node: ir.Binary) -> Text:
        level = _LEVELS[node.op]
        left, right = level, level + 1
        if level in (_BITS, _COMPARE):
            left = right = _SUM if level == _COMPARE else _PREFIX
            if node.left.type is Type.BOOL:
                left = right = ATOM
        elif level == _LOGICAL and getattr(node.left, "op", None) != node.op:
            left = right
        text = f"{self._operand(node.left, left)} {node.op} {self._operand(node.right, right)}"
        return text, level

    def _nested(self, statements: ir.Body) -> list[str]:
        return [f"  {line}" for line in self.body(statements)]

    def _statement(self, node: ir.Stmt) -> list[str]:
        match node:
            case ir.Assign(target, value):
                return [f"{self.expr(target)} = {self.expr(value)};"]
            case ir.CallStatement(name, args):
                return [f"{self._call(name, args)};"]
            case ir.If():
                return list(self._if(node))
            case ir.Do():
                return self._loop(node, self._control(node))
            case ir.Loop():
                return self._loop(node, ";;")
            case ir.Block(label, body):
                return [*self.body(body), f"{label}: ;"]
            case ir.Leave(label):
                return [f"goto {label};"]
        raise TypeError(f"{node!r} is not a statement")

    def _loop(self, node: ir.Do | ir.Loop, control: str) -> list[str]:
        return [
            f"{'PSY_SERIAL ' * node.is_serial}for ({control}) {{",
            *self._nested(node.body),
            "}",
        ]

    def _if(self, node: ir.If) -> Iterator[str]:
        for number, branch in enumerate(node.branches):
            yield f"{'} else ' if number else ''}if ({self.expr(branch.condition)}) {{"
            yield from self._nested(branch.body)
        if node.otherwise:
            yield "} else {"
            yield from self._nested(node.otherwise)
        yield "}"

    def _control(self, node: ir.Do) -> str:
        var, stop = node.var.name, self._operand(node.stop, _SUM)
        step = self._operand(node.step, _SUM)
        if isinstance(node.step, ir.Const):
            test = f"{var} {'<=' if node.step.value > 0 else '>='} {stop}"
        else:
            test = f"{step} > 0 ? {var} <= {stop} : {var} >= {stop}"
        return f"{var} = {self.expr(node.start)}; {test}; {var} += {step}"
