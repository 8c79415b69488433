"""Writes a random time loop from a seed.

A step is a few phrases, most often a chain in which kernels overwrite intermediate fields and a
stencil then reads them. Events, such as host reads and early exits, come between its statements
at some steps only. A loop has enough steps for its pattern to repeat before and after an event, so
that the other steps can be fused from end to end. Every subscript stays inside its array, and every
value stays finite.
"""

import random
from dataclasses import dataclass, field
from itertools import combinations

from time_loops import COPY, COPY_INNER, COPY_WHOLE, FIELDS, Kernel, Loop, shown_whole, wrapped

INNER = "(xs:xe,ys:ye)"
LARGEST = Kernel("largest", "w:x t:top", "x(i,j) = 0.1_go_wp - x(i,j)\ntop = max(top, x(i,j))")
#: Edges as people set them without the library, with # for a field's data.
BY_HAND = """do j = ys, ye
#(xs-1,j) = #(xe,j)
#(xe+1,j) = #(xs,j)
end do
#(xs:xe,ys-1) = #(xs:xe,ye)
#(xs:xe,ye+1) = #(xs:xe,ys)
#(xs-1,ys-1) = #(xe,ye)"""
WALLS = "#(xs-1,:) = #(xs,:)\n#(xe+1,:) = #(xe,:)\n#(:,ys-1) = #(:,ys)\n#(:,ye+1) = #(:,ye)"
#: Time levels that change places by pointer or by index, with the statements that end a step.
_ROTATIONS = (
    (["old", "new"], "held => old\nold => new\nnew => held"),
    (["h(now)", "h(3-now)"], "now = 3 - now"),
)


def random_loop(seed, on_ranks=False, sums=False):
    """With `on_ranks`, the output is the same on any number of ranks, up to four.

    With `sums`, some reductions add reals, which a device does in another order than Fortran.
    """
    return _Writer(seed, on_ranks, sums).loop()


@dataclass
class _Scope:
    """The fields that statements may name: those that last, and those that a step overwrites."""

    state: list[str]
    scratch: list[str]
    #: Pairs that one statement uses, writing one of them. They must not be the same field.
    clashes: set[frozenset[str]] = field(default_factory=set)

    @property
    def fields(self):
        return self.state + self.scratch

    def uses(self, written, others):
        self.clashes |= {frozenset((x, y)) for x in written for y in [*written, *others]}


class _Writer:
    def __init__(self, seed, on_ranks, sums):
        self.dice = random.Random(seed)
        self.pick = self.dice.choice
        self.name, self.on_ranks, self.sums = f"loop{seed}", on_ranks, sums
        both, neither = (True, True), (False, False)
        one_way = [] if on_ranks else [(True, False), (False, True)]
        self.periodic = self.pick([both, both, both, neither, neither, neither, *one_way])
        self.halo = 1 if on_ranks else self.pick([1, 1, 1, 2])
        self.size = (self.dice.randint(6, 19), self.dice.randint(6, 9))
        if self.chance(0.05):
            self.size = self.pick([(135, 6), (6, 37)])  # More than one tile of a reduction.
        self.steps = self.dice.randint(13, 18)
        self.kernels, self.procedures, self.labels = [], {}, 0

    def chance(self, probability):
        return self.dice.random() < probability

    def choose(self, weights):
        return self.dice.choices(list(weights), list(weights.values()))[0]

    def some_steps(self):
        """A test that few steps pass. Most such steps come after the pattern has repeated."""
        late = self.dice.randint(5, self.steps)
        tests = {
            f"step == {late}": 6,
            f"step == {late} .or. step == {late + self.pick([1, 2, 4])}": 2,
            f"step == {self.dice.randint(1, 4)}": 2,
            f"mod(step, {self.pick([3, 4, 5, 6])}) == 0": 3,
            f"step > {late}": 2,
        }
        return self.choose(tests)

    def loop(self):
        state = self.pick([["c", "d"]] * 3 + [["c", "h(1)"], *(x for x, _ in _ROTATIONS)])
        scope = _Scope(["a", "b", *state], ["e", "f", "g"])
        body = self.chain(scope)
        for _ in range(self.pick([1, 2, 2, 3])):
            phrase = self.phrase(scope)
            body = self.pick([body + phrase, body + phrase, phrase + body])
        body = self.with_events(self.as_invokes(body), scope, self.pick([1, 2, 3, 4]))
        body += [turn for names, turn in _ROTATIONS if names == state]
        if self.chance(0.4):
            late = [f"step == {self.steps - 1}", "step > 8 .and. gain + dt > 0.5"]
            leave = [f"if ({test}) exit" for test in late] + [f"if ({self.some_steps()}) cycle"]
            body.insert(self.dice.randint(1, len(body)), self.pick(leave))
        # Each rank would leave out its first column of U points, as if it lay on the western wall.
        allowed = "TT" + "U" * (self.periodic[0] or not self.on_ranks) + "V" * self.periodic[1]
        points = "".join(self.pick(allowed + "F" * all(self.periodic)) for _ in FIELDS)
        return Loop(
            self.name,
            (*self.kernels, COPY, COPY_WHOLE, COPY_INNER, LARGEST),
            tuple(body),
            self.procedures,
            steps=self.steps,
            two_files=self.chance(0.4),
            size=self.size,
            periodic=self.periodic,
            halo=self.halo,
            grid_varies=self.chance(0.5),
            islands=self.pick([Loop.islands, (0, self.size[0] // 4, 0, 4)]),
            points=points,
            on_ranks=self.on_ranks,
        )

    # Kernels. The written fields are x and w, and the inputs y and z.

    def kernel(self, in_place, stencil):
        """A new kernel, or an earlier one that is as asked."""
        alike = [
            kernel
            for kernel in self.kernels
            if kernel.dummies.startswith("w:") == in_place and ("r:y" in kernel.dummies) == stencil
        ]
        if alike and self.chance(0.5):
            return self.pick(alike)
        spaces = {"GO_INTERNAL_PTS": 8, "GO_ALL_PTS": 2, "GO_EVERY": 1}
        if stencil:
            spaces.update(GO_EVERY=0, GO_ALL_PTS=0 if self.on_ranks else 1)
        over = self.choose(spaces)
        # The arrays have one more row and column than the halo needs, in the north and east.
        reach = {"GO_INTERNAL_PTS": self.halo, "GO_ALL_PTS": self.halo - 1, "GO_EVERY": 0}[over]
        offsets = [*range(-reach, max(reach, 1) + 1)]
        if over == "GO_EVERY" or (self.on_ranks and over == "GO_ALL_PTS"):
            offsets = [0]
        dummies = {"x": "w" if in_place else "o", "y": "r" if stencil else "p"}
        if self.chance(0.6):
            dummies["z"] = self.pick("rp") if stencil else "p"
        body = self.kernel_body(dummies, offsets)
        listed = " ".join(f"{kind}:{name}" for name, kind in dummies.items())
        space = "GO_EVERY" if over == "GO_EVERY" else "GO_CT"
        name = f"k{len(self.kernels)}"
        self.kernels.append(Kernel(name, listed, body, over.replace("EVERY", "ALL_PTS"), space))
        return self.kernels[-1]

    def kernel_body(self, dummies, offsets):
        """Adds to `dummies` the scalars, grid arrays and second output that it uses."""

        def at(name, kind=None):
            kind = dummies.setdefault(name, kind)
            if kind in "sn":
                return name
            moves = offsets if kind == "r" or (kind in "mg" and self.chance(0.4)) else [0]
            return f"{name}(i{self.pick(moves):+},j{self.pick(moves):+})".replace("+0", "")

        def term(name):
            forms = [
                lambda: f"0.4_go_wp * {at(name)}",
                lambda: f"{at('s', 's')} * {at(name)}",
                lambda: f"0.3_go_wp * ({at(name)} - {at(name)} + {at(name)})",
                lambda: f"{at(name)} / {at(self.pick(['dx_t', 'dy_t']), 'g')}",
                lambda: f"{at(name)} / (2 + {at('s', 's')})",
                lambda: f"{at(name)} * {at('y')} / (3 + abs({at('y')}) + abs({at(name)}))",
                lambda: f"sqrt(abs({at(name)}))",
                lambda: f"merge({at(name)}, 0.5_go_wp, {at('tmask', 'm')} > 0) / 2",
                lambda: f"{at(name)} / (1 + mod({at('step', 'n')}, 3))",
            ]
            if not self.on_ranks:
                forms.append(lambda: f"{at(name)} / 2 + (i - 2 * j) / 64.0_go_wp")
            return self.pick(forms)()

        def test():
            forms = [
                lambda: f"{at('tmask', 'm')} > 0",
                lambda: f"{at('tmask', 'm')} * {at('tmask')} > 0",
                lambda: f"{at('tmask', 'm')} < 0",
                lambda: f"{at('y')} > 0.1_go_wp",
                lambda: f"mod({at('step', 'n')}, 3) > 0",
            ]
            if not self.on_ranks:
                forms.append(lambda: f"mod(i + j + {at('step', 'n')}, 2) == 0")
            return self.pick(forms)()

        inputs = [name for name in "yz" if name in dummies]
        value = self.pick([" + ", " - "]).join(map(term, inputs))
        in_place = dummies["x"] == "w"
        write = f"x(i,j) = {'0.6_go_wp * x(i,j) + ' * in_place}{value}"
        forms = {
            lambda: write: 6 if in_place else 12,
            lambda: f"if (.not. ({test()})) return\n{write}": 2,
            lambda: f"if ({test()}) {write}": 2,
            lambda: f"if ({test()}) then\n{write}\nelse\nx(i,j) = {term('y')}\nend if": 2,
            lambda: f"{write}\nif ({test()}) x(i,j) = 1 - x(i,j) / 2": 1,
            lambda: f"{write}\n{at('w', 'o')} = x(i,j) / 2 + {term('y')}": 1,
            lambda: f"{write}\nif ({test()}) {at('w', 'w')} = w(i,j) / 2 - {term('y')}": 1,
            lambda: (
                f"integer :: n\n{write}\ndo n = 1, 2\nx(i,j) = x(i,j) / n + y(i,j) / 4\nend do"
            ): 1,
        }
        return self.choose(forms)()

    # Phrases. Each gives a list of statements, in which a kernel call is a tuple of one.

    def call(self, scope, target, inputs, in_place, stencil):
        """A kernel call that writes `target`, and reads `inputs` for choice."""
        kernel = self.kernel(in_place, stencil)
        pairs = [word.split(":") for word in kernel.dummies.split()]
        others = self.dice.sample(scope.fields, len(scope.fields))
        free = [name for name in dict.fromkeys([*inputs, *others]) if name != target]
        scalar = self.pick(["gain", "dt", "dt", "0.25_go_wp"])
        given = {
            "x": target,
            "y": free[0],
            "z": free[1],
            "w": free[-1],
            "s": scalar,
            "step": "step",
        }
        written = [given[name] for kind, name in pairs if kind in "wo"]
        scope.uses(written, [given[name] for kind, name in pairs if kind in "pr"])
        # On several ranks the halo is always exchanged, so on one it must always be wrapped.
        often = (1 if self.on_ranks else 0.85) if any(self.periodic) else 0.15
        stencils = [given[name] for kind, name in pairs if kind == "r"]
        wraps = [self.wrap(name) for name in stencils if self.chance(often)]
        actuals = ", ".join(given[name] for _, name in pairs if name in given)
        return [*wraps, (f"{kernel.name}({actuals})",)]

    def wrap(self, name):
        forms = {f"call wrap({name})": 12, wrapped(name): 6}
        if not self.on_ranks:
            forms[wrapped(name, "{}%num_halos, 1, -1")] = 1
            forms[wrapped(name, "2, {}%num_halos")] = 1
            forms[f"{name}%data(xs-1,:) = {name}%data(xe,:)"] = 1
            forms[BY_HAND.replace("#", f"{name}%data")] = 2
            forms[WALLS.replace("#", f"{name}%data")] = 2
        return self.choose(forms)

    def chain(self, scope):
        """Intermediates from the state, perhaps more from those, and the state from them."""
        made, statements = [], []
        scratch = self.dice.sample(scope.scratch, len(scope.scratch))
        for target in scratch[: self.pick([1, 1, 2])]:
            inputs = made * self.chance(0.4) + self.dice.sample(scope.state, 2)
            statements += self.call(scope, target, inputs, False, self.chance(0.6))
            made.insert(0, target)
        target = self.pick(scope.state)
        if len(made) == len(scratch) or self.chance(0.55):
            statements += self.call(scope, target, made, True, True)
        else:
            statements += self.call(scope, scratch[-1], [*made, target], False, True)
            statements += self.copy(scope, target, scratch[-1])
        if any(self.periodic) and self.chance(0.5):
            statements.append(self.wrap(target))
        return statements

    def copy(self, scope, to=None, source=None):
        if to is None:
            to, source = self.dice.sample(scope.fields, 2)
        scope.uses([to], [source])
        forms = {
            (f"copy({to}, {source})",): 6,
            (f"copy_whole({to}, {source})",): 2,
            (f"copy_inner({to}, {source})",): 3,
            f"{to} = {source}": 1,
            f"{to}%data = {source}%data": 1,
            f"{to}%data{INNER} = {source}%data{INNER}": 1,
            f"call copy_field({source}, {to})": 1,
            f"spare = {to}\n{to} = {source}\n{source} = spare": 3,
        }
        return [self.choose(forms)]

    def any_call(self, scope):
        return self.call(scope, self.pick(scope.fields), [], self.chance(0.6), self.chance(0.5))

    def array_statement(self, scope):
        names = self.dice.sample(scope.fields, 3)
        scope.uses(names[:1], names)
        section = self.pick(["", INNER, INNER, *["(xs:xe:2,ys+1:ye)"] * (not self.on_ranks)])
        x, y, z = (f"{name}%data{section}" for name in names)
        forms = [
            f"{x} = {y} / 2 + dt * {z}",
            f"{x} = gain * {x} - {y} / 3",
            f"where ({y} > 0) {x} = {x} / 2 + dt",
            f"where (grid%tmask{section} > 0)\n{x} = {y} / 4\nelsewhere\n{x} = gain\nend where",
        ]
        if not self.on_ranks:
            x, y = (f"{name}%data" for name in names[:2])
            forms.append(f"{x}{INNER} = ({y}(xs-1:xe-1,ys:ye) + {y}(xs:xe,ys+1:ye+1)) / 2")
            nest = f"{x}(i,j) = {x}(i,j) / 2 + dt * {y}(i+1,j-1)"
            forms.append(f"do j = ys, ye\ndo i = xs, xe\n{nest}\nend do\nend do")
            row, column = f"{x}(i,ys+1)", f"{x}(xe,ys:ye)"
            forms.append(f"do i = xs, xe\n{row} = {row} / 2 + dt * mod(i + step, 3)\nend do")
            gauge = f"call show_number('gauge', {x}({self.pick(['xs', 'xe'])},ys))"
            forms.append(f"{gauge}\n{column} = gain - {column} / 2\n{gauge}")
        return [self.pick(forms)]

    def reduction(self, scope):
        """Its result becomes `dt`, which later kernels use, or is printed at some steps."""
        name, other = self.dice.sample(scope.fields, 2)
        section = INNER if self.on_ranks else self.pick([INNER, INNER, ""])
        x, y = f"{name}%data{section}", f"{other}%data{section}"
        total = "\ncall global_sum(top)" * self.on_ranks
        largest = "\ntop = greatest(top)" * self.on_ranks
        forms = [
            f"top = maxval(abs({x})){largest}",
            f"top = maxval(abs({x})) + maxval(abs({y}))" if not self.on_ranks else None,
            f"top = maxval({x} * {y}, grid%tmask{section} > 0){largest}",
            f"top = count({x} > {y}){total}\ntop = top / 50",
            f"top = 0\ncall invoke(largest({name}, top)){largest}",
        ]
        # The dice fall the same way with and without sums.
        added = self.pick([f"sum({x} * {y})", f"sum(abs({x}))"]) + f" / 50{total}"
        chosen = self.pick([form for form in forms if form])
        if self.chance(0.5) and self.sums:
            chosen = f"top = {added}"
        uses = {"dt = 0.2_go_wp + 0.5_go_wp / (1 + abs(top))": 3}
        uses[f"if ({self.some_steps()}) call show_number('reduction', top)"] = 1
        return [f"{chosen}\n{self.choose(uses)}"]

    def region_copy(self, scope):
        """Any rectangle of a field to any other, which it may overlap."""
        name = self.pick(scope.fields)
        if self.on_ranks:
            return [self.wrap(name)]
        extents = [self.pick([1, 1, 2, 3, length]) for length in self.size]

        def region():
            spans = zip(self.size, extents, strict=True)
            starts = [self.dice.randint(1, length + 3 - extent) for length, extent in spans]
            ends = (f"{x}, {x + extent - 1}" for x, extent in zip(starts, extents, strict=True))
            return f"box({', '.join(ends)})"

        return [f"call copy_field({name}, {region()}, {region()})"]

    def scalar_change(self, scope):
        changes = ["gain = -gain", "gain = 0.9_go_wp - gain / 2", "dt = 0.5_go_wp / step"]
        return [self.pick([*changes, "call system_clock(n)"])]

    def simple_phrase(self, scope):
        kinds = {self.chain: 2, self.any_call: 3, self.copy: 3, self.array_statement: 2}
        kinds |= {self.reduction: 3, self.region_copy: 1, self.scalar_change: 2}
        return self.choose(kinds)(scope)

    def phrase(self, scope):
        kinds = {self.simple_phrase: 8, self.branch: 2, self.inner_loop: 2, self.procedure: 2}
        return self.choose(kinds)(scope)

    def branch(self, scope):
        test = self.pick(["step == 1", "mod(step, 2) == 0", self.some_steps(), "dt > 0.35_go_wp"])
        arms = [self.block(self.simple_phrase(scope)) for _ in range(self.pick([1, 2]))]
        return [f"if ({test}) then\n" + "\nelse\n".join(arms) + "\nend if"]

    def inner_loop(self, scope):
        """Over stages, or over the layers of h."""
        if self.chance(0.5):
            state = [name for name in scope.state if not name.startswith("h(")]
            scope = _Scope(["h(k)", self.pick(state)], scope.scratch)
        phrase = self.pick([self.chain, self.any_call])(scope)
        last = self.pick(["2", "2", "1 + mod(step, 2)"])
        return [f"do k = 1, {last}\n{self.block(phrase)}\nend do"]

    def procedure(self, scope):
        """It is called twice, the second time with other fields, and often with one twice."""
        inside = _Scope(["p", "q", "r"], ["s", "t"])
        statements = self.as_invokes(self.chain(inside) + self.simple_phrase(inside))
        if self.chance(0.25):
            statements.insert(-1, f"if ({self.some_steps()}) return")
        if self.chance(0.3):
            statements += self.through_local_field(inside)
        name = f"part{len(self.procedures)}"
        heading = f"{name}({', '.join(inside.fields)})"
        self.procedures[heading] = tuple(self.with_events(statements, inside, self.pick([0, 0, 1])))
        first = self.dice.sample(scope.state, 3) + self.dice.sample(scope.scratch, 2)
        second = dict(zip(inside.fields, self.dice.sample(scope.fields, 5), strict=True))
        pairs = [x for x in combinations(inside.fields, 2) if frozenset(x) not in inside.clashes]
        if pairs and self.chance(0.7):
            one, other = self.pick(pairs)
            second[one] = second[other]
        return [f"call {name}({', '.join(fields)})" for fields in (first, second.values())]

    def through_local_field(self, scope):
        """A field that is made, written, read, and dies when the procedure returns."""
        made = self.call(scope, "spare", ["p", "q"], False, self.chance(0.5))
        used = self.call(scope, "r", ["spare"], True, self.chance(0.5))
        created = self.pick(["spare = r2d_field(grid, GO_T_POINTS)\nspare%data = 0", "spare = p"])
        return [created, *self.as_invokes(made + used)]

    def as_invokes(self, statements):
        """Kernel calls that follow each other often share an invoke."""
        groups = []
        for item in statements:
            are_calls = groups and isinstance(item, tuple) and isinstance(groups[-1], tuple)
            if are_calls and self.chance(0.5):
                groups[-1] += item
            else:
                groups.append(item)
        return [f"call invoke({', '.join(x)})" if isinstance(x, tuple) else x for x in groups]

    def block(self, statements):
        return "\n".join(self.as_invokes(statements))

    # Events: what the host does to a field or to the grid at some steps.

    def with_events(self, statements, scope, count):
        statements = list(statements)
        for _ in range(count):
            event = self.event(self.pick(scope.fields + scope.scratch))
            place = self.pick([len(statements), self.dice.randint(0, len(statements))])
            statements.insert(place, f"if ({self.some_steps()}) then\n{event}\nend if")
        return statements

    def event(self, name):
        self.labels += 1
        label = f"event {self.labels}, {name}"
        forms = {shown_whole(label, name, self.on_ranks): 4, f"call fill({name}, step)": 1}
        if self.on_ranks:
            i, j = (self.dice.randint(1, length) for length in self.size)
            here = f"if (owns(grid, {i}, {j}, i, j))"
            read = f"top = 0\n{here} top = {name}%data(i,j)\ncall global_sum(top)"
            forms[f"{read}\ncall show_number('{label}', top)"] = 3
            forms[f"{here} {name}%data(i,j) = gain"] = 3
            forms[f"call {name}%halo_exchange(1)"] = 1
            return self.choose(forms)
        i, j = (self.pick([1, n + 2, self.dice.randint(1, n + 3)]) for n in self.size)
        point = f"{name}%data({i},{j})"
        forms |= {
            f"call show_number('{label}', {point})": 3,
            f"call show('{label}', {name}%data(:,{j}:{j}))": 1,
            f"call show('{label}', {name}%get_data())": 1,
            f"{point} = gain": 2,
            f"{point} = {point} + 1": 1,
            f"{name}%data({i},:) = dt": 1,
            f"{name}%data = dt": 1,
            f"{name} = r2d_field(grid, GO_T_POINTS)\ncall fill({name}, step)": 1,
            f"grid%tmask({i},:) = 1 - abs(grid%tmask({i},:))": 1,
            f"grid%dx_t(:,{j}) = 3 + dt": 1,
        }
        return self.choose(forms)
