!> Starts OpenCL, once for the whole program.
module psyocl_startup
  use clfortran
  use fortcl, only: cl_context, cl_device, ocl_env_init
  use psyocl_system
  use psyocl_state
  use psyocl_devices
  use psyocl_queues, only: adopt_queues
  use psyocl_profile, only: print_profile
  implicit none
  private
  public :: settings_type, settings, ocl_start, runs_before_sweeps

  !> The choices that this PSy file was generated with.
  type :: settings_type
    character(len=63) :: name = ''
    integer :: real_bits = 64, queues = 1, devices_per_node = 1
    logical :: needs_double = .false., fast_math = .false., enable_profiling = .false., out_of_order = .false.
    logical :: managed = .false., specialise = .false., tune = .false., debug = .false., separate = .false.
    logical :: recompute = .true., share_copies = .true., omit_stores = .true., join_wraps = .true., join_reductions = .true.
  end type settings_type

  type(settings_type), protected :: settings

contains

  subroutine ocl_start(chosen)
    use kind_params_mod, only: go_wp
    type(settings_type), intent(in) :: chosen
    settings = chosen
    if (storage_size(1.0_go_wp) /= settings%real_bits) call fail(trim(settings%name) // ' was generated for a ' // &
      decimal(settings%real_bits) // '-bit go_wp, but dl_esm_inf has ' // decimal(storage_size(1.0_go_wp)) // &
      ' bits; generate it again with the matching precision option')
    if (.not. started()) call start_opencl()
    if (settings%needs_double) then
      if (.not. has_double(cl_device)) call fail(trim(settings%name) // ' needs double precision, which "' // &
        trim(state%device_name) // '" lacks; choose another device with PSYCLONE_OPENCL_DEVICE, ' // &
        'or build with --precision single')
    end if
  end subroutine ocl_start

  !> A sweep costs a build, so a sequence of launches must first have run this often without one.
  integer function runs_before_sweeps() result(runs)
    integer, save :: chosen = -1
    character(len=:), allocatable :: text
    if (chosen < 0) then
      text = environment('PSYCLONE_OPENCL_SWEEP_AFTER')
      if (verify(text, '0123456789') > 0 .or. len(text) > 9) call fail('PSYCLONE_OPENCL_SWEEP_AFTER should be a ' // &
                                                                       'number of steps, not "' // text // '"')
      chosen = 2
      if (text /= '') read(text, *) chosen
    end if
    runs = chosen
  end function runs_before_sweeps

  subroutine start_opencl()
    integer(handle) :: device
    integer :: platform, position
    integer(c_int) :: ignored
    logical :: profiling, out_of_order

    call choose_device(settings%needs_double, settings%devices_per_node, platform, position, device)
    call create_state()
    state%profile = switched('PSYCLONE_OPENCL_PROFILE', .false.)
    state%verifying = settings%separate .and. environment('PSYCLONE_OPENCL_VERIFY') /= ''
    profiling = settings%enable_profiling .or. state%profile
    out_of_order = iand(device_number(device, CL_DEVICE_QUEUE_PROPERTIES), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) /= 0
    out_of_order = out_of_order .and. settings%out_of_order
    if (profiling) state%properties = CL_QUEUE_PROFILING_ENABLE
    if (out_of_order) state%properties = ior(state%properties, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)

    ! FortCL takes its platform from the environment only.
    ignored = c_setenv('FORTCL_PLATFORM' // c_null_char, decimal(platform) // c_null_char, 1_c_int)
    call ocl_env_init(min(settings%queues, MAX_QUEUES), position, profiling, out_of_order)
    state%context = cl_context
    state%device = cl_device
    call adopt_queues()
    state%device_name = device_text(cl_device, CL_DEVICE_NAME)
    state%is_cpu = device_number(cl_device, CL_DEVICE_TYPE) == CL_DEVICE_TYPE_CPU
    state%is_nvidia = index(device_text(cl_device, CL_DEVICE_EXTENSIONS), 'cl_nv_compiler_options') > 0
    if (switched('PSYCLONE_OPENCL_ZERO_COPY', .true.) .and. .not. settings%separate) state%shares_memory = works_in_place()
    ignored = c_atexit(c_funloc(at_exit))
  end subroutine start_opencl

  !> Whether the device works directly in a host array, however that is aligned. Drivers may
  !! keep a copy behind CL_MEM_USE_HOST_PTR, so this tries it.
  logical function works_in_place()
    integer(c_int32_t), target, volatile :: probe(66)
    integer(c_int32_t), target :: pattern
    integer(c_int32_t) :: status
    integer(handle) :: memory
    integer :: first

    works_in_place = .false.
    if (device_number(cl_device, CL_DEVICE_HOST_UNIFIED_MEMORY) == 0) return
    probe = 0
    pattern = 1
    first = merge(3, 1, mod(address(c_loc(probe)), 16_handle) == 0)
    memory = clCreateBuffer(cl_context, ior(CL_MEM_READ_WRITE, CL_MEM_USE_HOST_PTR), 256_c_size_t, &
                            c_loc(probe(first)), status)
    if (status /= 0) return
    status = clEnqueueFillBuffer(state%queues(1), memory, c_loc(pattern), 4_c_size_t, 0_c_size_t, 256_c_size_t, &
                                 NO_EVENTS, c_null_ptr, c_null_ptr)
    if (status == 0) status = clFinish(state%queues(1))
    works_in_place = status == 0 .and. all(probe(first:first + 63) == pattern)
    status = clReleaseMemObject(memory)
  end function works_in_place

  !> A CPU driver's threads may crash if the process ends under queued work, though nothing reads
  !! its results. Other drivers need no wait, and some cannot be called this late.
  subroutine at_exit() bind(c, name='')
    integer(c_int32_t) :: ignored
    integer :: q
    if (state%is_cpu .and. state%finished < state%commands) then
      do q = 1, state%queue_count
        ignored = clFinish(state%queues(q))
      end do
    end if
    if (state%profile) call print_profile()
  end subroutine at_exit

end module psyocl_startup
