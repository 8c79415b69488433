!> Small kernels of our own that move parts of a field on the device.
module psyocl_utilities
  use, intrinsic :: iso_c_binding
  use psyocl_system
  use psyocl_state
  use psyocl_queues, only: order_after, note_command, finish_queues
  use psyocl_programs, only: source_type, ocl_add_lines, create_kernel
  use psyocl_storage, only: prepare_write
  use psyocl_kernels
  implicit none
  private
  public :: field_view, copy_on_device, move_strips, find_not_finite
  public :: WRAPPED_FIELDS, wrap_on_device

  !> Points of a buffer: the offset of the first, and the distance between rows.
  type :: view_type
    type(buffer_type), pointer :: buffer
    integer(long) :: offset, pitch
  end type view_type

  !> The most fields that psy_wrap and psy_strips take.
  integer, parameter :: WRAPPED_FIELDS = 4, PACKED_FIELDS = 16

  !> Values are handled as integers of their width, so these build on any device.
  character(len=*), parameter :: TEXT(*) = [character(len=115) :: &
    '#define AT(view) view[view##_offset + j * view##_pitch + i]', &
    '#define EACH_POINT const long i = get_global_id(0), j = get_global_id(1); if (i < width && j < height)', &
    '__kernel void psy_copy(__global WORD *to, long to_offset, long to_pitch, __global const WORD *from,', &
    '                       long from_offset, long from_pitch, int width, int height)', &
    '{ EACH_POINT AT(to) = AT(from); }', &
    '#define FOUR(f) __global WORD *f##0, __global WORD *f##1, __global WORD *f##2, __global WORD *f##3', &
    '#define ONE_OF(f) (j % 4 == 0 ? f##0 : j % 4 == 1 ? f##1 : j % 4 == 2 ? f##2 : f##3)', &
    '__kernel void psy_strips(FOUR(a), FOUR(b), FOUR(c), FOUR(d), __global WORD *packed,', &
    '                         __global const long *places, __global const int *layout, int width, int height,', &
    '                         int unpacks)', &
    '{ EACH_POINT { __global WORD *f = j < 4 ? ONE_OF(a) : j < 8 ? ONE_OF(b) : j < 12 ? ONE_OF(c) : ONE_OF(d);', &
    '               const long k = layout ? layout[2 * i] + j * layout[2 * i + 1] : j * width + i;', &
    '               if (unpacks) f[places[i]] = packed[k]; else packed[k] = f[places[i]]; } }', &
    '__kernel void psy_wrap(__global WORD *a, __global WORD *b, __global WORD *c, __global WORD *d,', &
    '                       __global const long *pairs, int width, int height)', &
    '{ EACH_POINT { __global WORD *f = j == 0 ? a : j == 1 ? b : j == 2 ? c : d;', &
    '               f[pairs[2 * i]] = f[pairs[2 * i + 1]]; } }', &
    '__kernel void psy_not_finite(__global int *to, long to_offset, long to_pitch, __global const WORD *from,', &
    '                             long from_offset, long from_pitch, int width, int height)', &
    '{ EACH_POINT if ((AT(from) & EXPONENT) == EXPONENT) atomic_min(to, (int)(to_offset ? i : j)); }']

  type(source_type) :: source

contains

  !> The points of a field from (i, j) on.
  type(view_type) function field_view(buffer, i, j)
    type(buffer_type), pointer, intent(in) :: buffer
    integer, intent(in) :: i, j
    field_view = view_type(buffer, (j - 1_long) * buffer%nx + i - 1, buffer%nx)
  end function field_view

  !> Copy extent(1) by extent(2) points. The result is the time on the device, when profiling.
  real(c_double) function copy_on_device(to, from, extent)
    type(view_type), intent(in) :: to, from
    integer, intent(in) :: extent(2)
    type(kernel_object), save :: kernel
    copy_on_device = run(kernel, 'psy_copy', to, from, extent)
  end function copy_on_device

  !> Copy the points at the `count` offsets in `places` from each field in turn to `packed`, or back.
  !! `layout` has two integers for each point: its offset in `packed`, and what each further field adds.
  subroutine move_strips(fields, packed, places, count, unpacks, layout)
    type(buffer_pointer), intent(in) :: fields(:)
    type(buffer_type), intent(in) :: packed, places
    integer, intent(in) :: count
    logical, intent(in) :: unpacks
    type(buffer_type), optional, intent(in) :: layout
    type(kernel_object), save :: kernel
    integer :: k
    if (kernel%kernel == 0) call build(kernel, 'psy_strips')
    do k = 1, size(fields)
      if (unpacks) call prepare_write(fields(k)%buffer)
      call order_after(1, fields(k)%buffer, unpacks)
      call set_buffer(kernel, k, fields(k)%buffer)
    end do
    do k = size(fields) + 1, PACKED_FIELDS
      call set_argument(kernel, k, 0_long, storage_size(0_handle) / 8)
    end do
    call order_after(1, packed, .not. unpacks)
    call order_after(1, places, .false.)
    call set_buffer(kernel, PACKED_FIELDS + 1, packed)
    call set_buffer(kernel, PACKED_FIELDS + 2, places)
    if (present(layout)) then
      call order_after(1, layout, .false.)
      call set_buffer(kernel, PACKED_FIELDS + 3, layout)
    else
      call set_argument(kernel, PACKED_FIELDS + 3, 0_long, storage_size(0_handle) / 8)
    end if
    call set_argument(kernel, PACKED_FIELDS + 4, int(count, long), 4)
    call set_argument(kernel, PACKED_FIELDS + 5, size(fields, kind=long), 4)
    call set_argument(kernel, PACKED_FIELDS + 6, merge(1_long, 0_long, unpacks), 4)
    call enqueue_range(kernel, 1, [count, size(fields)], [256, 1], is_billed=.false.)
    if (present(layout)) call note_command(1, layout, .false.)
    call note_command(1, packed, .not. unpacks)
    call note_command(1, places, .false.)
    do k = 1, size(fields)
      call note_command(1, fields(k)%buffer, unpacks)
    end do
  end subroutine move_strips

  !> In each field, copy to the first offset of each of `count` pairs from the second.
  real(c_double) function wrap_on_device(fields, pairs, count) result(elapsed)
    type(buffer_pointer), intent(in) :: fields(:)
    type(buffer_type), intent(in) :: pairs
    integer, intent(in) :: count
    type(kernel_object), save :: kernel
    integer :: k
    if (kernel%kernel == 0) call build(kernel, 'psy_wrap')
    do k = 1, size(fields)
      call prepare_write(fields(k)%buffer)
      call order_after(1, fields(k)%buffer, .true.)
    end do
    call order_after(1, pairs, .false.)
    do k = 1, WRAPPED_FIELDS
      call set_buffer(kernel, k, fields(min(k, size(fields)))%buffer)
    end do
    call set_buffer(kernel, 5, pairs)
    call set_argument(kernel, 6, int(count, long), 4)
    call set_argument(kernel, 7, size(fields, kind=long), 4)
    elapsed = 0
    call enqueue_range(kernel, 1, [count, size(fields)], [256, 1], elapsed)
    call note_command(1, pairs, .false.)
    do k = 1, size(fields)
      call note_command(1, fields(k)%buffer, .true.)
    end do
  end function wrap_on_device

  !> Lower the integer in `answer` to the least offset along `axis` of a NaN or an infinity.
  subroutine find_not_finite(answer, from, extent, axis)
    type(buffer_type), pointer, intent(in) :: answer
    type(view_type), intent(in) :: from
    integer, intent(in) :: extent(2), axis
    type(kernel_object), save :: kernel
    real(c_double) :: ignored
    ignored = run(kernel, 'psy_not_finite', view_type(answer, merge(1, 0, axis == 1), 0), from, extent)
  end subroutine find_not_finite

  real(c_double) function run(kernel, name, to, from, extent) result(elapsed)
    type(kernel_object), intent(inout) :: kernel
    character(len=*), intent(in) :: name
    type(view_type), intent(in) :: to, from
    integer, intent(in) :: extent(2)
    integer, parameter :: BAND = 65535
    integer :: first, rows
    logical :: new

    new = kernel%kernel == 0
    if (new) call build(kernel, name)
    call prepare_write(to%buffer)
    call order_after(1, from%buffer, .false.)
    call order_after(1, to%buffer, .true.)
    elapsed = 0
    do first = 0, extent(2) - 1, BAND
      rows = min(BAND, extent(2) - first)
      call set_view(1, to)
      call set_view(4, from)
      call set_argument(kernel, 7, int(extent(1), long), 4)
      call set_argument(kernel, 8, int(rows, long), 4)
      call enqueue_range(kernel, 1, [extent(1), rows], merge([1, 64], [256, 1], extent(1) < 8), elapsed)
    end do
    call note_command(1, from%buffer, .false.)
    call note_command(1, to%buffer, .true.)
    if (new) call finish_queues(name)

  contains

    subroutine set_view(position, view)
      integer, intent(in) :: position
      type(view_type), intent(in) :: view
      call set_buffer(kernel, position, view%buffer)
      call set_argument(kernel, position + 1, view%offset + first * view%pitch, 8)
      call set_argument(kernel, position + 2, view%pitch, 8)
    end subroutine set_view

  end function run

  subroutine build(kernel, name)
    type(kernel_object), intent(inout) :: kernel
    character(len=*), intent(in) :: name
    if (.not. allocated(source%text)) call ocl_add_lines(source, TEXT)
    call adopt_kernel(kernel, create_kernel(source, name, word_options(), name), PACKED_FIELDS + 6, name)
  end subroutine build

  function word_options() result(options)
    character(len=:), allocatable :: options
    options = '-DWORD=uint -DEXPONENT=0x7f800000U'
    if (WP_BYTES == 8) options = '-DWORD=ulong -DEXPONENT=0x7ff0000000000000UL'
  end function word_options

end module psyocl_utilities
