! Module data of every kind, for the kernels of programs.txt.
module back_mod
  use kind_params_mod
  implicit none
  real(go_wp) :: heat = 2, depth = 7, gain = 3, level = 5
  real :: coarse = 0.1
end module back_mod

module middle_mod
  use back_mod, deep => depth, depth => level
  implicit none
  private :: gain
end module middle_mod

module front_mod
  use kind_params_mod
  use middle_mod
  implicit none
  real(go_wp), protected :: gain = 11
end module front_mod

module tables_mod
  use kind_params_mod
  implicit none
  real(go_wp), allocatable :: lut(:,:), late(:)
  real(go_wp) :: cube(0:2, -1:0, 2) = 0
  real :: narrow(3) = [0.1, 0.2, 0.3]
  logical(1) :: wet(3) = [.true., .false., .true.], flag = .true.
  integer(1) :: tiny_counts(3) = int([-1, 2, 100], 1)
  integer(8) :: ticks = 123456789012_8
contains
  real(go_wp) function interpolated(x)
    real(go_wp), intent(in) :: x
    interpolated = x * looked_up(int(x / 2)) + merge(1, 2, wet(2))
  end function interpolated

  real(go_wp) function looked_up(k)
    integer, intent(in) :: k
    looked_up = lut(k, 5) + ticks / 1000000000
  end function looked_up

  real(go_wp) function total(x)
    real(go_wp), intent(in) :: x(:)
    total = sum(x) + x(1)
  end function total
end module tables_mod

module structures_mod
  use kind_params_mod
  implicit none
  type :: tracer
    character(8) :: name = 'heat'
    real(go_wp) :: decay = 0.5_go_wp, coef(2) = [3, 4]
  end type tracer
  type :: layer
    real(go_wp), allocatable :: profile(:)
  end type layer
  type :: state_equation
    private
    real(go_wp) :: slope = 0.3_go_wp
  contains
    procedure :: density
  end type state_equation
  type :: settings
    type(tracer) :: main
    type(state_equation) :: eos
    type(layer), allocatable :: layers(:)
  end type settings
  type(tracer), parameter :: standard = tracer('none', 9, [1, 2])
  type(settings) :: setup
  type(tracer), allocatable :: tracers(:)
  character(len=12) :: scheme = 'centred'
contains
  real(go_wp) function density(self, t)
    class(state_equation), intent(in) :: self
    real(go_wp), intent(in) :: t
    density = self%slope * t
  end function density
end module structures_mod

module secrets_mod
  use kind_params_mod
  implicit none; private ! Two statements and a comment.
  public :: drag, &
            scaled, advance
  real(go_wp) :: coefficient = 0.1_go_wp
  real(go_wp), private, &
    dimension(2) :: factors = [2, 3]
  interface scaled
    module procedure scaled_real
  end interface scaled
contains
  real(go_wp) function drag(x)
    real(go_wp), intent(in) :: x
    drag = coefficient * x * abs(x)
  end function drag

  real(go_wp) function scaled_real(x)
    real(go_wp), intent(in) :: x
    scaled_real = x * factors(merge(1, 2, x > 0))
  end function scaled_real

  subroutine advance()
    coefficient = coefficient * 3
    factors = factors + 1
  end subroutine advance
end module secrets_mod

module parameters_mod
  use kind_params_mod
  implicit none
  integer, private :: n
  real(go_wp), parameter :: long_pi = real(3.14159265358979323846264338_16, go_wp)
  real(go_wp), parameter :: ramp(0:999) = [(n / 7.0_go_wp, n = 1, 1000)]
end module parameters_mod

module changes_mod
  implicit none
contains
  !> Change everything that the kernels read, shapes included.
  subroutine change(step)
    use back_mod
    use tables_mod
    use structures_mod
    use secrets_mod
    integer, intent(in) :: step
    integer :: k, coefficient, factors  ! These must not clash with the private names.
    coefficient = step
    factors = 3 * (3 + step)
    heat = heat + 1
    level = level * 2
    if (allocated(lut)) deallocate(lut, tracers)
    allocate(lut(-1:1, 5 - coefficient:7), tracers(1 + step))
    lut(:,:) = reshape([(k * 0.3_go_wp, k = 1, factors)], shape(lut))
    cube = cube + reshape([(k, k = 1, 12)], shape(cube))
    tracers%decay = [(k, k = 1, size(tracers))]
    tracers(2)%coef = [5, 6] * step
    wet = .not. wet
    ticks = ticks * 3
    call advance()
    if (step == 2) then
      late = [1, 8, 2]
      allocate(setup%layers(2))
      allocate(setup%layers(2)%profile(0:3), source=1.5_go_wp)
      scheme = 'donor'
      setup%main%name = 'salt'
    end if
  end subroutine change
end module changes_mod
