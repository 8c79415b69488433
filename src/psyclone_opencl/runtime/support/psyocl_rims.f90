!> Hides a halo exchange behind the next launch, which does its core first and its rim afterwards.
module psyocl_rims
  use, intrinsic :: iso_c_binding
  use psyocl_system
  use psyocl_state, only: state
  use psyocl_queues, only: flush_queues, finish_queues, note_command
  use psyocl_grids, only: update_table
  use psyocl_kernels, only: kernel_object
  use psyocl_enqueuing, only: enqueue_list
  use psyocl_launches
  use psyocl_halos, only: ocl_halos, ocl_exchange
  implicit none
  private
  public :: ocl_rim, ocl_overlaps, ocl_enqueue_during_exchange

  !> The points of a launch's window that are not in its core.
  type :: ocl_rim
    integer :: window(4) = 0, core(4) = 0
    type(list_type) :: list
    !> For each variant of the launch, its build for a list of points.
    type(kernel_object), allocatable :: kernels(:)
  end type ocl_rim

contains

  !> Whether a launch that could wait had better run during the exchange. If not, the exchange is
  !! finished. A launch that recomputes in the halo is the start of a sweep, which is worth more.
  logical function ocl_overlaps(launch, halos)
    type(ocl_launch), intent(in) :: launch
    type(ocl_halos), intent(inout) :: halos
    ocl_overlaps = halos%is_under_way
    if (.not. ocl_overlaps) return
    associate (strips => halos%strips)
      ! The core is as far inside the subdomain as the halo is deep.
      if (halos%starts_loop .and. all(strips%depth > 1)) ocl_overlaps = &
        all(launch%window(1::2) >= strips%core(1::2) - strips%depth(1::2) .and. &
            launch%window(2::2) <= strips%core(2::2) + strips%depth(2::2))
    end associate
    if (.not. ocl_overlaps) call ocl_exchange(halos)
  end function ocl_overlaps

  !> Finish the exchange, and meanwhile run the launch on the points that neither need nor supply a halo.
  subroutine ocl_enqueue_during_exchange(launch, halos, rim)
    type(ocl_launch), target, intent(inout) :: launch
    type(ocl_halos), intent(inout) :: halos
    type(ocl_rim), intent(inout) :: rim
    integer :: core(4)

    if (halos%is_under_way) then
      call choose_variant(launch)
      core(1::2) = max(launch%window(1::2), halos%strips%core(1::2))
      core(2::2) = min(launch%window(2::2), halos%strips%core(2::2))
      if (launch%points == 0 .and. all(core(1::2) <= core(2::2))) then
        call enqueue_window(launch, core, .true.)
        call flush_queues(launch%label)
        call ocl_exchange(halos)
        if (any(core /= launch%window)) call enqueue_rim(launch, rim, core)
        return
      end if
      call ocl_exchange(halos)
    end if
    call ocl_enqueue(launch)
  end subroutine ocl_enqueue_during_exchange

  !> One launch over a list of points. A binary has no such kernel, and work arrays need rectangles.
  subroutine enqueue_rim(launch, rim, core)
    type(ocl_launch), target, intent(inout) :: launch
    type(ocl_rim), intent(inout) :: rim
    integer, intent(in) :: core(4)
    integer :: parts(4,4), k
    logical :: new

    associate (whole => launch%window)
      parts(:,1) = [whole(1:3), core(3) - 1]
      parts(:,2) = [whole(1:2), core(4) + 1, whole(4)]
      parts(:,3) = [whole(1), core(1) - 1, core(3:4)]
      parts(:,4) = [core(2) + 1, whole(2), core(3:4)]
    end associate
    if (launch%has_work .or. launch%source%prebuilt /= 0) then
      do k = 1, size(parts, 2)
        call enqueue_window(launch, parts(:,k), .false.)
      end do
      return
    end if
    if (any(rim%window /= launch%window .or. rim%core /= core)) call list_points(rim%list, parts, launch%label)
    rim%window = launch%window
    rim%core = core
    if (.not. allocated(rim%kernels)) allocate(rim%kernels(size(launch%variants)))
    associate (kernel => rim%kernels(launch%variant), variant => launch%variants(launch%variant))
      new = kernel%kernel == 0
      if (new) call make_kernel(launch, kernel, variant%options // ' -DPSY_LIST')
      call enqueue_list(launch, kernel, rim%list)
      call note_command(launch%queue, rim%list%buffer, .false.)
      call note_buffers(launch)
      if (new) call finish_queues(kernel%subject)
      if (state%profile) call count_launch(launch, [1, rim%list%count, 1, 1], variant%built, .false.)
    end associate
  end subroutine enqueue_rim

  !> A list has two unused numbers, and then the indices of each point.
  subroutine list_points(list, boxes, label)
    type(list_type), intent(inout) :: list
    integer, intent(in) :: boxes(:,:)
    character(len=*), intent(in) :: label
    integer(c_int32_t), allocatable, target :: points(:)
    integer :: i, j, k
    allocate(points(2), source=0_c_int32_t)
    do k = 1, size(boxes, 2)
      points = [points, ((int([i, j], c_int32_t), i = boxes(1,k), boxes(2,k)), j = boxes(3,k), boxes(4,k))]
    end do
    list%count = size(points) / 2 - 1
    call update_table(list%buffer, address(c_loc(points)), 4 * size(points, kind=long), 'of the rim of ' // label)
  end subroutine list_points

end module psyocl_rims
