"""Adds characters, complex numbers, pointers, allocatables and backward jumps to random kernels."""

from generator import HELD, Scope, clamped, converted

REAL, INTEGER = "real(8)", "integer(4)"
STRINGS = {"sa": 5, "sb": 3}
COMPLEX = {"za": 8, "zb": 8, "zc": 4}


class PhysicsScope(Scope):
    """The pointers `ptr` and `row` are aliases of the real(8) variables and of their array."""

    def declarations(self):
        return [
            *super().declarations(),
            f"target :: {', '.join(self.variables[REAL])}, {self.arrays[REAL][0]}",
            *(f"character({length}) :: {name}" for name, length in STRINGS.items()),
            *(f"complex({kind}) :: {name}" for name, kind in COMPLEX.items()),
            "real(8), pointer :: ptr, row(:)",
            "real(8), allocatable :: heap(:)",
            "real(8) :: kept = 1",
        ]

    def start(self):
        lines = [
            *super().start(),
            *(f"{name} = achar(97 + modulo(m(i,j), 3)) // ' ab'" for name in STRINGS),
            *(f"{z} = cmplx({self.input(REAL)}, {self.input(REAL)}, 8)" for z in COMPLEX),
            f"ptr => {self.variables[REAL][0]}",
            f"row => {self.section(REAL, 3)}",
            f"heap = {self.section(REAL, 2)}",
            f"kept = {self.input(REAL)}",
        ]
        self.targets = list(self.variables[REAL])
        self.variables[REAL] += ["ptr", "kept"]
        self.is_started = True
        return lines

    def results(self):
        return [
            *(f"#> iachar({s}({k}:{k}))" for s, n in STRINGS.items() for k in range(1, n + 1)),
            *(f"=> {part}({z})" for z in COMPLEX for part in ("real", "aimag")),
            "=> sum(heap) + size(heap) + row(2)",
        ]

    def section(self, type, length):
        through = type == REAL and length == 3 and hasattr(self, "is_started")
        return "row" if through and self.random.random() < 0.3 else super().section(type, length)

    def substring(self, depth):
        name, length = self.random.choice(list(STRINGS.items()))
        first, last = (f"1 + modulo({self.number(INTEGER, depth)[0]}, {length})" for _ in range(2))
        return self.random.choice([name, f"{name}({first}:)", f"{name}({first}:{last})"])

    def text(self, depth):
        if depth <= 0:
            letters = "".join(self.random.choices("ab c", k=self.random.randint(1, 4)))
            return self.random.choice([f"'{letters}'", self.substring(0)])
        a, b = self.text(depth - 1), self.text(depth - 1)
        return self.random.choice(
            [a, f"{a} // {b}", f"trim({a})", f"adjustl({a})", f"adjustr({a})"]
        )

    def complex(self, depth):
        if depth <= 0:
            return self.random.choice(list(COMPLEX))
        a, b = self.complex(depth - 1), self.random.choice([self.complex(0), self.input(REAL)])
        z = self.complex(0)
        forms = [f"({a} {op} {b})" for op in "+-*"] + [f"conjg({a})", f"(-{z}**2)"]
        return self.random.choice([*forms, f"({a} / ({z} * conjg({z}) + (1, -2) * {z}%re + 1))"])

    def conversion(self, type, depth):
        if self.random.random() < 0.4:
            return super().conversion(type, depth)
        a, b, back = self.text(1), self.text(0), self.random.choice(["pa", ".true.", ".false."])
        forms = [f"{name}({a}, {b}, {back})" for name in ("index", "scan", "verify")]
        forms += [f"len_trim({a})", f"len({a})", "maxval(heap)", "size(heap)"]
        forms += [clamped(f"dble({part}({self.complex(1)}))", REAL) for part in ("real", "aimag")]
        return converted(self.random.choice(forms), type), HELD

    def condition(self, depth):
        if self.random.random() < 0.7:
            return super().condition(depth)
        return f"{self.text(1)} {self.random.choice(['<', '==', '/=', '>='])} {self.text(0)}"

    def block(self, depth, most=3):
        forms = [self.text_assignment, self.complex_assignment, self.allocation]
        forms += [] if self.loops else [self.association] * 2
        forms += [self.backward_jump] if depth > 0 else []
        return [*self.random.choice(forms)(depth - 1), *super().block(depth, most)]

    def text_assignment(self, depth):
        return [f"{self.substring(0)} = {self.text(2)}"]

    def complex_assignment(self, depth):
        z = self.random.choice(list(COMPLEX))
        parts = (clamped(f"dble({z}%{part})", REAL) for part in ("re", "im"))
        return [f"{z} = {self.complex(2)}", f"{z} = cmplx({', '.join(parts)}, 8)"]

    def allocation(self, depth):
        size = f"max(1, min(5, {self.number(INTEGER, 1)[0]}))"
        return self.random.choice(
            [
                [f"heap = {self.section(REAL, self.random.randint(1, 3))} / 2"],
                ["heap = heap(size(heap):1:-2) / 3"],
                [f"k = {size}", "deallocate(heap)", "allocate(heap(k), source=kept)"],
            ]
        )

    def association(self, depth):
        scalar = self.random.choice([*self.targets, self.element(REAL, 1), "row(2)"])
        text = self.random.choice([f"ptr => {scalar}", f"row => {super().section(REAL, 3)}"])
        return [f"if ({self.condition(1)}) {text}"]

    def backward_jump(self, depth):
        """Inside a loop of one pass, which gives EXIT and CYCLE something to leave."""
        self.names += 1
        label, name, k = self.names, f"loop{self.names}", f"k{len(self.loops)}"
        self.loops.append(name)
        lines = [f"{k} = 0", f"{name}: do while ({k} == 0)", f"{label} {k} = {k} + 1"]
        for _ in range(2):
            lines += self.block(depth, 1)
            lines += [f"if ({k} < 3 .and. ({self.condition(1)})) goto {label}"]
        self.loops.pop()
        return [*lines, f"end do {name}"]
