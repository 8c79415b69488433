!> What all PSy files of a program share: queues, buffers and counters.
!!
!! Each PSy file may carry its own copy of these modules under its own names. The copies meet in
!! SEQUENCE types, which are one type wherever they are declared. Change LAYOUT whenever one of
!! the types, or the meaning of a component, changes.
module psyocl_state
  use, intrinsic :: iso_c_binding
  use fortcl, only: cl_context, cl_device
  use kind_params_mod, only: go_wp
  use psyocl_system, only: handle, long
  use psyocl_linking, only: published_state, publish_state
  implicit none
  private :: go_wp, handle, long, cl_context, cl_device, published_state, publish_state, has_state

  integer, parameter, private :: LAYOUT = 5
  integer, parameter :: MAX_QUEUES = 64, MAX_LANES = 8, MAX_WRAPS = 4, DEEPEST_DIGEST = 4
  !> Which copy of an array is the newer.
  integer, parameter :: NEITHER = 0, ON_HOST = 1, ON_DEVICE = 2
  !> What a buffer's `settler` can be asked to do.
  integer(c_int), parameter :: DO_ALL_WORK = 0, RUN_WAITING_ONLY = 1, JOIN_WRAP = 2

  !> Device memory. Several fields use the same while they hold the same values.
  type :: storage_type
    sequence
    integer(handle) :: memory = 0
    !> `serial` is a number that no other storage has.
    integer(long) :: bytes = 0, serial = 0
    !> The numbers of the last commands that wrote and read it, and the queue of the first.
    integer(long) :: written = 0, read(MAX_QUEUES) = 0
    integer :: writer = 0, users = 0
    !> Where it is mapped, if it lies in a host array that the host is now using.
    integer(handle) :: mapped = 0
    !> The host memory that was allocated for it, on a device that works in such memory.
    integer(handle) :: block = 0
    !> One of its users has had to move to a copy.
    logical :: was_copied = .false.
    type(storage_type), pointer :: next => null()
  end type storage_type

  !> Offsets of points in a field, and a copy of them on the device.
  type :: offsets_type
    sequence
    integer(long), pointer, contiguous :: offsets(:) => null()
    integer :: count = 0
    type(buffer_type), pointer :: table => null()
  end type offsets_type

  !> The single points of a field that the host reads and changes; see psyocl_points.
  type :: probes_type
    sequence
    integer(c_int8_t), pointer, contiguous :: marks(:) => null()
    type(offsets_type) :: wanted, changed
    !> Their values on the way to or from the device.
    type(buffer_type), pointer :: values => null()
    !> Transfers since the device last wrote the field.
    integer :: misses = 0
    !> The whole field has been fetched, but points that are read are still noted for next time.
    logical :: learning = .false.
  end type probes_type

  !> What is known of an array's halo since the array last changed; see psyocl_halos and psyocl_recompute.
  type :: halo_record
    sequence
    !> For each neighbour, a number that stands for the values. It is 0 if the halo is out of date.
    integer(long) :: stamps(8) = 0
    !> How many points are valid to the west, east, south and north.
    integer :: depth(4) = 0
    !> The kernel call that wrote the field last, and whether an exchange has come since.
    integer(long) :: writer = 0
    logical :: is_exchanged = .false.
    !> The time before, too, that call wrote it and an exchange followed.
    logical :: is_habit = .false.
    !> For each neighbour and depth, a digest of the host's values round their common edge, or 0.
    integer(long) :: digests(8,DEEPEST_DIGEST) = 0
    !> The exchanges in a row at which a neighbour had other values than were recomputed here.
    integer :: misses = 0
  end type halo_record

  !> A host array's counterpart on the device, or device memory of our own.
  type :: buffer_type
    sequence
    type(storage_type), pointer :: storage => null()
    !> The handle and the serial number of its present storage.
    integer(handle) :: memory = 0
    integer(long) :: serial = 0
    !> A number that no other buffer has had.
    integer(long) :: number = 0
    !> What its field or grid keeps in order to find it, and where that field was last seen.
    integer(handle) :: key = 0, home = 0
    integer(handle) :: host = 0
    integer(long) :: host_bytes = 0
    !> The bits of a grid array's `value` argument. For a mask in bytes it is 1, or ny if a map follows.
    integer(long) :: first = 0
    integer :: nx = 0, ny = 0, newer = NEITHER
    !> For grid arrays: elements between neighbours, or 0 along a constant axis.
    integer :: stride_i = 0, stride_j = 0
    !> For grid and module arrays: how many changes had been announced at the last check.
    integer :: epoch = 0
    !> How often values that the device wrote in place have been assigned to another field.
    integer :: assignments = 0
    !> How often the host has used the array that it lies in.
    integer :: host_uses = 0
    !> `managed`: the host's accesses are announced. `in_place`: the device uses the host array.
    logical :: managed = .false., in_place = .false., in_exchange = .false.
    type(halo_record) :: halo
    !> The host has fetched a part of it, and may count on that part until a kernel writes it.
    logical :: read_in_part = .false.
    !> Its host array has been moved out of a field, and not yet into another.
    logical :: in_transit = .false.
    character(len=96) :: name = ''
    !> The host data as last transferred, where changes must be noticed.
    integer(c_int8_t), pointer, contiguous :: shadow(:) => null()
    !> The device's values, after its storage has been taken away.
    integer(c_int8_t), pointer, contiguous :: saved(:) => null()
    type(probes_type) :: probes
    !> Copies within the field that have yet to run; see psyocl_wraps.
    integer :: wraps(6,MAX_WRAPS) = 0, wrap_count = 0
    !> The routine of psyocl_deferral that has put off work on it, or 0. There, `pending` is its place
    !! among the buffers of launches that wait, and `debt` says which sweep has not stored it.
    integer(handle) :: settler = 0
    integer :: pending = 0, debt = 0
    !> How often in a row it has been overwritten unread, and how often it must be for a sweep to omit it.
    integer :: unread = 0, patience = 1
    type(buffer_type), pointer :: next => null()
  end type buffer_type

  type :: buffer_pointer
    sequence
    type(buffer_type), pointer :: buffer => null()
  end type buffer_pointer

  !> A module's array whose every change is announced.
  type :: watched_type
    sequence
    character(len=80) :: name = ''
    integer :: epoch = 1
    type(watched_type), pointer :: next => null()
  end type watched_type

  type :: counter_type
    sequence
    integer(long) :: count = 0, bytes = 0
    real(c_double) :: seconds = 0
    character(len=200) :: name = ''
    character(len=40) :: shape = ''
    type(counter_type), pointer :: next => null()
  end type counter_type

  !> A launch whose time the profile has yet to fetch from the device's events.
  type :: bill_type
    sequence
    integer(handle) :: events(4) = 0
    integer :: event_count = 0, count = 0, site = 0
    integer(long) :: bytes = 0
    !> Those of the events that there was no room for.
    real(c_double) :: seconds = 0
    type(counter_type), pointer :: counter => null()
    character(len=1000) :: label = ''
  end type bill_type

  !> The messages to and from one neighbouring rank; see psyocl_channels.
  type :: channel_type
    sequence
    real(go_wp), pointer, contiguous :: outgoing(:) => null(), incoming(:) => null()
    !> The values put into `outgoing`, those taken from `incoming`, and the length of the latter.
    integer :: filled = 0, taken = 0, length = 0
  end type channel_type

  type :: state_type
    sequence
    !> The entry in the environment by which other PSy files find this. It must come first.
    character(len=64) :: entry = ''
    integer(handle) :: context = 0, device = 0, queues(MAX_QUEUES) = 0
    !> For large transfers: each thread's queue, and its pinned host memory.
    integer(handle) :: lane_queues(MAX_LANES) = 0, lane_memory(MAX_LANES) = 0
    integer(long) :: properties = 0
    !> Commands are numbered across all queues. Queue q waits for those of p up to awaited(p,q).
    integer(long) :: commands = 0, finished = 0, awaited(MAX_QUEUES,MAX_QUEUES) = 0
    integer(long) :: serial = 0, cached_builds = 0, checks = 0
    type(counter_type) :: to_device, from_device, on_device, exchange, build
    type(counter_type), pointer :: launches => null()
    !> The launch that is being enqueued, and the one before.
    type(bill_type) :: open_bill, last_bill
    !> The mirrors of fields and grid arrays; and those of psyocl_columns.
    type(buffer_type), pointer :: buffers => null(), columns => null()
    !> Some of `buffers`, each at a place that follows from the key that it was found by.
    type(buffer_pointer) :: found(0:250)
    !> Storage that no field is using.
    type(storage_type), pointer :: spares => null()
    type(watched_type), pointer :: watched => null()
    type(channel_type) :: channels(8)
    !> The fields exchanged so far, and the place in the program where strips were last sent.
    integer(long) :: exchanged_fields = 0, last_exchange = 0
    integer :: queue_count = 0, grid_epoch = 0
    logical :: is_cpu = .false., is_nvidia = .false., shares_memory = .false., profile = .false.
    logical :: verifying = .false.
    character(len=200) :: device_name = ''
  end type state_type

  type(state_type), pointer :: state => null()

contains

  !> Whether any PSy file has started OpenCL. If so, `state` is ready.
  logical function started()
    started = has_state()
    if (started) started = state%context /= 0
    if (.not. started) return
    ! A shared library may have a FortCL of its own, which has not been started.
    cl_context = state%context
    cl_device = state%device
  end function started

  logical function has_state()
    type(c_ptr) :: found
    if (.not. associated(state)) then
      found = published_state(LAYOUT)
      if (c_associated(found)) call c_f_pointer(found, state)
    end if
    has_state = associated(state)
  end function has_state

  !> A halo exchange may need the state before OpenCL starts.
  subroutine create_state()
    if (has_state()) return
    allocate(state)
    call publish_state(state%entry, LAYOUT)
  end subroutine create_state

  !> The array has changed.
  pure subroutine forget_halo(halo)
    type(halo_record), intent(inout) :: halo
    type(halo_record), parameter :: UNKNOWN = halo_record()
    integer :: misses
    misses = halo%misses
    halo = UNKNOWN
    halo%misses = misses
  end subroutine forget_halo

end module psyocl_state
