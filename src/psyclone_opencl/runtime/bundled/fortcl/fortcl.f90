!> One OpenCL context for the whole program, with its queues and a table of kernels by name.
module fortcl
  use ocl_params_mod, only: wp
  use ocl_utils_mod, read_on_queue => read_buffer
  use ocl_errors_mod, only: fail
  use ocl_environment_mod, only: environment
  implicit none
  private
  public :: ocl_env_init, ocl_release, add_kernels, get_kernel_by_name
  public :: get_num_cmd_queues, get_cmd_queues
  public :: create_rw_buffer, create_ronly_buffer, create_wonly_buffer, read_buffer

  !> Both are 0 until ocl_env_init.
  integer(c_intptr_t), public :: cl_context = 0, cl_device = 0

  type :: named_kernel
    character(len=:), allocatable :: name
    integer(c_intptr_t) :: handle = 0
  end type named_kernel

  character(len=CL_UTIL_STR_LEN) :: device_version = ''
  integer(c_intptr_t), allocatable, target :: queues(:)
  type(named_kernel), allocatable :: kernels(:)

contains

  !> Open the device. Until ocl_release, later calls do nothing.
  subroutine ocl_env_init(num_queues, device_selection, enable_profiling, out_of_order)
    integer, intent(in), optional :: num_queues, device_selection
    logical, intent(in), optional :: enable_profiling, out_of_order
    integer :: count

    if (allocated(queues)) return
    count = 1
    if (present(num_queues)) count = num_queues
    if (count < 1) call fail('ocl_env_init: num_queues must be at least 1')
    call init_device(cl_device, device_version, cl_context, device_selection)
    allocate(queues(count), kernels(0))
    call init_cmd_queues(count, queues, cl_context, cl_device, enable_profiling, out_of_order)
  end subroutine ocl_env_init

  subroutine ocl_release()
    integer :: n

    if (.not. allocated(queues)) return
    do n = 1, size(kernels)
      call release_kernel(kernels(n)%handle)
    end do
    call release_cmd_queues(size(queues), queues)
    call release_context(cl_context)
    cl_device = 0
    deallocate(queues, kernels)
  end subroutine ocl_release

  !> Build `filename`, or else FORTCL_KERNELS_FILE, and take the named kernels from it.
  !! A name that is added again finds the new kernel; handles to the old one stay good.
  subroutine add_kernels(nkernels, kernel_names, filename, compiler_flags)
    integer, intent(in) :: nkernels
    character(len=*), intent(in) :: kernel_names(nkernels)
    character(len=*), intent(in), optional :: filename, compiler_flags
    character(len=:), allocatable :: path
    type(named_kernel) :: new(nkernels)
    integer(c_intptr_t) :: prog
    integer :: n

    call ocl_env_init()
    if (present(filename)) then
      path = filename
    else
      path = environment('FORTCL_KERNELS_FILE')
    end if
    if (path == '') call fail('add_kernels: give a filename, or set FORTCL_KERNELS_FILE')
    prog = get_program(cl_context, cl_device, device_version, path, compiler_flags)
    do n = 1, nkernels
      new(n)%name = trim(kernel_names(n))
      new(n)%handle = get_kernel(prog, new(n)%name)
    end do
    kernels = [new, kernels]
    call release_program(prog)
  end subroutine add_kernels

  function get_kernel_by_name(name) result(kernel)
    character(len=*), intent(in) :: name
    integer(c_intptr_t) :: kernel
    integer :: n

    kernel = 0
    call require_context('get_kernel_by_name')
    do n = 1, size(kernels)
      kernel = kernels(n)%handle
      if (kernels(n)%name == name) return
    end do
    call fail('get_kernel_by_name: no kernel named ' // trim(name) // ' has been added')
  end function get_kernel_by_name

  !> 0 before ocl_env_init.
  integer function get_num_cmd_queues()
    get_num_cmd_queues = 0
    if (allocated(queues)) get_num_cmd_queues = size(queues)
  end function get_num_cmd_queues

  !> Not associated before ocl_env_init.
  function get_cmd_queues() result(handles)
    integer(c_intptr_t), pointer :: handles(:)

    handles => null()
    if (allocated(queues)) handles => queues
  end function get_cmd_queues

  integer(c_intptr_t) function create_rw_buffer(nbytes)
    integer(c_size_t), intent(in) :: nbytes
    create_rw_buffer = new_buffer(CL_MEM_READ_WRITE, nbytes)
  end function create_rw_buffer

  integer(c_intptr_t) function create_ronly_buffer(nbytes)
    integer(c_size_t), intent(in) :: nbytes
    create_ronly_buffer = new_buffer(CL_MEM_READ_ONLY, nbytes)
  end function create_ronly_buffer

  integer(c_intptr_t) function create_wonly_buffer(nbytes)
    integer(c_size_t), intent(in) :: nbytes
    create_wonly_buffer = new_buffer(CL_MEM_WRITE_ONLY, nbytes)
  end function create_wonly_buffer

  integer(c_intptr_t) function new_buffer(access, nbytes)
    integer(c_int64_t), intent(in) :: access
    integer(c_size_t), intent(in) :: nbytes

    call require_context('creating a buffer')
    new_buffer = create_buffer(cl_context, access, nbytes)
  end function new_buffer

  !> Copy the first `nelem` elements of a buffer, on queue 1, and wait for them.
  subroutine read_buffer(device, host, nelem)
    integer(c_intptr_t), intent(in) :: device
    real(wp), target, intent(inout) :: host(:,:)
    integer(c_int64_t), intent(in) :: nelem

    call require_context('read_buffer')
    call read_on_queue(queues(1), device, host, nelem)
  end subroutine read_buffer

  subroutine require_context(action)
    character(len=*), intent(in) :: action
    if (.not. allocated(queues)) call fail(action // ': call ocl_env_init first')
  end subroutine require_context

end module fortcl
