module physics_mod
  use kind_params_mod
  implicit none
  type :: scheme_type
    real(go_wp) :: gain = 2
    real(go_wp), pointer :: profile(:) => null()
  end type
  character(5) :: labels(3) = ['salt ', 'heat ', 'algae'], wanted = 'heat'
  character(:), allocatable :: title
  complex(go_wp) :: wave = (1, 2), modes(2) = [(3, 4), (5, -6)]
  type(scheme_type), target :: schemes(2)
  type(scheme_type), pointer :: active
  real(go_wp), target :: store(6) = [1, 2, 4, 8, 16, 32]
  real(go_wp), pointer :: column(:), spare => null()
  interface
    module function density(t)
      real(go_wp), intent(in) :: t
      real(go_wp) :: density
    end function
  end interface
contains
  subroutine change_physics(step)
    integer, intent(in) :: step
    title = repeat(' ', step) // 'north'
    if (step == 2) wanted = "it's"
    wave = wave * modes(step)
    active => schemes(step)
    allocate(active%profile(-step:step), source=0.5_go_wp * step)
    column => store(step::2)
    if (step == 2) spare => store(3)
  end subroutine

  subroutine look_at(f)
    use field_mod
    type(r2d_field), target :: f
    real(go_wp), pointer :: column(:)  ! Not the module's.
    column => f%data(:, 2)
  end subroutine

  real(go_wp) function extra(amount)
    real(go_wp), optional :: amount
    extra = -1
    if (present(amount)) extra = amount
  end function
end module
