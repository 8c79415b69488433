!> Builds OpenCL programs, from source, the cache or FORTCL_KERNELS_FILE, and creates kernels.
module psyocl_programs
  use clfortran
  use fortcl, only: cl_context, cl_device
  use psyocl_system
  use psyocl_state
  use psyocl_devices, only: device_number, device_text
  use psyocl_limits, only: is_oclgrind, vectorises_on_request
  use psyocl_profile, only: tally
  use psyocl_cache
  implicit none
  private
  public :: source_type, ocl_add_lines, load_override, create_kernel, cache_key

  type :: program_type
    character(len=:), allocatable :: options
    integer(handle) :: program
  end type program_type

  !> The text of a .cl file, and the programs built from it so far.
  type :: source_type
    character(len=:), allocatable :: text
    type(program_type), allocatable :: programs(:)
    !> The user's binary. It stands in for every build, so it cannot be specialised.
    integer(handle) :: prebuilt = 0
  end type source_type

contains

  !> Append embedded lines. They spell a backslash as @, which no Fortran compiler interprets.
  subroutine ocl_add_lines(source, lines)
    type(source_type), intent(inout) :: source
    character(len=*), intent(in) :: lines(:)
    character(len=:), allocatable :: text
    integer :: k
    text = ''
    do k = 1, size(lines)
      text = text // trim(lines(k)) // new_line('a')
    end do
    do k = 1, len(text)
      if (text(k:k) == '@') text(k:k) = achar(92)
    end do
    if (allocated(source%text)) text = source%text // text
    call move_alloc(text, source%text)
  end subroutine ocl_add_lines

  !> Replace the source by the file of FORTCL_KERNELS_FILE that has the kernel `marker`.
  !! The variable names one file, or one for each PSy module with colons between them.
  subroutine load_override(source, marker, psy_name)
    type(source_type), intent(inout) :: source
    character(len=*), intent(in) :: marker, psy_name
    character(len=:), allocatable :: setting, rest, path, text
    logical :: single
    integer :: last

    setting = environment('FORTCL_KERNELS_FILE')
    if (setting == '') return
    inquire(file=setting, exist=single)
    rest = setting
    do while (rest /= '')
      last = index(rest // ':', ':') - 1
      if (single) last = len(rest)
      path = rest(:last)
      rest = rest(last + 2:)
      call read_file(path, text)
      if (.not. allocated(text)) call fail('cannot read "' // path // '", which FORTCL_KERNELS_FILE names')
      if (lower(path(max(1, last - 2):)) /= '.cl') then
        source%prebuilt = marked_binary(text, marker)
        if (source%prebuilt /= 0) return
      else if (index(text, marker) > 0) then
        call move_alloc(text, source%text)
        return
      end if
    end do
    call fail('FORTCL_KERNELS_FILE ("' // setting // '") does not match the PSy layer ' // trim(psy_name) // &
      '; name the .cl file that was generated with it, or a binary built from that for this device, or unset it')
  end subroutine load_override

  !> The program of a binary if it loads and has the kernel `marker`, or else 0.
  integer(handle) function marked_binary(binary, marker) result(program)
    character(len=*), intent(in) :: binary, marker
    integer(c_int32_t) :: status
    integer(handle) :: kernel
    program = from_binary(binary)
    if (program == 0) return
    kernel = kernel_of(program, marker, status)
    if (status == 0) then
      status = clReleaseKernel(kernel)
    else
      status = clReleaseProgram(program)
      program = 0
    end if
  end function marked_binary

  !> A new kernel object from the source built with `options`. `subject` names it in errors.
  !! With `from_text`, a prebuilt binary cannot stand in for it.
  integer(handle) function create_kernel(source, name, options, subject, from_text) result(kernel)
    type(source_type), intent(inout) :: source
    character(len=*), intent(in) :: name, options, subject
    logical, optional, intent(in) :: from_text
    integer(c_int32_t) :: status
    integer(handle) :: program
    program = source%prebuilt
    if (present(from_text)) program = merge(0_handle, program, from_text)
    if (program == 0) program = program_for(source, options, subject)
    kernel = kernel_of(program, name, status)
    call check(status, 'clCreateKernel', subject)
  end function create_kernel

  integer(handle) function kernel_of(program, name, status)
    integer(handle), intent(in) :: program
    character(len=*), intent(in) :: name
    integer(c_int32_t), intent(out) :: status
    character(len=len(name) + 1), target :: c_name
    c_name = name // c_null_char
    kernel_of = clCreateKernel(program, c_loc(c_name), status)
  end function kernel_of

  integer(handle) function program_for(source, options, subject) result(program)
    type(source_type), intent(inout) :: source
    character(len=*), intent(in) :: options, subject
    type(program_type), allocatable :: grown(:)
    integer :: k
    if (.not. allocated(source%programs)) allocate(source%programs(0))
    do k = 1, size(source%programs)
      program = source%programs(k)%program
      if (source%programs(k)%options == options) return
    end do
    program = built(source, options, subject)
    allocate(grown(k))
    grown(:k - 1) = source%programs
    grown(k)%options = options
    grown(k)%program = program
    call move_alloc(grown, source%programs)
  end function program_for

  !> Everything that a build, or a timing of its kernel, depends on.
  function cache_key(source, options) result(key)
    type(source_type), intent(in) :: source
    character(len=*), intent(in) :: options
    character(len=:), allocatable :: key
    key = digest(source%text) // '|' // options // '|' // trim(state%device_name) // '|' // &
          device_text(cl_device, CL_DEVICE_VERSION) // '|' // device_text(cl_device, CL_DRIVER_VERSION)
  end function cache_key

  !> Processes that miss the same program take turns, so one builds it and the rest load it.
  !! PoCL needs this: asked for a binary, it lists the program's folder in its own cache, and crashes
  !! if a file vanishes meanwhile because another process is building or launching that program.
  integer(handle) function built(source, options, subject) result(program)
    type(source_type), intent(in) :: source
    character(len=*), intent(in) :: options, subject
    character(len=:), allocatable :: key
    real(c_double) :: began
    integer(c_int) :: lock
    logical :: too_large
    began = seconds()
    key = 'program|' // cache_key(source, options)
    lock = NO_LOCK
    program = from_cache(key, too_large)
    if (program == 0) then
      lock = cache_lock(key)
      program = from_cache(key, too_large)
    end if
    if (program /= 0) then
      state%cached_builds = state%cached_builds + 1
    else
      program = from_source(source%text, options, subject)
      if (lock /= NO_LOCK .and. .not. too_large) call store_binary(key, program)
    end if
    call cache_unlock(lock)
    call tally(state%build, 0_long, seconds() - began)
  end function built

  !> 0 on a miss. An empty entry says that the binary is too large to keep, so nobody asks again.
  integer(handle) function from_cache(key, too_large) result(program)
    character(len=*), intent(in) :: key
    logical, intent(out) :: too_large
    character(len=:), allocatable :: binary
    program = 0
    too_large = .false.
    call cache_load(key, binary)
    if (.not. allocated(binary)) return
    too_large = len(binary) == 0
    program = from_binary(binary)
  end function from_cache

  integer(handle) function from_source(text, options, subject) result(program)
    character(len=*), target, intent(in) :: text
    character(len=*), intent(in) :: options, subject
    character(len=:), allocatable, target :: flags
    type(c_ptr), target :: start
    integer(c_size_t), target :: length
    integer(c_int32_t) :: status
    integer :: attempt
    integer(long), parameter :: ROUNDS_DIVIDE_AND_SQRT = 128

    start = c_loc(text)
    length = len(text)
    program = clCreateProgramWithSource(cl_context, 1_c_int32_t, c_loc(start), c_loc(length), status)
    call check(status, 'clCreateProgramWithSource', subject)
    flags = '-w ' // options
    ! This simulator cannot run all that its own optimiser produces.
    if (is_oclgrind()) flags = flags // ' -cl-opt-disable'
    if (vectorises_on_request()) flags = flags // ' -DPSY_ASK_VECTORS'
    if (index(options, '-cl-fast-relaxed-math') == 0) then
      if (iand(device_number(cl_device, CL_DEVICE_SINGLE_FP_CONFIG), ROUNDS_DIVIDE_AND_SQRT) /= 0) &
        flags = flags // ' -cl-fp32-correctly-rounded-divide-sqrt'
    end if
    flags = flags // c_null_char
    ! Without a lock, ranks build one text at once, and PoCL may then fail with no error in its log.
    do attempt = 1, 5
      status = build(program, c_loc(flags))
      if (status == 0) exit
      if (index(build_log(program), 'error') > 0) exit
    end do
    if (status /= 0) call check(status, 'clBuildProgram', subject // ', with this log:' // new_line('a') // &
                                build_log(program) // new_line('a') // 'status')
  end function from_source

  !> 0 if the driver does not accept the binary.
  integer(handle) function from_binary(binary) result(program)
    character(len=*), target, intent(in) :: binary
    integer(handle), target :: device
    type(c_ptr), target :: start
    integer(c_size_t), target :: length
    integer(c_int32_t) :: status
    program = 0
    if (len(binary) == 0) return
    device = cl_device
    start = c_loc(binary)
    length = len(binary)
    program = clCreateProgramWithBinary(cl_context, 1_c_int32_t, c_loc(device), c_loc(length), c_loc(start), &
                                        c_null_ptr, status)
    if (status /= 0) then
      program = 0
    else if (build(program, c_null_ptr) /= 0) then
      status = clReleaseProgram(program)
      program = 0
    end if
  end function from_binary

  !> `flags` is a C string, or null for a binary: that keeps the options that it was built with.
  integer(c_int32_t) function build(program, flags)
    integer(handle), intent(in) :: program
    type(c_ptr), intent(in) :: flags
    integer(handle), target :: device
    device = cl_device
    build = clBuildProgram(program, 1_c_int32_t, c_loc(device), flags, c_null_funptr, c_null_ptr)
  end function build

  function build_log(program) result(text)
    integer(handle), intent(in) :: program
    character(len=:), allocatable :: text
    character(len=:), allocatable, target :: space
    integer(c_size_t) :: bytes, ignored
    text = '(none)'
    if (clGetProgramBuildInfo(program, cl_device, CL_PROGRAM_BUILD_LOG, 0_c_size_t, c_null_ptr, bytes) /= 0) return
    space = repeat(c_null_char, bytes + 1)
    if (clGetProgramBuildInfo(program, cl_device, CL_PROGRAM_BUILD_LOG, bytes, c_loc(space), ignored) /= 0) return
    text = space(:index(space, c_null_char) - 1)
  end function build_log

  !> Nothing is stored for a context of several devices, where the first query fails.
  subroutine store_binary(key, program)
    character(len=*), intent(in) :: key
    integer(handle), intent(in) :: program
    character(len=:), allocatable, target :: binary
    integer(c_size_t), target :: length
    type(c_ptr), target :: start
    integer(c_size_t) :: ignored
    if (clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, c_sizeof(length), c_loc(length), ignored) /= 0) return
    if (length == 0) return
    allocate(character(len=length) :: binary)
    start = c_loc(binary)
    if (clGetProgramInfo(program, CL_PROGRAM_BINARIES, c_sizeof(start), c_loc(start), ignored) == 0) &
      call cache_store(key, binary)
  end subroutine store_binary

end module psyocl_programs
