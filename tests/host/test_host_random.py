"""Random host code, spread over files with and without invokes, gives plain Fortran's answer.

HOST_PROGRAMS says how many programs to try, HOST_BATCH how many share one executable, and
HOST_SEED which they are. Batches take turns at the two routes, and are separate tests for -n.
"""

import os
import random
import re

import pytest
from scenarios import ROUTES, Batch, Scenario

COUNT = int(os.environ.get("HOST_PROGRAMS", "24"))
BATCH = int(os.environ.get("HOST_BATCH", "12"))
SEED = int(os.environ.get("HOST_SEED", "0"))

#: In these, x and y are fields, i and j are numbers, and `{call}` may run an invoke.
ACCESSES = [
    "total = total + {x}%data({i},{j})",
    "total = total + sum({x}%data) / 99",
    "total = total + field_checksum({x}) / 99",
    "total = total + sum([({x}%data(k,k), k = 2, {i})])",
    "{x}%data({i},:) = {y}%data({j},:) / 2",
    "{x}%data = ({x}%data + {y}%data) / 2",
    "{x}%data = {y}%data",
    "do k = 2, 11\n{x}%data({i},k) = {y}%data(k,k)\nend do",
    "do k = 2, 11\n{x}%data(k,k) = {x}%data(k,k) + {y}%data({j},k)\nend do",
    "do k = 2, 9\nif (mod(k, 2) == 0) {x}%data(k,{j}) = k / 9.0\nend do",
    "p => {x}%get_data()\ntotal = total + p({i},{j})",
    "p => {x}%get_data()\np({i},{j}) = 1",
    "p => {x}%data\nif (tick()) total = total + sum(p) / 99",
    "q => {x}%data\n{call}\nq({i},{j}) = q({j},{i}) + 1",
    "associate (d => {x}%data)\n{call}\nd({i},{j}) = d({j},{i}) + 1\nend associate",
    "call copy_field({x}, {y})",
    "{x} = {y}",
    "spare = {x}\n{x} = {y}\n{y} = spare",
    "call move_alloc({x}%data, w)\ncall move_alloc({y}%data, {x}%data)\n"
    "call move_alloc(w, {y}%data)",
    "call fill({x}, {i})",
    "call halve({x}%data(:,{j}))",
    "call halve_again({x}%data({i},:))",
    "cell({x}, {i}) = {j} / 9.0",
    "q => {x}%data\n{call}\ntext = '&edit q({i},{j})=0.5 /'\nread(text, nml=edit)",
    "block\ntype(closing) :: c\nc%f = {x}\n{on_c}\nend block",
    "from%h%f => {x}\nto%h%f => {y}\nto = from",
    "shown%v => {x}%data\n{call}\nwrite(text, '(dt)') shown",
    "call c_move({x}%data({i},{j}), {y}%data({j},{i} + 1), 8_c_size_t)",
    "allocate(any, source={x})\nselect type (any)\ntype is (r2d_field)\n{y}%data = any%data / 2\n"
    "end select\ndeallocate(any)",
    "call each({x}, [0.5_go_wp, 2.0_go_wp])",
]
#: What an access needs declared, by a word in it.
DECLARATIONS = {
    "p": "REAL, pointer :: p(:,:)",
    "q": "REAL, pointer :: q(:,:)",
    "spare": "FIELD :: spare",
    "w": "REAL, allocatable :: w(:,:)",
    "text": "character(40) :: text",
    "edit": "namelist /edit/ q",
    "to": "type(pair) :: to, from",
    "shown": "type(view) :: shown",
    "any": "class(*), allocatable :: any",
}
_HANDLE = (
    "type handle\nFIELD, pointer :: f\ncontains\nprocedure :: blend\n"
    "generic :: assignment(=) => blend\nend type\ntype pair\ntype(handle) :: h\nend type",
    "subroutine blend(left, right)\nclass(handle), intent(inout) :: left\n"
    "class(handle), intent(in) :: right\nleft%f%data = (left%f%data + right%f%data) / 2\nend",
)
_VIEW = (
    "type view\nREAL, pointer :: v(:,:)\ncontains\nprocedure :: show\n"
    "generic :: write(formatted) => show\nend type",
    "subroutine show(h, unit, kind, list, status, message)\nclass(view), intent(in) :: h\n"
    "integer, intent(in) :: unit, list(:)\ncharacter(*), intent(in) :: kind\n"
    "integer, intent(out) :: status\ncharacter(*), intent(inout) :: message\n"
    "status = 0\ntotal = total + h%v(5,6)\nend",
)
#: The types and the procedures that an access needs, by a word in it.
HELPERS = {
    "tick": ("integer :: ticks = 0", "logical function tick()\nticks = ticks + 1\n"
             "tick = mod(ticks, 3) /= 0\nend"),
    "halve(_again)?": ("", "subroutine halve(v)\nREAL :: v(:)\nv = v / 2\nentry halve_again(v)\n"
                       "v = v / 2\nend"),
    "cell": ("", "function cell(f, n)\nFIELD, target :: f\nREAL, pointer :: cell\n"
             "cell => f%data(n,n)\nend"),
    "closing": ("type closing\nFIELD :: f\ncontains\nfinal :: close\nend type",
                "subroutine close(c)\ntype(closing) :: c\n"
                "if (allocated(c%f%data)) total = total + c%f%data(4,5)\nend"),
    "to": _HANDLE,
    "shown": _VIEW,
    "c_move": ("interface\nsubroutine c_move(to, from, bytes) bind(c, name='memmove')\nimport\n"
               "real(c_double) :: to, from\ninteger(c_size_t), value :: bytes\nend\n"
               "end interface", ""),
}  # fmt: skip
#: One statement runs this, and so its invoke, several times.
EACH = (
    "impure elemental subroutine each(x, rate)\nFIELD, intent(in) :: x\nREAL, intent(in) :: rate\n"
    "source%data = rate * source%data + x%data\nSTEP(result, source)\n"
    "total = total + result%data(5,5)\nend\n"
)


def _has(word, text):
    return re.search(rf"\b{word}\b", text)


class Generator:
    """One program: `low` and `middle` are in files without invokes, `step` and the body are not."""

    def __init__(self, number):
        self.rng = random.Random(f"{SEED}/{number}")
        # A few kinds in each program, so that one's fallback seldom covers for another's fault.
        self.accesses = self.rng.sample(ACCESSES, 3)

    def block(self, fields, steps, depth=0):
        rng, lines = self.rng, []
        for _ in range(rng.randint(1, 2)):
            x, y = rng.sample(fields, 2)
            choice = rng.random()
            if choice < 0.2 and not depth:
                inner = self.block(fields, steps, depth + 1)
                head, end = rng.choice([("do m = 1, 2", "do"), ("if (tick()) then", "if")])
                lines.append(f"{head}\n{inner}\nend {end}")
                continue
            text = rng.choice(steps) if choice < 0.4 and steps else rng.choice(self.accesses)
            if "each" in text and not steps:
                continue
            # Assigning to a field leaves pointers to its data undefined, so only invokes go there.
            launch = "call launch({x}, {y})" if steps else "continue"
            text = text.replace("{call}", launch).replace("{on_c}", launch.replace("{x}", "c%f"))
            lines.append(text.format(x=x, y=y, i=rng.randint(2, 9), j=rng.randint(2, 9)))
        return "\n".join(lines)

    def routine(self, name, steps):
        body = self.block(["x", "y"], steps)
        if steps:
            body = "\n".join(self.rng.sample([body, steps[0].format(x="x", y="y")], 2))
        return f"subroutine {name}(x, y)\nFIELD, target :: x, y\n{_declared(body)}{body}\nend\n"

    def scenario(self):
        low = self.routine("low", [])
        steps = ["call launch({x}, {y})", "call low({x}, {y})"]
        step = self.routine("step", steps)
        steps.insert(0, "call step({x}, {y})")
        middle = self.routine("middle", steps)
        body = self.block(["a", "b", "shared"], [*steps, "call middle({x}, {y})"])
        body = f"NEW(shared, 3)\ndo n = 1, 3\ncall middle(b, a)\n{body}\nend do\n"
        everything = low + step + middle + body
        parts = [part for word, part in HELPERS.items() if _has(word, everything)]
        heads, procedures = ("\n".join(part[n] for part in parts) for n in (0, 1))
        step += "subroutine launch(x, y)\nFIELD :: x, y\nSTEP(x, y)\nend\n"
        if _has("each", everything):
            heads, step = f"{heads}\nFIELD :: source, result", step + EACH
            body = f"NEW(source, 4)\nNEW(result, 5)\n{body}"
        return Scenario(
            f"{_declared(body)}\n--\n{body}call report('shared', shared)",
            host=f"use iso_c_binding\nFIELD, target :: shared\n{heads}\ncontains\n{procedures}\n"
            f"{low}",
            device=f"contains\n{step}",
            between=f"contains\n{middle}",
        )


def _declared(body):
    return "".join(f"{text}\n" for word, text in DECLARATIONS.items() if _has(word, body))


@pytest.mark.parametrize("first", range(0, COUNT, BATCH))
def test_random_host_code(tmp_path, first):
    numbers = range(first, min(first + BATCH, COUNT))
    scenarios = {f"p{number}": Generator(number).scenario() for number in numbers}
    route = list(ROUTES)[first // BATCH % len(ROUTES)]
    Batch(tmp_path, scenarios).check_all(route)
