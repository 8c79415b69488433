"""Writes random, well-typed kernels whose every result Fortran defines.

Each expression comes with a bound on its magnitude, and is clamped before it could overflow.
"""

REALS, INTEGERS, LOGICAL = ("real(4)", "real(8)"), ("integer(4)", "integer(8)"), "logical"
NUMBERS = (*REALS, *INTEGERS)
HELD = 100  # The bound of every variable.
LARGEST = 10**8


def literal(value, type):
    return f"{value}_{type[-2]}"


def converted(text, type):
    return f"{'real' if type in REALS else 'int'}({text}, {type[-2]})"


def clamped(text, type):
    if type in INTEGERS:
        return f"mod({text}, {literal(HELD, type)})"
    limit = literal(float(HELD), type)
    return f"max(-{limit}, min({limit}, {text}))"


class Scope:
    """The statements of one procedure."""

    def __init__(self, random, functions, subroutines, fields):
        self.random, self.functions, self.subroutines = random, functions, subroutines
        self.fields = fields
        self.variables = {type: [f"v{n}{k}" for k in "ab"] for n, type in enumerate(NUMBERS)}
        self.variables[LOGICAL] = ["pa", "pb"]
        self.arrays = {
            type: (f"w{n}", random.randint(-3, 2), random.choice([3, 4, 6, 18]))
            for n, type in enumerate(NUMBERS)
        }
        self.inputs = {type: [] for type in (*NUMBERS, LOGICAL)}
        self.loops = []
        self.names = 0

    def declarations(self):
        lines = [f"{type} :: {', '.join(names)}" for type, names in self.variables.items()]
        lines += [f"{t} :: {w}({low}:{low + n - 1})" for t, (w, low, n) in self.arrays.items()]
        return [*lines, "integer :: k, k0, k1, k2, k3"]

    def start(self):
        """Give every variable a value that depends on the inputs."""
        lines = []
        for type, names in self.variables.items():
            for name in names:
                value = self.input(self.random.choice(NUMBERS))
                lines.append(f"{name} = {value}{' > 0' if type == LOGICAL else ''}")
        for type, (name, _, size) in self.arrays.items():
            value = f"{self.variables[type][0]} * k / {size}"
            lines.append(f"{name} = [({value}, k = {size}, 1, -1)]")
        return lines

    def results(self):
        """Lines that record variables besides the numbers and logicals."""
        return []

    def input(self, type):
        choices = [*self.inputs[type], self.constant(type)]
        if self.fields:
            where = f"(i{self.random.choice(['-1', '', '+1'])}, j{self.random.choice(['', '+2'])})"
            field = (self.random.choice("ab") if type in REALS else "m") + where
            choices += [field if type in ("real(8)", "integer(4)") else converted(field, type)] * 3
        return self.random.choice(choices)

    def constant(self, type):
        if type in INTEGERS:
            return literal(self.random.randint(0, 9), type)
        return literal(round(self.random.uniform(0, 9), self.random.choice([0, 1, 3, 12])), type)

    def element(self, type, depth):
        name, low, size = self.arrays[type]
        if depth <= 0 or self.random.random() < 0.5:
            return f"{name}({self.random.randrange(low, low + size)})"
        return f"{name}(modulo({self.number('integer(4)', depth - 1)[0]}, {size}) + ({low}))"

    def section(self, type, length):
        name, low, size = self.arrays[type]
        step = self.random.randint(1, max(1, (size - 1) // max(1, length - 1)))
        first = self.random.randint(low, low + size - 1 - step * (length - 1))
        last = first + step * (length - 1)
        if self.random.random() < 0.3:
            first, last, step = last, first, -step
        return f"{name}({first}:{last}:{step})"

    def number(self, type, depth):
        """An expression of exactly this type that can stand as an operand, and its bound."""
        if depth <= 0 or self.random.random() < 0.1:
            names = [self.random.choice(self.variables[type]), self.element(type, depth)]
            return self.random.choice([*names, *names, self.input(type)]), HELD
        forms = [self.chain] * 4 + [self.intrinsic] * 2 + [self.conversion, self.call, self.reduced]
        text, bound = self.random.choice(forms)(type, depth - 1)
        return (clamped(text, type), HELD) if bound > 10**4 else (text, bound)

    def operand(self, type, depth):
        """Of a type that mixed-mode arithmetic promotes to `type`."""
        order = [*INTEGERS, *REALS]
        return self.number(self.random.choice([type, *order[: order.index(type) + 1]]), depth)

    def divisor(self, type, depth):
        return f"(abs({self.number(type, depth)[0]}) + 1)"

    def chain(self, type, depth):
        terms, total = [], 0
        for number in range(self.random.randint(1, 3)):
            text, bound = self.operand(type, depth) if number else self.number(type, depth)
            for _ in range(self.random.randint(0, 2)):
                factor, size = self.operand(type, depth - 1)
                if self.random.random() < 0.4 or bound * size > LARGEST:
                    text = f"{text} / {self.divisor(type, depth - 1)}"
                else:
                    text, bound = f"{text} * {factor}", bound * size
            terms.append(f"{self.random.choice('+-' if number else '  -')} {text}")
            total += bound
        return f"({' '.join(terms).strip()})", total

    def intrinsic(self, type, depth):
        (x, p), (y, q) = self.number(type, depth), self.number(type, depth)
        # MAX and MIN may give either zero, so SIGN gets one from which the sign is gone.
        forms = [
            (f"abs({x})", p),
            (f"max({x}, {y})", p + q),
            (f"min({x}, {y})", p + q),
            (f"sign({x}, {y} + 0.5_{type[-2]})" if type in REALS else f"sign({x}, {y})", p),
            (f"dim({x}, {y})", p + q),
            (f"merge({x}, {y}, {self.condition(depth - 1)})", p + q),
            (f"mod({x}, abs({y}) + 1)", p),
            (f"modulo({x}, -abs({y}) - 1)", q + 1),
            (f"({x}**2)", p * p),
            (f"({clamped(x, type)}**{self.random.randint(0, 4)})", HELD**4),
        ]
        if type in REALS:
            power = f"mod({self.number('integer(4)', depth)[0]}, 3)"
            forms += [(f"sqrt(abs({x}))", p), (f"aint({x})", p), (f"anint({x})", p + 1)]
            forms += [(f"((abs({x}) + 1)**{power})", (p + 1) ** 2)]
        else:
            forms += [(f"{name}({x}, {y})", 2 * (p + q)) for name in ("iand", "ior", "ieor")]
            forms += [(f"ishft(abs({x}), int(mod({y}, 4_{type[-2]})))", 8 * p)]
        return self.random.choice(forms)

    def conversion(self, type, depth):
        source = self.random.choice(NUMBERS)
        text, bound = self.number(source, depth)
        if type in INTEGERS and source in REALS:
            name = self.random.choice(["int", "nint", "floor", "ceiling"])
            return f"{name}({text}, {type[-2]})", bound + 1
        return converted(text, type), bound

    def reduced(self, type, depth):
        u, v = (self.section(type, 3) for _ in range(2))
        forms = [f"sum({u})", f"maxval({u} - {v})", f"minval({u})", f"dot_product({u}, {v})"]
        forms += [f"sum({self.arrays[type][0]})", f"sum({u}, mask={v} > 0)", f"product({u})"]
        return self.random.choice(forms), HELD**3

    def argument(self, type, depth):
        return f"({clamped(self.number(type, depth)[0], type)})"

    def call(self, type, depth):
        choices = [item for item in self.functions if item[1] == type]
        if not choices:
            return self.chain(type, depth)
        name, _, (first, second, third) = self.random.choice(choices)
        arguments = [self.argument(first, depth), f"z={self.section(third, 3)}"]
        if self.random.random() < 0.5:
            arguments.append(f"y={self.argument(second, depth)}")
        return f"{name}({', '.join(arguments)})", HELD

    def condition(self, depth):
        form = self.random.random()
        if form < 0.15:
            return self.random.choice(self.variables[LOGICAL])
        if form < 0.4 and depth > 0:
            op = self.random.choice([".and.", ".or.", ".eqv.", ".neqv.", ".and. .not."])
            text = f"{self.condition(depth - 1)} {op} ({self.condition(depth - 1)})"
            return self.random.choice([text, f"({text})"])
        x, y = (self.number(self.random.choice(NUMBERS), depth - 1)[0] for _ in range(2))
        return f"{x} {self.random.choice(['<', '<=', '>', '.ge.', '==', '/='])} {y}"

    def block(self, depth, most=3):
        forms = [self.assignment] * 4 + [self.array_assignment, self.subroutine_call, self.jump]
        forms += [self.branch, self.select, self.loop, self.loop] if depth > 0 else []
        count = self.random.randint(1, most)
        return [line for _ in range(count) for line in self.random.choice(forms)(depth - 1)]

    def target(self, type):
        return self.random.choice([*self.variables[type], self.element(type, 1)])

    def assignment(self, depth):
        if self.random.random() < 0.15:
            return [f"{self.random.choice(self.variables[LOGICAL])} = {self.condition(2)}"]
        type, source = self.random.choice(NUMBERS), self.random.choice(NUMBERS)
        return [f"{self.target(type)} = {clamped(self.number(source, 2)[0], source)}"]

    def array_assignment(self, depth):
        type, other = self.random.choice(NUMBERS), self.random.choice(NUMBERS)
        length = self.random.randint(1, self.arrays[type][2])
        u, v, w = (self.section(type, length) for _ in range(3))
        scalar = converted(self.element(other, 0), type)
        text = f"{u} = {clamped(f'{v} - {w} * {scalar} / 7', type)}"
        return [self.random.choice([text, f"where ({self.section(type, length)} > 1) {text}"])]

    def subroutine_call(self, depth):
        if not self.subroutines:
            return self.assignment(depth)
        name, type, (first, _, third) = self.random.choice(self.subroutines)
        arguments = f"{self.argument(first, 1)}, z=({self.section(third, 3)})"
        return [f"call {name}({arguments}, s={self.target(type)})"]

    def jump(self, depth):
        jumps = [f"{word} {name}" for word in ("exit", "cycle") for name in ("", *self.loops)]
        if not self.loops and self.fields:
            return self.assignment(depth)
        jump = self.random.choice(jumps if self.loops else ["return"])
        return [f"if ({self.condition(1)}) {jump}"]

    def branch(self, depth):
        lines = [f"if ({self.condition(2)}) then", *self.block(depth)]
        for _ in range(self.random.randint(0, 2)):
            lines += [f"else if ({self.condition(2)}) then", *self.block(depth, 1)]
        if self.random.random() < 0.5:
            lines += ["else", *self.block(depth, 1)]
        return [*lines, "end if"]

    def select(self, depth):
        lines = [f"select case ({self.number('integer(4)', 1)[0]})"]
        for case in self.random.sample(["(:-3)", "(-2, 0)", "(1:4)", "(6:)", "default"], 3):
            lines += [f"case {case}", *self.block(depth, 1)]
        return [*lines, "end select"]

    def loop(self, depth):
        self.names += 1
        name, k = f"loop{self.names}", f"k{len(self.loops)}"
        first, last, step = (f"mod({self.number('integer(4)', 1)[0]}, 5)" for _ in range(3))
        heads = [
            [f"{name}: do {k} = {first}, {last}"],
            [f"{name}: do {k} = {first}, {last}, {self.random.choice([-1, -2, 2])}"],
            [f"{name}: do {k} = {first}, {last}, 2 * {step} + 1"],
            [
                f"{k} = 0",
                f"{name}: do while ({k} < 3 .and. ({self.condition(1)}))",
                f"{k} = {k} + 1",
            ],
        ]
        self.loops.append(name)
        self.inputs["integer(4)"].append(k)
        lines = [*self.random.choice(heads), *self.block(depth), f"end do {name}"]
        self.loops.pop()
        self.inputs["integer(4)"].pop()
        return [*lines, f"{self.target('integer(4)')} = {k}"]


def _procedure(random, name, functions, subroutines):
    """Append a function or subroutine of x, an optional y and an array z, and give its text."""
    is_function, type = random.random() < 0.7, random.choice(NUMBERS)
    x, y, z = (random.choice(NUMBERS) for _ in range(3))
    scope = Scope(random, list(functions), [] if is_function else list(subroutines), fields=False)
    scope.inputs[x] += ["x"] * 3
    scope.inputs[z] += ["z(1)", "z(3)"]
    lines = [
        f"pure function {name}(x, y, z) result(s)"
        if is_function
        else f"subroutine {name}(x, y, z, s)",
        f"{x}, intent(in) :: x",
        f"{y}, intent(in), optional :: y",
        f"{z}, intent(in) :: z({random.choice([':', '3', '*'])})",
        f"{type} :: s",
        *scope.declarations(),
        *scope.start(),
        f"if (present(y)) {scope.target(y)} = y",
        "s = x" if is_function else f"{scope.target(type)} = s",
        *scope.block(1),
        f"s = {clamped(scope.number(type, 2)[0], type)}",
        f"end {'function' if is_function else 'subroutine'}",
    ]
    (functions if is_function else subroutines).append((name, type, (x, y, z)))
    return lines


def kernel(random, scope_class=Scope):
    """A kernel in the short form of direct.py."""
    functions, subroutines, procedures = [], [], []
    for number in range(random.randint(0, 2)):
        procedures += _procedure(random, f"helper{number}", functions, subroutines)
    scope = scope_class(random, functions, subroutines, fields=True)
    lines = [*scope.declarations(), *scope.start(), *scope.block(2, most=4)]
    for type in NUMBERS:
        mark, (array, _, size) = "=>" if type in REALS else "#>", scope.arrays[type]
        lines += [f"{mark} {name}" for name in scope.variables[type]]
        lines += [f"{mark} sum({array} * [(k, k = 1, {size})])"]
        lines += [f"{mark} {scope.number(type, 2)[0]}"]
    lines += [f"?> {name}" for name in scope.variables[LOGICAL]]
    return "\n".join([*lines, *scope.results(), "---", "---", *procedures])
