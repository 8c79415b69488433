"""Random kernels and host statements over columns give Fortran's bits. `--sequences` runs more."""

import random

import harness
import sketches

STATEMENTS = 10
STATE = """module state_mod
use kind_params_mod, only: go_wp
implicit none
integer :: nz
real(go_wp), allocatable :: temp(:,:,:), old(:,:,:), tracers(:,:,:,:)
real(go_wp) :: salt(0:41,-1:27,0:5)
end module state_mod
"""
DECLARED = "use state_mod\nreal(go_wp) :: most, plain(40,26,5)\ninteger :: i, j, k, n"
START = """nz = 5
allocate(temp(-1:40,0:27,nz), tracers(40,26,nz,2))
do k = 1, nz
  temp(:,:,k) = reshape([(modulo(n * k, 17) / 17.0_go_wp, n = 1, 42 * 28)], [42, 28])
end do
old = temp
salt = 0.25_go_wp
tracers = 0.5_go_wp
plain = temp(1:40,1:26,:)**2"""
END = """print '(z16)', temp, old, salt, tracers"""
#: Each takes three subscripts, and has the levels from 1 to nz.
WRITTEN = ("temp({})", "salt({})", "tracers({},1)", "tracers({},2)")


class Writer:
    """Every value stays between -2 and 2, and every subscript inside its array."""

    def __init__(self, seed):
        self.pick = random.Random(seed).choice

    def value(self, operand):
        x, y, z = operand(), operand(), operand()
        forms = [f"0.5 * ({x} - {y})", f"{x} / (1 + abs({y}))", f"merge({x}, 0.3d0, {y} > {z})"]
        return self.pick(forms)

    def kernel(self, name):
        def element():
            return self.pick(WRITTEN).format(f"i,j,{self.pick(['k', 'k-1', '1', 'nz'])}")

        def column():
            return self.pick(WRITTEN).format(f"i,j,{self.pick(['2:4', '1:3', '5:1:-2'])}")

        body = f"""integer :: k
do k = {self.pick(["2, nz", "nz, 2, -1"])}
  {element()} = {self.value(element)}
  if ({element()} > x(i,j)) {element()} = {self.value(element)}
end do
{column()} = {self.value(column)}
x(i,j) = {element()}"""
        return sketches.kernel(name, "w:x", body, uses="use state_mod")

    def array(self, subscripts, is_target):
        others = ["old({})"] if is_target else ["old({})", "plain({})"]
        return self.pick([*WRITTEN, *others]).format(subscripts)

    def sections(self):
        """A function that spells sections of one shape."""
        stride = self.pick(["", "", ":2"])
        levels = self.pick([["2", "3", "nz"], ["1:nz"], ["2:4", "2:4", "1:3", "5:1:-2"], ["3:2"]])

        def section(is_target=False):
            i, j = (self.pick([0] * 7 + [1]) for _ in "ij")
            plane = f"{2 + i}:{30 + i}{stride},{2 + j}:{20 + j}"
            if levels[0] == "2" and self.pick(range(4)) == 0:
                return f"{self.pick('abc')}%data({plane})"
            return self.array(f"{plane},{self.pick(levels)}", is_target)

        return section

    def point(self, is_target=False):
        i, j = (self.pick([index] * 9 + [f"{index}+1"]) for index in "ij")
        if self.pick(range(8)) == 0:
            return f"{self.pick('abc')}%data({i},{j})"
        return self.array(f"{i},{j},{self.pick(['k', 'k', 'k-1', '1'])}", is_target)

    def assignment(self, spell):
        return f"{spell(True)} = {self.value(spell)}"

    def statement(self):
        spell = self.sections()
        mask, first, second = f"{spell()} > {spell()}", *map(self.assignment, [spell] * 2)
        loops = ["do j = 2, 20", self.pick(["do i = 2, 30", "do i = 30, 2, -3"])]
        loops.insert(self.pick([0, 2]), "do k = 2, nz")
        inside = [self.assignment(self.point), f"most = max(most, {self.point()})"]
        nest = "\n".join(["most = 0", *loops, *inside, *["end do"] * 3, "print *, most"])
        return self.pick(
            [
                *(first, first, nest, nest, "old = temp", f"where ({mask}) {first}"),
                f"where ({mask})\n{first}\nelsewhere\n{second}\nend where",
                f"print *, count({mask}), 0 + abs(maxval({self.value(spell)}, {mask}))",
                f"if (any({mask})) temp(4,4,2) = 0.1 * step",
                f"if (step == 3) print *, {self.array('5,6,2:4', False)}",
            ]
        )


def program(seed):
    writer = Writer(seed)
    kernels = [writer.kernel(name) for name in ("first", "second")]
    lines = [
        line
        for _ in range(STATEMENTS // 2)
        for line in (
            f"call invoke({writer.pick(['first(a)', 'second(b)', 'second(c), first(c)'])})",
            *(writer.statement(), writer.statement()),
        )
    ]
    loop = ["call invoke(first(a), second(b))", "do step = 1, 4", *lines, "end do"]
    body = "\n".join([START, *(f"{x}%data = {x}%data / (1 + abs({x}%data))" for x in "abc"), *loop])
    return {**sketches.program(kernels, f"{body}\n{END}", head=DECLARED), "state_mod.f90": STATE}


def test_random_columns(tmp_path, pytestconfig):
    for seed in range(pytestconfig.getoption("sequences") // 2):
        files, folder, flags = program(seed), tmp_path / str(seed), "-ffp-contract=off"
        plain = harness.build(folder / "plain", files, backend="fortran", fflags=flags)
        built = harness.build(folder, files, fp_mode="strict")
        done = built.run(PSYCLONE_OPENCL_PROFILE="1", **harness.SEPARATE)
        is_same = done.stdout == plain.run().stdout
        assert is_same, f"seed {seed}"
        assert "launch main.f90:" in done.stderr
