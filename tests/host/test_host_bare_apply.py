"""GOOpenCLTrans on its own says when the host code may not suit it."""

import harness
import pytest
from host_routes import run_psyclone
from psyclone.parse import ModuleManager
from psyclone.parse.algorithm import parse
from psyclone.psyGen import PSyFactory
from psyclone.psyir.frontend.fortran import FortranReader

from psyclone_opencl import GOOpenCLAlgTrans, GOOpenCLTrans
from psyclone_opencl.psyclone_api import handover

MAIN = """program main
use grid_mod
use field_mod
use smooth_mod, only: assign
type(grid_type) :: grid
type(r2d_field), target :: a, b
real(8), pointer :: p(:,:)
b%data = 1
do n = 1, 9
call invoke(assign(a, b))
{inside}
call invoke(assign(a, b))
end do
end program
subroutine show(f)
use field_mod
type(r2d_field) :: f
print *, f%data
end subroutine
"""
BARE = """from psyclone.psyGen import InvokeSchedule
from psyclone_opencl import GOOpenCLTrans
def trans(psyir):
    for schedule in psyir.walk(InvokeSchedule):
        GOOpenCLTrans().apply(schedule)
"""


@pytest.fixture(autouse=True)
def _no_earlier_algorithms(monkeypatch):
    monkeypatch.setattr(handover, "_waiting", [])
    monkeypatch.setattr(handover, "_unmatched", {})
    monkeypatch.setattr(ModuleManager, "_instance", None)


def written(folder, inside=""):
    kernels = (harness.KERNELS / "smooth_mod.f90").read_text()
    main = MAIN.format(inside=inside)
    harness.write(folder, {"main.f90": main, "smooth_mod.f90": kernels})
    return folder / "main.f90"


def translate(main, **options):
    _, found = parse(str(main), api="gocean", kernel_paths=[str(main.parent)])
    psy = PSyFactory("gocean", distributed_memory=False).create(found)
    for invoke in psy.invokes.invoke_list:
        GOOpenCLTrans().apply(invoke.schedule, **options)
    return str(psy.gen)


@pytest.mark.parametrize(
    ("inside", "warning"),
    [
        ("print *, a%data(2,2)", "main.f90:11: warning: with sync=device, this statement reads"),
        ("call show(a)", "main.f90:18: warning: with sync=device, this statement reads"),
        ("p => b%get_data(); p = 0", "this statement changes 'b', which the device will not see"),
        ("call copy_field(a, b)", "main.f90:11: warning"),
        ("grid%tmask = 0", "changes a grid"),
        ("print *, b%data, field_checksum(a)", None),
        ("p => a%get_data(); print *, p", None),
        ("call a%read_from_device(); call show(a)", None),
        ("b%data = 2; call b%write_to_device()", None),
    ],
)
def test_host_code_that_would_be_wrong_is_pointed_out(tmp_path, capsys, inside, warning):
    run_psyclone(tmp_path, written(tmp_path, inside), [tmp_path], BARE)
    said = capsys.readouterr().err
    assert said.count("warning:") == bool(warning)
    assert (warning or "") in said


def test_unseen_host_code_is_warned_of_once_unless_sync_is_given(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "managed=.false." in translate(written(tmp_path))
    assert capsys.readouterr().err.count("cannot see the host code") == 1
    translate(written(tmp_path), sync="device")
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("folder", "changes", "is_paired"),
    [
        ("first", {}, True),
        ("second", {}, False),
        ("first", {"inside": "print *, a%data"}, False),
    ],
)
def test_a_plan_is_not_taken_by_another_program(tmp_path, monkeypatch, folder, changes, is_paired):
    monkeypatch.chdir(tmp_path)
    first = written(tmp_path / "first")
    GOOpenCLAlgTrans().apply(FortranReader().psyir_from_file(str(first)))
    text = translate(written(tmp_path / folder, **changes), sync="auto")
    assert ("call ocl_host_write(a)" not in text) == is_paired
