"""PSy files find each other however they are compiled and linked."""

import shlex

import harness
import pytest
from sketches import GROW, SMOOTH, fortran_output, program

from psyclone_opencl.toolchain.tools import find_compiler

PROCEDURES = """subroutine step_on(x, y)
type(r2d_field) :: x, y
call invoke(smooth(y, x))
x%data(4,4) = y%data(5,5)
end subroutine"""
BODY = """do step = 1, 3
call invoke(grow(a, gain), grow(b, gain))
call step_on(a, b)
end do
if (command_argument_count() == 1) then
call get_command_argument(0, own_path)
call execute_command_line("'" // trim(own_path) // "' run again", exitstat=step)
if (step /= 0) error stop
end if"""


class Project:
    """A program whose time step is in a shared library with a runtime and a PSy file of its own."""

    def __init__(self, folder):
        self.folder = folder
        files = program(
            [GROW, SMOOTH], BODY, head="character(999) :: own_path", procedures=PROCEDURES
        )
        steps, end, main = files["main.f90"].partition("end module steps_mod\n")
        files = {**files, "main.f90": main, "steps_mod.f90": steps + end}
        self.expected = fortran_output(folder, files)
        harness.write(folder, files)
        algorithms = ["main.f90", "steps_mod.f90"]
        harness.command("generate", *algorithms, "-d", harness.SUPPORT, "-o", ".", cwd=folder)
        libraries = harness.as_flags(harness.libraries(False))
        self.fflags, self.ldflags = (
            shlex.split(harness.command("flags", flag, *libraries).stdout)
            for flag in ("--fflags", "--libs")
        )
        self.compile(harness.SUPPORT / "case_support_mod.f90", "kernels_mod.f90")
        self.compile("steps_mod_psy.f90", "steps_mod_alg.f90", "main_psy.f90", "main_alg.f90")

    def compiler(self, *words):
        harness.execute([*find_compiler().command, *words], cwd=self.folder)

    def compile(self, *files):
        initialising = ["-finit-local-zero", "-finit-integer=7"] * find_compiler().is_gnu
        self.compiler(*self.fflags, "-O0", "-fPIC", *initialising, "-c", *files)

    def link(self):
        objects = ["kernels_mod.o", "case_support_mod.o"]
        library = [*objects, "steps_mod_psy.o", "steps_mod_alg.o", *self.ldflags]
        self.compiler("-shared", "-Wl,-Bsymbolic", "-o", "libsteps.so", *library)
        # The runtime comes first, so that the program has its own copy too.
        own = [*objects, "main_psy.o", "main_alg.o", *self.ldflags]
        self.compiler("-o", "main", *own, self.folder / "libsteps.so")
        return harness.Program(self.folder / "main", self.folder, "")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("linking"))


def test_a_symbolic_library_with_initialising_flags(project):
    built = project.link()
    for memory in harness.MEMORY_MODES:
        harness.assert_same_results(built.run(**memory).stdout, project.expected)
    # A child process inherits the environment, but must not take the state that it lists.
    harness.assert_same_results(built.run("twice").stdout, 2 * project.expected)


def test_a_psy_file_of_another_release_stops_the_program(project):
    path = project.folder / "steps_mod_psy.f90"
    text = path.read_text()
    assert text.count(":: LAYOUT = ") == 1
    path.write_text(text.replace(":: LAYOUT = ", ":: LAYOUT = 1 + "))
    project.compile(path)
    done = project.link().run(check=False)
    assert (done.returncode, harness.results(done.stdout)) == (1, [])
    assert "PSy files from two releases of psyclone-opencl" in done.stderr
