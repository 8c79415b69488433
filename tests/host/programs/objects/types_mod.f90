! Types that hold or extend fields, and host code for them. There is no invoke in this file.
module types_mod
  use kind_params_mod, only: go_wp
  use grid_mod
  use field_mod
  use case_support_mod, only: fill
  implicit none

  type, extends(r2d_field) :: tracer_type
    real(go_wp) :: decay = 0.5_go_wp
  contains
    procedure :: age
  end type tracer_type

  type :: slot_type
    type(r2d_field), allocatable :: field
  end type slot_type

  type :: state_type
    type(r2d_field) :: u, levels(2)
    type(slot_type) :: slots(2)
  end type state_type

  type :: sealed_type
    private
    type(r2d_field), pointer :: field => null()
  end type sealed_type

  type, abstract :: forcing_type
  contains
    procedure(force), deferred :: apply
  end type forcing_type

  abstract interface
    subroutine force(this, field)
      import :: forcing_type, r2d_field
      class(forcing_type), intent(in) :: this
      type(r2d_field), intent(inout) :: field
    end subroutine force
  end interface

  type, extends(forcing_type) :: rain_type
    real(go_wp) :: amount = 0.25_go_wp
  contains
    procedure :: apply => rain
  end type rain_type

  interface operator(+)
    module procedure added
  end interface

  interface nudge
    module procedure nudge_field, nudge_state
  end interface

  type(r2d_field), target :: shared
  real(go_wp), pointer :: watched(:,:) => null()
contains
  function filled(grid, seed) result(field)
    type(grid_type), target, intent(in) :: grid
    integer, intent(in) :: seed
    type(r2d_field) :: field
    field = r2d_field(grid, GO_T_POINTS)
    call fill(field, seed)
  end function filled

  subroutine age(this)
    class(tracer_type), intent(inout) :: this
    this%data = this%decay * this%data
  end subroutine age

  subroutine rain(this, field)
    class(rain_type), intent(in) :: this
    type(r2d_field), intent(inout) :: field
    field%data(:,4) = field%data(:,4) + this%amount
  end subroutine rain

  function added(left, right)
    type(r2d_field), intent(in) :: left, right
    type(r2d_field) :: added
    added = left
    added%data = added%data + right%data
  end function added

  subroutine nudge_field(field)
    type(r2d_field), intent(inout) :: field
    field%data(5,5) = field%data(6,6) + 1
  end subroutine nudge_field

  subroutine nudge_state(state)
    type(state_type), intent(inout) :: state
    integer :: k
    do k = 1, 2
      call nudge(state%levels(k))
      if (allocated(state%slots(k)%field)) call nudge(state%slots(k)%field)
    end do
  end subroutine nudge_state

  subroutine swap(left, right)
    type(r2d_field), intent(inout) :: left, right
    type(r2d_field) :: kept
    kept = left
    left = right
    right = kept
  end subroutine swap

  subroutine anything(thing)
    class(*), intent(inout) :: thing
    select type (thing)
    class is (r2d_field)
      thing%data(7,:) = 0
    end select
  end subroutine anything

  subroutine seal(sealed, field)
    type(sealed_type), intent(out) :: sealed
    type(r2d_field), target :: field
    sealed%field => field
  end subroutine seal

  subroutine poke(sealed)
    type(sealed_type), intent(in) :: sealed
    sealed%field%data(4,4) = sealed%field%data(5,4) + 2
  end subroutine poke

  subroutine stir_shared()
    shared%data(3,:) = shared%data(4,:)
  end subroutine stir_shared

  subroutine watch(values)
    real(go_wp), target :: values(:,:)
    watched => values
  end subroutine watch

  subroutine stir_watched()
    watched(8,:) = watched(9,:)
  end subroutine stir_watched

  function view(field)
    type(r2d_field), target :: field
    real(go_wp), pointer :: view(:,:)
    view => field%data
  end function view

  subroutine halve(values)
    real(go_wp) :: values(:,:)
    values = values / 2
  end subroutine halve

  subroutine repeat_with(work, field)
    interface
      subroutine work(field)
        import :: r2d_field
        type(r2d_field), intent(inout) :: field
      end subroutine work
    end interface
    type(r2d_field), intent(inout) :: field
    integer :: step
    do step = 1, 2
      call work(field)
      field%data(2,:) = field%data(3,:)
    end do
  end subroutine repeat_with

  subroutine send_and_change(field)
    type(r2d_field), intent(inout) :: field
    call fill(field, 9)
    field%data(6,6) = 8
  end subroutine send_and_change
end module types_mod
