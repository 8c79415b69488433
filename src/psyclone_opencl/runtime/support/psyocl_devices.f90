!> Chooses the device and describes it.
module psyocl_devices
  use clfortran
  use parallel_mod, only: get_num_ranks, get_rank
  use psyocl_system
  implicit none
  private
  public :: choose_device, device_text, device_number, has_double, whole_number

  integer(long), parameter :: ANY_TYPE = 4294967295_long

  type :: candidate
    integer :: platform, position
    integer(handle) :: device
  end type candidate

contains

  !> This rank's device, and the numbers, from 1, that FortCL knows it and its platform by.
  subroutine choose_device(needs_double, devices_per_node, platform, position, device)
    logical, intent(in) :: needs_double
    integer, intent(in) :: devices_per_node
    integer, intent(out) :: platform, position
    integer(handle), intent(out) :: device
    type(candidate), allocatable :: found(:)
    logical, allocatable :: able(:)
    integer :: k

    call list_devices(found)
    call keep_requested(found)
    if (needs_double) then
      able = [(has_double(found(k)%device), k = 1, size(found))]
      if (any(able)) found = pack(found, able)
    end if
    able = of_type(found, CL_DEVICE_TYPE_GPU)
    if (.not. any(able)) able = of_type(found, CL_DEVICE_TYPE_CPU)
    if (any(able)) found = pack(found, able)
    found = pack(found, found%platform == found(1)%platform)
    k = local_rank()
    if (devices_per_node > 1) k = mod(k, devices_per_node)
    k = mod(k, size(found)) + 1
    platform = found(k)%platform
    position = found(k)%position
    device = found(k)%device
  end subroutine choose_device

  !> The devices of all platforms, or of the one that FORTCL_PLATFORM names.
  subroutine list_devices(found)
    type(candidate), allocatable, intent(out) :: found(:)
    integer(handle), target :: platforms(64), devices(256)
    integer(c_int32_t) :: status, platform_count, device_count
    character(len=:), allocatable :: setting
    integer :: p, d, wanted

    status = clGetPlatformIDs(size(platforms, kind=c_int32_t), c_loc(platforms), platform_count)
    if (status /= 0 .or. platform_count < 1) call fail('clGetPlatformIDs found no OpenCL platform (' // &
      decimal(status) // '); install a driver for your GPU, or PoCL for the CPU')
    setting = environment('FORTCL_PLATFORM')
    wanted = whole_number(setting)
    if (setting /= '' .and. (wanted < 1 .or. wanted > platform_count)) call fail('FORTCL_PLATFORM is "' // &
      setting // '", but clGetPlatformIDs found platforms 1 to ' // decimal(platform_count))
    allocate(found(0))
    do p = 1, min(int(platform_count), size(platforms))
      if (wanted > 0 .and. p /= wanted) cycle
      if (clGetDeviceIDs(platforms(p), ANY_TYPE, size(devices, kind=c_int32_t), c_loc(devices), &
                         device_count) /= 0) cycle
      found = [found, (candidate(p, d, devices(d)), d = 1, min(int(device_count), size(devices)))]
    end do
    if (size(found) == 0) call fail('clGetDeviceIDs found no OpenCL device')
  end subroutine list_devices

  !> Narrow the list to what PSYCLONE_OPENCL_DEVICE asks for.
  subroutine keep_requested(found)
    type(candidate), allocatable, intent(inout) :: found(:)
    character(len=:), allocatable :: setting, names
    logical :: keep(size(found))
    integer :: k

    setting = environment('PSYCLONE_OPENCL_DEVICE')
    if (setting == '') return
    names = ''
    do k = 1, size(found)
      names = names // new_line('a') // '  ' // decimal(k) // ': ' // device_text(found(k)%device, CL_DEVICE_NAME)
      if (whole_number(setting) >= 0) then
        keep(k) = k == whole_number(setting)
      else
        keep(k) = index(lower(device_text(found(k)%device, CL_DEVICE_NAME)), lower(setting)) > 0
      end if
    end do
    if (lower(setting) == 'gpu') keep = of_type(found, CL_DEVICE_TYPE_GPU)
    if (lower(setting) == 'cpu') keep = of_type(found, CL_DEVICE_TYPE_CPU)
    if (.not. any(keep)) call fail('PSYCLONE_OPENCL_DEVICE is "' // setting // '", but the devices are:' // names)
    found = pack(found, keep)
  end subroutine keep_requested

  function of_type(found, device_type)
    type(candidate), intent(in) :: found(:)
    integer(long), intent(in) :: device_type
    logical :: of_type(size(found))
    integer :: k
    do k = 1, size(found)
      of_type(k) = iand(device_number(found(k)%device, CL_DEVICE_TYPE), device_type) /= 0
    end do
  end function of_type

  !> This rank's number, from 0, among those of its node, as the launcher gives it. Slurm's comes
  !! last, since the other launchers may run inside one of its jobs.
  integer function local_rank()
    character(len=*), parameter :: names(*) = [character(len=26) :: 'OMPI_COMM_WORLD_LOCAL_RANK', &
      'MPI_LOCALRANKID', 'MV2_COMM_WORLD_LOCAL_RANK', 'PALS_LOCAL_RANKID', 'JSM_NAMESPACE_LOCAL_RANK', &
      'FLUX_TASK_LOCAL_ID', 'SLURM_LOCALID']
    integer :: k
    local_rank = 0
    if (get_num_ranks() <= 1) return
    do k = 1, size(names)
      local_rank = whole_number(environment(trim(names(k))))
      if (local_rank >= 0) return
    end do
    local_rank = get_rank() - 1
  end function local_rank

  !> The number that `text` spells, or -1.
  integer function whole_number(text)
    character(len=*), intent(in) :: text
    whole_number = -1
    if (len_trim(text) > 0 .and. len_trim(text) < 9 .and. verify(trim(text), '0123456789') == 0) &
      read(text, *) whole_number
  end function whole_number

  logical function has_double(device)
    integer(handle), intent(in) :: device
    has_double = index(device_text(device, CL_DEVICE_EXTENSIONS), 'cl_khr_fp64') > 0
  end function has_double

  function device_text(device, query) result(text)
    integer(handle), intent(in) :: device
    integer(c_int32_t), intent(in) :: query
    character(len=:), allocatable :: text
    character(len=:), allocatable, target :: space
    integer(c_size_t) :: bytes, ignored
    call check(clGetDeviceInfo(device, query, 0_c_size_t, c_null_ptr, bytes), 'clGetDeviceInfo', 'the device')
    space = repeat(c_null_char, bytes + 1)
    call check(clGetDeviceInfo(device, query, bytes, c_loc(space), ignored), 'clGetDeviceInfo', 'the device')
    text = space(:index(space, c_null_char) - 1)
  end function device_text

  !> A number, flag or bit field of the device; 0 if it has none.
  integer(long) function device_number(device, query)
    integer(handle), intent(in) :: device
    integer(c_int32_t), intent(in) :: query
    integer(long), target :: number
    integer(c_size_t) :: bytes
    number = 0
    if (clGetDeviceInfo(device, query, 8_c_size_t, c_loc(number), bytes) /= 0) number = 0
    device_number = number
  end function device_number

end module psyocl_devices
