"""Random host statements between invokes give Fortran's answer. `--sequences` runs more of them."""

import random

import harness
from statements import decisions, differences, files

STATEMENTS = 8  # For each of --sequences.
IN_ONE_PROGRAM = 64
#: The pointers p and q are given the data of one of the fields, so names overlap in storage.
FIELDS = ("a%data", "b%data", "c%data", "h(n)%data")
ARRAYS = (*FIELDS, "p", "q")


def shifted(index, offset):
    return f"{index}{offset:+d}" if offset else index


class Writer:
    """Every subscript stays inside the fields, which have a margin round (xs:xe, ys:ye)."""

    def __init__(self, seed):
        self.pick = random.Random(seed).choice

    def offset(self):
        return self.pick([0, 0, 0, 0, 1, -1])

    def sections(self):
        """A function that spells sections of one shape, which may be empty or have a stride."""
        steps = [self.pick([1, 1, 1, 2, 3]) for _ in "ij"]
        ends = [("xs", self.pick(["xe", "xe", "xe", "xs+40", "xs-2"])), ("ys", "ye")]

        def section(name, is_target=False):
            ranges = []
            for (first, last), step in zip(ends, steps, strict=True):
                offset = self.offset()
                first, last = shifted(first, offset), shifted(last, offset)
                if not is_target and self.pick(range(12)) == 0:
                    first, last, step = last, first, -step
                ranges.append(f"{first}:{last}" + f":{step}" * (step != 1))
            return f"{name}({','.join(ranges)})"

        return section

    def point(self, name, is_target=False):
        offsets = (0, 0) if is_target else (self.offset(), self.offset())
        return f"{name}({shifted('i', offsets[0])},{shifted('j', offsets[1])})"

    def row(self, name, is_target=False):
        along, across = (0, 0) if is_target else (self.offset(), self.offset())
        return f"{name}({shifted('xs', along)}:{shifted('xe', along)},{shifted('j', across)})"

    def value(self, spell, depth=2):
        if depth == 0:
            return spell(self.pick(ARRAYS))
        x = self.value(spell, depth - 1)
        y = self.pick([self.value(spell, 0), spell("plain"), "weights(n)", "0.1", "n"])
        forms = [f"({x} + {y})", f"({x} - {y})", f"({x} * {y})", f"abs({x})", f"({x} / 3)"]
        return self.pick([*forms, f"merge({x}, zero, {self.mask(spell)})"])

    def mask(self, spell):
        limit = self.pick(["0", "1", "-1", "9", self.value(spell, 0)])
        return f"{self.value(spell, 0)} {self.pick(['>', '<=', '>='])} {limit}"

    def assignment(self, spell):
        return f"{spell(self.pick(ARRAYS), True)} = {self.value(spell)}"

    def array_statement(self):
        return self.assignment(self.sections())

    def where(self):
        spell = self.sections()
        head, first, second = f"where ({self.mask(spell)})", *map(self.assignment, [spell] * 2)
        other = self.pick(["", f"({self.mask(spell)})"])
        return self.pick(
            [f"{head} {first}", f"{head}\n{first}\nelsewhere {other}\n{second}\nend where"]
        )

    def reduction(self):
        spell = self.sections()
        given = self.value(spell, 1) + self.pick(["", f", {self.mask(spell)}"])
        extreme, mask = self.pick(["max", "min"]), self.mask(spell)
        return self.pick(
            [
                *(f"s = sum({given})", f"s = {extreme}val({given})", f"at = {extreme}loc({given})"),
                *(f"m = count({mask})", f"flag = {self.pick(['any', 'all'])}({mask})"),
            ]
        )

    def with_nans(self):
        field = self.pick(FIELDS)
        spoil = f"where ({field} > {self.pick([1, 0, -9])}) {field} = zero / zero"
        return f"{spoil}\n{self.reduction()}\nwhere ({field} /= {field}) {field} = 5"

    def forall(self):
        mask = self.pick(["", f", {self.mask(self.point)}"])
        return f"forall (i = xs:xe, j = ys:ye{mask}) {self.assignment(self.point)}"

    def nest(self):
        loops = [
            self.pick(["do j = ys, ye", "do j = ye, ys, -1", "do j = ys, ye, 2"]),
            self.pick(["do i = xs, xe", "do i = xs, xe", "do i = xe, xs, -3", "do i = xs, 1"]),
        ][:: self.pick([1, 1, -1])]
        body = [self.in_nest() for _ in range(self.pick([1, 2, 3]))]
        return "\n".join([*loops, *body, "end do", "end do"])

    def in_nest(self):
        x, mask = self.value(self.point, 1), self.mask(self.point)
        test = self.pick([">", ">=", "<"])
        return self.pick(
            [
                *(self.assignment(self.point), f"if ({mask}) {self.assignment(self.point)}"),
                *(f"if ({mask}) cycle", f"s = s + {x}", f"if ({mask}) sea%mass = {x}"),
                f"x = {x}\nif (x {test} t) then\nt = x\nm = i + 1000 * j\nend if",
                self.with_more_syntax(),
            ]
        )

    def with_more_syntax(self):
        target, x = self.point(self.pick(ARRAYS), True), self.value(self.point, 1)
        one, other = self.pick(FIELDS), self.pick(FIELDS)
        return self.pick(
            [
                f"{target} = maxval({self.pick(ARRAYS)}(i-1:i+1,j{self.pick(['', ':j+1'])})) / 2",
                f"{target} = maxval([(h(k)%data(i,j) * weights(k), k = 1, levels)]) / 3",
                f"associate (here => {target})\nhere = here / 2 + {x}\nend associate",
                f"block\nreal(go_wp) :: v(2)\nv = [{x}, t]\n{target} = minval(v)\nend block",
                f"{target} = curl({one}, {other}, i, j) / 4",
                f"call add_west({one}, {other}, grid%tmask, i, j)",
                f"call clip({target}, ({x}))",
            ]
        )

    def subtotals(self):
        added = f"if ({self.mask(self.point)}) row = row + {self.value(self.point, 1)}"
        body = "\n".join([added, self.in_nest()][:: self.pick([1, -1])])
        total = self.pick(["row", "j * row", "row / 3", "row * row", "(row + 1)"])
        return f"do j = ys, ye\nrow = 0\ndo i = xs, xe\n{body}\nend do\nt = t + {total}\nend do"

    def search(self):
        found = f"{self.value(self.point, 1)} > {self.pick([1, 2, 99])}"
        action = self.pick([f"s = {self.value(self.point, 1)}", self.assignment(self.point)])
        body = f"if ({found}) then\n{action}\nexit\nend if"
        return f"do j = ys, ye\ndo i = xs, xe\n{body}\nend do\nend do\nat = [i, j]"

    def shift(self):
        spell, name = self.sections(), self.pick(["cshift", "eoshift"])
        shifted = (
            f"{name}({spell(self.pick(ARRAYS))}, {self.pick([1, -2])}, dim={self.pick([1, 2])})"
        )
        return f"{self.assignment(spell)} + {shifted}"

    def rows(self):
        forms = [self.assignment(self.row), f"s = s + sum({self.value(self.row, 1)})"]
        return f"do j = ys, ye\n{self.assignment(self.row)}\n{self.pick(forms)}\nend do"

    def statement(self):
        kinds = [self.array_statement, self.where, self.reduction, self.with_nans, self.forall]
        kinds += [
            self.nest,
            self.nest,
            self.nest,
            self.rows,
            self.subtotals,
            self.search,
            self.shift,
        ]
        text = self.pick(kinds)()
        return f"p => {self.pick(FIELDS)}\nq => {self.pick(FIELDS)}\n{text}"


def test_random_statements(tmp_path, pytestconfig):
    seeds = range(STATEMENTS * pytestconfig.getoption("sequences"))
    for start in seeds[::IN_ONE_PROGRAM]:
        chosen = {f"seed {n}": Writer(n).statement() for n in seeds[start : start + IN_ONE_PROGRAM]}
        folder, flags = tmp_path / str(start), "-ffree-line-length-none"
        if start == 0:
            found, _ = decisions(folder / "plan", chosen)
            assert sum(operations > 0 for operations, _ in found.values()) > len(chosen) / 2
        plain = harness.build(folder / "fortran", files(chosen), backend="fortran", fflags=flags)
        program = harness.build(folder, files(chosen), fflags=flags)
        got = program.run(**harness.SEPARATE).stdout
        assert differences(got, plain.run().stdout, 1e-10) == []
