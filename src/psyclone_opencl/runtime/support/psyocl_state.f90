!> What all PSy files of a program share: queues, buffers and counters.
!!
!! Each PSy file carries its own copy of these modules under its own names. The copies meet in
!! one C variable, which the linker merges, and in SEQUENCE types, which are one type wherever
!! they are declared. Change the variable's version whenever one of the types changes.
module psyocl_state
  use, intrinsic :: iso_c_binding
  use psyocl_system, only: handle, long
  implicit none
  private :: handle, long

  integer, parameter :: MAX_QUEUES = 64
  !> Which copy of an array is the newer.
  integer, parameter :: NEITHER = 0, ON_HOST = 1, ON_DEVICE = 2

  !> Device memory, and the host array that it mirrors.
  type :: buffer_type
    sequence
    integer(handle) :: memory = 0, host = 0
    integer(long) :: host_bytes = 0
    !> The numbers of the last commands that wrote and read it.
    integer(long) :: written = 0, read(MAX_QUEUES) = 0
    !> A number that no other buffer has, and the bits of a grid array's `value` argument.
    integer(long) :: serial = 0, first = 0
    integer :: writer = 0
    integer :: nx = 0, ny = 0, newer = NEITHER
    !> For grid arrays: elements between neighbours (0 along a constant axis), and the last check.
    integer :: stride_i = 0, stride_j = 0, epoch = 0
    !> `managed`: the host's accesses are announced. `in_place`: the device uses the host array.
    logical :: managed = .false., in_place = .false., halo_clean = .false., in_exchange = .false.
    character(len=96) :: name = ''
    !> The host data as last transferred, where changes must be noticed.
    integer(c_int8_t), pointer, contiguous :: shadow(:) => null()
    type(buffer_type), pointer :: next => null()
  end type buffer_type

  type :: counter_type
    sequence
    integer(long) :: count = 0, bytes = 0
    real(c_double) :: seconds = 0
    character(len=200) :: name = ''
    character(len=40) :: shape = ''
    type(counter_type), pointer :: next => null()
  end type counter_type

  type :: state_type
    sequence
    integer(handle) :: queues(MAX_QUEUES) = 0
    integer(long) :: properties = 0
    !> Commands are numbered across all queues. Queue q waits for those of p up to awaited(p,q).
    integer(long) :: commands = 0, finished = 0, awaited(MAX_QUEUES,MAX_QUEUES) = 0
    integer(long) :: serial = 0, cached_builds = 0
    type(counter_type) :: to_device, from_device, on_device, exchange, build
    type(counter_type), pointer :: launches => null()
    type(buffer_type), pointer :: buffers => null()
    integer :: queue_count = 0, grid_epoch = 0
    logical :: is_cpu = .false., is_nvidia = .false., shares_memory = .false., profile = .false.
    character(len=200) :: device_name = ''
  end type state_type

  integer(c_intptr_t), bind(c, name='psyclone_opencl_state_1') :: state_address
  type(state_type), pointer :: state => null()

contains

  !> Whether any PSy file has started OpenCL. If so, `state` is ready.
  logical function started()
    started = state_address /= 0
    if (started) call c_f_pointer(transfer(state_address, c_null_ptr), state)
  end function started

  subroutine create_state()
    allocate(state)
    state_address = transfer(c_loc(state), state_address)
  end subroutine create_state

end module psyocl_state
