"""What a generated program does with its device, its environment and its cache."""

from concurrent.futures import ThreadPoolExecutor

import harness
import pyopencl
import pytest
from sketches import GROW, SMOOTH, configuration, fortran_output, kernel, profile, program

PROFILE = {"PSYCLONE_OPENCL_PROFILE": "1"}
SIZED = "integer :: n = 37, steps = 3\ncharacter(16) :: word"
ARGUMENTS = """if (command_argument_count() > 0) then
call get_command_argument(1, word)
read(word, *) n
call get_command_argument(2, word)
read(word, *) steps
end if
call start_case()"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """A program that takes its size and number of steps, and Fortran's build of it."""
    folder = tmp_path_factory.mktemp("model")
    scale = kernel("scale", "w:x g:dx_t", "x(i,j) = x(i,j) * 400 / dx_t(i,j)")
    body = """do step = 1, steps
    call invoke(smooth(b, a), grow(b, gain), scale(b), smooth(a, b))
    end do"""
    files = program([GROW, SMOOTH, scale], body, "a b", "n, n", SIZED)
    files["main.f90"] = files["main.f90"].replace("call start_case()", ARGUMENTS)
    return harness.build(folder, files), harness.build(folder / "f", files, backend="fortran")


def assert_right(model, *arguments, **environment):
    done = model[0].run(*arguments, **environment)
    harness.assert_same_results(done.stdout, model[1].run(*arguments).stdout)
    return done


def failure(built, *arguments, **environment):
    done = built.run(*arguments, check=False, **environment)
    assert done.returncode > 0
    assert "RESULT" not in done.stdout
    assert "Backtrace" not in done.stderr
    return done.stderr


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("OCL_ICD_VENDORS", "/nonexistent", "clGetPlatformIDs found no OpenCL platform"),
        ("FORTCL_PLATFORM", "9", "found platforms 1 to"),
        ("FORTCL_PLATFORM", "first", "found platforms 1 to"),
        ("PSYCLONE_OPENCL_DEVICE", "abacus", "but the devices are:\n  1: "),
        ("FORTCL_KERNELS_FILE", "missing.cl", 'cannot read "missing.cl"'),
    ],
)
def test_a_bad_environment_is_a_clear_error(model, variable, value, message):
    assert message in failure(model[0], **{variable: value})


def test_a_device_can_be_chosen(model):
    done = assert_right(model, PSYCLONE_OPENCL_DEVICE="CPU", **PROFILE)
    name = " ".join(profile(done, "device")[0])
    done = assert_right(model, PSYCLONE_OPENCL_DEVICE=name[2:-2].upper(), **PROFILE)
    assert " ".join(profile(done, "device")[0]) == name


def test_a_full_device_names_the_field(model):
    limits = {"POCL_MEMORY_LIMIT": "1", "PSYCLONE_OPENCL_DEVICE": "cpu", **harness.SEPARATE}
    message = failure(model[0], 6000, 1, **limits)
    assert "clCreateBuffer failed for field b" in message
    assert "out of memory" in message


def test_the_kernel_file_overrides_the_embedded_source(model, tmp_path):
    source = model[0].generated("*.cl")
    files = {
        "edited.cl": source.replace("0.25", "0.75"),
        "broken.cl": source.replace("0.25", " + ".join(f"\\\nunknown{n}" for n in range(12))),
        "other.cl": source.replace("psy_marker_", "psy_marker_0"),
        "junk.bin": "not a binary",
    }
    harness.write(tmp_path, files)
    edited = model[0].run(FORTCL_KERNELS_FILE=f"{tmp_path}/other.cl:{tmp_path}/edited.cl")
    assert harness.results(edited.stdout) != harness.results(model[0].run().stdout)
    log = failure(model[0], FORTCL_KERNELS_FILE=str(tmp_path / "broken.cl"))
    assert "clBuildProgram failed for kernel smooth_code+grow_code" in log
    assert "unknown11" in log
    for name in ("other.cl", "junk.bin"):
        assert "does not match" in failure(model[0], FORTCL_KERNELS_FILE=str(tmp_path / name))


def test_a_prebuilt_binary_serves_any_grid(model, tmp_path):
    platforms = pyopencl.get_platforms()
    device = next(
        d for p in platforms for d in p.get_devices() if d.type == pyopencl.device_type.CPU
    )
    built = pyopencl.Program(pyopencl.Context([device]), model[0].generated("*.cl"))
    (tmp_path / "k.bin").write_bytes(built.build(cache_dir=False).binaries[0])
    environment = {"FORTCL_KERNELS_FILE": str(tmp_path / "k.bin"), "PSYCLONE_OPENCL_DEVICE": "cpu"}
    for size in (5, 70):
        done = assert_right(model, size, 2, **environment, **PROFILE)
        assert profile(done, "build")[0][1] == "0"


def builds(done):
    """How many programs were needed, and how many came from the cache."""
    [words] = profile(done, "build")
    return int(words[1]), int(words[3])


def test_the_cache_is_used_and_survives_damage_and_crowds(model, tmp_path):
    cache = {"PSYCLONE_OPENCL_CACHE": str(tmp_path / "a b"), **PROFILE}
    with ThreadPoolExecutor(4) as pool:
        crowd = pool.map(lambda _: builds(assert_right(model, **cache)), range(4))
    assert sum(needed - loaded for needed, loaded in crowd) == 2  # Each was built only once.
    assert builds(assert_right(model, **cache)) == (2, 2)
    first, second = sorted(tmp_path.glob("a b/v1/*"))
    first.write_bytes(first.read_bytes()[:-9] + b"123456789")
    second.write_bytes(b"")
    assert builds(assert_right(model, **cache)) == (2, 0)
    assert builds(assert_right(model, **cache)) == (2, 2)
    for unusable in ("off", str(first / "under a file")):
        assert builds(assert_right(model, PSYCLONE_OPENCL_CACHE=unusable, **PROFILE)) == (2, 0)
    assert not (model[0].folder / "off").exists()


def test_a_binary_too_large_to_keep_is_asked_for_once(model, tmp_path):
    table = """
    __constant long table[600000] = {1, 2, 3};
    __kernel void look_up(__global long *x) { x[0] = table[x[0]]; }"""
    harness.write(tmp_path, {"large.cl": model[0].generated("*.cl") + table})
    large = {"FORTCL_KERNELS_FILE": str(tmp_path / "large.cl"), "PSYCLONE_OPENCL_DEVICE": "cpu"}
    entries = []
    for _ in range(2):
        done = assert_right(model, PSYCLONE_OPENCL_CACHE=str(tmp_path), **large, **PROFILE)
        assert builds(done) == (2, 0)
        entries.append({path.stat().st_mtime_ns for path in tmp_path.glob("v1/*")})
    assert len(entries[0]) == 2 and entries[1] == entries[0]


def test_tuning_changes_no_result_and_is_remembered(model, tmp_path):
    cache = {"PSYCLONE_OPENCL_CACHE": str(tmp_path), **PROFILE}
    tuning, tuned = (assert_right(model, 400, 30, **cache) for _ in range(2))
    assert len(profile(tuning, "trial")) >= 6
    assert profile(tuned, "trial") == []
    assert harness.results(tuning.stdout) == harness.results(tuned.stdout)
    assert [words[2] for words in profile(tuning, "launch")] == ["30", "30"]


def test_a_uniform_grid_array_is_not_uploaded(model):
    [words] = profile(assert_right(model, **harness.SEPARATE, **PROFILE), "to-device")
    assert int(words[3]) == 8 * (2 * 40 * 40 + 1)


def test_variants_are_capped(tmp_path):
    body = """do step = 1, 12
    call make_grid(small, step, 3, GO_OFFSET_SW)
    b = r2d_field(small, GO_T_POINTS)
    call invoke(grow(b, gain))
    call report('small', b)
    end do"""
    files = program([GROW], body, head="type(grid_type), target :: small")
    done = harness.build(tmp_path, files).run(**harness.SEPARATE, **PROFILE)
    harness.assert_same_results(done.stdout, fortran_output(tmp_path, files))
    assert builds(done)[0] == 9


def test_a_built_in_scalar_that_changes_becomes_an_argument(tmp_path):
    """Scalars are built in on GPUs only, and Oclgrind counts as one."""
    damp = kernel("damp", "w:x s:rate", "x(i,j) = x(i,j) / (1 + rate)")
    body = "do step = 1, 6\ncall invoke(damp(a, gain))\nif (step > 2) gain = gain / 2\nend do"
    files = program([damp], body, "a", "9, 5")
    done = harness.build(tmp_path, files).run_under_oclgrind(**PROFILE)
    harness.assert_same_results(done.stdout, fortran_output(tmp_path, files))
    assert builds(done)[0] == 2


def test_one_field_for_two_arguments(tmp_path):
    """Harmless at one point; a race, which stops the program, where neighbours are read."""
    mix = kernel("mix", "w:x p:y", "x(i,j) = 2 * x(i,j)\nx(i,j) = x(i,j) + y(i,j)")
    blur = kernel("blur", "w:x r:y", "x(i,j) = y(i-1,j)")
    procedures = """subroutine both(x, y, wide)
    type(r2d_field) :: x, y
    logical :: wide
    call invoke(mix(x, y), grow(y, 0.5_go_wp))
    if (wide) call invoke(blur(x, y))
    end subroutine"""
    body = "call both(a, b, .true.)\ncall both(a, a, command_argument_count() > 0)"
    files = program([mix, GROW, blur], body, procedures=procedures)
    built = harness.build(tmp_path, files)
    harness.assert_same_results(
        built.run(**harness.SEPARATE).stdout, fortran_output(tmp_path, files)
    )
    assert "kernel blur_code is given field" in failure(built, "race")


def test_a_refused_kernel_can_run_on_the_host(tmp_path):
    sweep = kernel("sweep", "w:x r:y", "x(i,j) = 0.5_go_wp * x(i-1,j) + y(i,j-1)")
    body = """do step = 1, 3
    call invoke(grow(a, gain), grow(b, gain), sweep(a, b), smooth(c, a))
    end do"""
    files = program([GROW, SMOOTH, sweep], body)
    built = harness.build(tmp_path, files, on_unsupported="host")
    assert "it runs on the host" in built.log
    done = built.run(**harness.SEPARATE, **PROFILE)
    harness.assert_same_results(done.stdout, fortran_output(tmp_path, files))
    assert profile(done, "to-device")[0][1] == str(3 + 3)


def test_with_sync_device_fields_can_be_swapped(tmp_path):
    body = "do step = 1, 3\ncall invoke(smooth(b, a))\nc = a\na = b\nb = c\nend do"
    files = program([SMOOTH], body + "\nc = r2d_field(grid, GO_T_POINTS)")
    built, expected = harness.build(tmp_path, files, sync="device"), fortran_output(tmp_path, files)
    for memory in harness.MEMORY_MODES:
        harness.assert_same_results(built.run(**memory).stdout, expected)


def test_debug_mode_finds_unseen_changes_and_nans(tmp_path):
    root = kernel("root", "w:x g:dx_t", "if (j > 6 .and. i > j) x(i,j) = sqrt(x(i,j) + dx_t(i,j))")
    body = """call get_command_argument(1, word)
    do step = 1, 2
    call invoke(grow(a, gain), root(a))
    call a%read_from_device(3, 4, 2, 2)
    a%data(3,4) = 1
    call a%write_to_device(3, 4, 1, 1)
    if (word == 'field') a%data(5,9) = 1
    if (word == 'grid') grid%dx_t(2,2) = 1
    if (word == 'nan') then
    a%data(20:21,11:12) = -1000
    call a%write_to_device(20, 11, 2, 2)
    end if
    end do"""
    files = program([GROW, root], body, head="character(8) :: word")
    config = configuration(tmp_path, DEBUG_MODE="true")
    built = harness.build(tmp_path, files, config=config, sync="device")
    harness.assert_same_results(built.run().stdout, fortran_output(tmp_path, files))
    assert "the host changed field a at (5, 9)" in failure(built, "field")
    assert "the host changed grid array dx_t" in failure(built, "grid")
    message = failure(built, "nan")
    assert "kernel root_code left a NaN or an infinity in field a at (20, 11)" in message


def test_single_precision_needs_no_double(tmp_path):
    files = program([GROW, SMOOTH], "call invoke(grow(a, gain), smooth(b, a))")
    built = harness.build(tmp_path, files, precision="single", fp_mode="fast")
    expected = harness.build(tmp_path / "f", files, precision="single", backend="fortran").run()
    harness.assert_same_results(built.run(**harness.SEPARATE).stdout, expected.stdout, 1e-5)
    assert "double" not in built.generated("*.cl")
