"""Every shape that a GPU's tuning tries for a sweep gives the same bits.

The grid is too large for Oclgrind, so the device is made to say that it is a GPU.
"""

import re

import harness
from test_open_sea import STEP, loop
from time_loops import FLAGS, Batch, first_difference

AS_GPU = """module as_gpu_mod
use, intrinsic :: iso_c_binding
use clfortran
procedure(clGetDeviceInfo), bind(c, name='__real_clGetDeviceInfo') :: real_info
contains
integer(c_int32_t) function info(device, subject, room, answer, bytes) &
    bind(c, name='__wrap_clGetDeviceInfo')
integer(c_intptr_t), value :: device
integer(c_int32_t), value :: subject
integer(c_size_t), value :: room
type(c_ptr), value :: answer
integer(c_size_t), intent(out) :: bytes
integer(c_int64_t), pointer :: device_type
info = real_info(device, subject, room, answer, bytes)
if (subject /= CL_DEVICE_TYPE .or. .not. c_associated(answer)) return
call c_f_pointer(answer, device_type)
device_type = CL_DEVICE_TYPE_GPU
end function info
end module as_gpu_mod
"""


def test_each_shape_on_trial_gives_fortrans_answer(tmp_path, sweeping):
    batch = Batch(tmp_path, [loop("tuned", *STEP, size=(401, 331), steps=40)])
    files = batch.files() | {"as_gpu_mod.f90": AS_GPU}
    files["main.f90"] = files["main.f90"].replace("implicit none", "use as_gpu_mod\nimplicit none")
    choices = {"fflags": FLAGS, "ldflags": "-Wl,--wrap=clGetDeviceInfo", "fp_mode": "strict"}
    program = harness.build(tmp_path, files, search=(), **choices)
    variables = {"PSYCLONE_OPENCL_PROFILE": "1", "PSYCLONE_OPENCL_CACHE": "off"}
    done = program.run("tuned", **variables, **harness.SEPARATE)
    assert first_difference(done.stdout, batch.expected["tuned"]) is None
    tried = re.findall(r"profile: trial speed_code\+\S+ seconds \S+ shape (\S+)", done.stderr)
    for start in ("32x4,rows=1", "32x4,rows=2", "64x2,"):
        assert any(shape.startswith(start) for shape in tried)
