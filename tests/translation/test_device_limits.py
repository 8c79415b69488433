"""Kernels that pass what a device promises to take, and drivers that cannot keep a promise."""

import harness
import lowering
from sketches import fortran_output, kernel, program

from psyclone_opencl.ir.launch import Rounding
from psyclone_opencl.passes.pack import pack_scalars
from psyclone_opencl.passes.rounding import require_rounding
from psyclone_opencl.passes.sum_order import keep_sum_order

KINDS = ["real(8)", "real(4)", "integer", "integer(8)", "integer(2)"]


def test_a_kernel_may_read_five_hundred_module_scalars(tmp_path, other_drivers):
    declared = "\n".join(f"{KINDS[n % 5]} :: p{n} = {n - 250}" for n in range(500))
    terms = "\n".join(f"t = t / 2 + p{n}" for n in range(500))
    body = f"real(8) :: t\nt = x(i,j)\n{terms}\nif (on) x(i,j) = s * t + p3 * x(i,j) / p0"
    many = kernel("many", "w:x s:s", body, uses="use many_mod")
    steps = "do step = 1, 3\ncall invoke(many(a, gain))\np499 = -7\np0 = p0 + 1\ngain = 2\nend do"
    files = program([many], steps, "a", "9, 5", head="use many_mod")
    files["many_mod.f90"] = f"module many_mod\nlogical :: on = .true.\n{declared}\nend module"
    expected = fortran_output(tmp_path, files)
    built = harness.build(tmp_path, files)
    assert "packed[" in built.generated("*.cl")
    for done in (built.run_under_oclgrind(), *(built.run(**x) for x in [{}, *other_drivers])):
        harness.assert_same_results(done.stdout, expected)


def test_a_driver_gives_fortrans_bits_or_the_program_says_why_not(tmp_path, other_drivers):
    long = "integer :: k\ndo k = 1, nint(s)\nif (x(i,j) < k) x(i,j) = x(i,j) + 1\nend do"
    kernels = [kernel("counting", "w:x s:s", long), kernel("third", "w:x", "x(i,j) = x(i,j) / 3")]
    body = """read(*, *) gain
if (gain > 0) call invoke(counting(a, gain))
if (gain < 0) call invoke(third(a))"""
    files = program(kernels, body, "a", "9, 5")
    single = {"precision": "single"}
    plain = harness.build(tmp_path / "fortran", files, backend="fortran", **single)
    loose = harness.build(tmp_path / "loose", files, **single)
    strict = harness.build(tmp_path / "strict", files, fp_mode="strict", **single)
    for built, text, excuse in [
        (loose, "60000", None),
        (loose, "70000", "needs over 65,535 iterations"),
        (strict, "-1", "fp_mode=strict cannot give the bits of Fortran"),
    ]:
        expected = plain.run(stdin=text).stdout
        for driver in [{}, *other_drivers]:
            done = built.run(stdin=text, check=not (driver and excuse), **driver)
            if done.returncode:
                assert excuse in done.stderr and done.stdout == ""
            else:
                assert done.stdout == expected
    assert strict.run_under_oclgrind(stdin="-1").stdout == expected


def test_the_form_for_pocl_5_and_6_gives_fortrans_bits(tmp_path):
    """PoCL's variable selects that form on any version."""
    lines = ["real(4) :: a, b", "a = x(i,j)", "b = y(i+1,j)"]
    for result, a, b in (("z(i,j)", "a", "b"), ("x(i,j)", "x(i,j)", "y(i+1,j)")):
        lines.append(f"{result} = sign(sqrt(abs({a})), {b}) + max({a}, {b}) / min({a}, {b}) / 7")
        lines.append(f"if (.not. isnan(sqrt({b}))) {result} = {result} + aint(9 * {a})")
    steps = """do step = 1, 2
    call invoke(mixed(a, b, c))
    gain = maxval(abs(a%data))
    end do
    print '(z16)', a%data, c%data, gain
    stop"""
    files = program([kernel("mixed", "w:x r:y w:z", "\n".join(lines))], steps)
    built = harness.build(tmp_path, files, fp_mode="strict")
    assert "#ifdef PSY_ASK_VECTORS" in built.generated("*.cl")
    done = built.run(POCL_EXTRA_BUILD_FLAGS="-DPSY_ASK_VECTORS", PSYCLONE_OPENCL_CACHE="off")
    assert done.stdout == fortran_output(tmp_path, files)


def test_an_ordinary_launch_passes_its_scalars_one_by_one():
    assert not pack_scalars(lowering.launch("b = s * a + t")).packed


def test_only_loops_that_may_accumulate_are_kept_in_order():
    def is_serial(text):
        lines = lowering.listing(keep_sum_order(lowering.launch(text)))
        [loop] = [line for line in lines if "for (" in line]
        return loop.startswith("PSY_SERIAL")

    assert is_serial("x = a\ndo k = 1, 3\nx = x + k\nend do\nb = x")
    assert is_serial("do k = 1, 3\nb = b + k\nend do")
    assert not is_serial("do k = 1, 3\nif (k > a) exit\nend do\nb = k")


def test_strict_asks_only_for_the_rounding_that_a_launch_needs():
    needs = {
        "b = sqrt(a) / s": Rounding.ANY,
        "b = real(a) * 0.1": Rounding.PRODUCTS,
        "b = 1.0 / real(a)": Rounding.DIVISION,
        "b = sqrt(real(a))": Rounding.DIVISION,
    }
    assert {text: require_rounding(lowering.launch(text)).rounding for text in needs} == needs
