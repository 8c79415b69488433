!> One time step: guess the currents, find the surface that fits them, correct them, move the water.
module dynamics_mod
  use kind_params_mod, only: go_wp
  use field_mod
  use gocean_mod, only: gocean_stop
  use parameters_mod
  use state_mod, only: ocean_type
  use surface_mod, only: solver_type
  use momentum_mod, only: momentum_u, momentum_v
  use continuity_mod, only: continuity
  implicit none
  private
  public :: stable_step, advance

contains

  !> The step in which the fastest current and internal wave cross a set share of a cell.
  function stable_step(ocean) result(dt)
    type(ocean_type), intent(in) :: ocean
    real(go_wp) :: dt, current, wave
    integer :: k

    current = 0
    wave = 0
    do k = 1, layers
      if (any(ocean%now%h(k)%data <= 0)) call gocean_stop('layered_ocean: a layer has vanished')
      current = max(current, maxval(abs(ocean%now%u(k)%data)), maxval(abs(ocean%now%v(k)%data)))
    end do
    do k = 1, layers - 1
      wave = wave + sqrt(reduced_gravity(k) * maxval(ocean%now%h(k)%data, mask=ocean%grid%tmask > 0))
    end do
    dt = min(longest_step, courant_number * ocean%grid%dx / (current + wave))
  end function stable_step

  subroutine advance(ocean, solver, dt)
    type(ocean_type), intent(inout) :: ocean
    type(solver_type), intent(inout) :: solver
    real(go_wp), intent(in) :: dt
    integer :: k

    call add_rivers(ocean, dt)
    call find_pressure(ocean)
    do k = 1, layers
      call invoke(momentum_u(ocean%next%u(k), ocean%now%u(k), ocean%now%v(k), ocean%pressure(k), dt), &
                  momentum_v(ocean%next%v(k), ocean%next%u(k), ocean%now%v(k), ocean%pressure(k), dt))
      call face_thickness(ocean%hu(k)%data, ocean%now%h(k)%data, ocean%next%u(k)%data, &
                          ocean%grid%tmask, 1, 0)
      call face_thickness(ocean%hv(k)%data, ocean%now%h(k)%data, ocean%next%v(k)%data, &
                          ocean%grid%tmask, 0, 1)
    end do
    call wind_and_drag(ocean, dt)

    call pose_surface(solver, ocean, dt)
    call solver%solve()
    do k = 1, layers
      call correct(ocean%next%u(k), ocean%next%v(k), solver, gravity * dt / ocean%grid%dx)
      call invoke(continuity(ocean%next%h(k), ocean%now%h(k), ocean%next%u(k), ocean%next%v(k), &
                             ocean%hu(k), ocean%hv(k), dt))
    end do

    call ocean%swap_levels()
    ocean%eta%data = -ocean%depth%data
    do k = 1, layers
      ocean%eta%data = ocean%eta%data + ocean%now%h(k)%data
    end do
    ocean%time = ocean%time + dt
  end subroutine advance

  subroutine add_rivers(ocean, dt)
    type(ocean_type), intent(inout) :: ocean
    real(go_wp), intent(in) :: dt
    integer :: n, i, j

    do n = 1, size(ocean%rivers)
      i = ocean%rivers(n)%i
      j = ocean%rivers(n)%j
      ocean%now%h(1)%data(i,j) = ocean%now%h(1)%data(i,j) &
                               + dt * ocean%rivers(n)%discharge / ocean%grid%area_t(i,j)
    end do
    ocean%inflow = ocean%inflow + dt * sum(ocean%rivers%discharge)
  end subroutine add_rivers

  !> Hydrostatic balance: each interface adds its displacement's weight to the layers under it.
  subroutine find_pressure(ocean)
    type(ocean_type), intent(inout) :: ocean
    real(go_wp) :: height, pressure
    integer :: i, j, k

    do j = ocean%eta%internal%ystart, ocean%eta%internal%ystop
      do i = ocean%eta%internal%xstart, ocean%eta%internal%xstop
        height = ocean%eta%data(i,j)
        pressure = gravity * height
        ocean%pressure(1)%data(i,j) = pressure
        do k = 1, layers - 1
          height = height - ocean%now%h(k)%data(i,j)
          pressure = pressure + reduced_gravity(k) * (height + interface_depth(k))
          ocean%pressure(k+1)%data(i,j) = pressure
        end do
      end do
    end do
  end subroutine find_pressure

  !> The thickness upstream of each face that lies between (i,j) and (i+di,j+dj); 0 on a coast.
  subroutine face_thickness(face, h, velocity, tmask, di, dj)
    real(go_wp), intent(inout) :: face(:,:)
    real(go_wp), intent(in) :: h(:,:), velocity(:,:)
    integer, intent(in) :: tmask(:,:), di, dj
    integer :: i, j

    do j = 1, size(h, 2) - 1
      do i = 1, size(h, 1) - 1
        if (tmask(i,j) > 0 .and. tmask(i+di,j+dj) > 0) then
          face(i,j) = merge(h(i,j), h(i+di,j+dj), velocity(i,j) > 0)
        else
          face(i,j) = 0
        end if
      end do
    end do
  end subroutine face_thickness

  !> The wind pushes the top layer, and the sea bed holds back the lowest.
  subroutine wind_and_drag(ocean, dt)
    type(ocean_type), target, intent(inout) :: ocean
    real(go_wp), intent(in) :: dt
    real(go_wp), pointer :: u(:,:), v(:,:)

    ocean%stress%data = wind_stress * cos(2 * pi * ocean%time / wind_period) * ocean%wind_pattern%data
    u => ocean%next%u(1)%data
    where (ocean%hu(1)%data > 0) u = u + dt * ocean%stress%data / (density * ocean%hu(1)%data)

    u => ocean%next%u(layers)%data
    v => ocean%next%v(layers)%data
    u = slowed(u, ocean%hu(layers)%data, dt)
    v = slowed(v, ocean%hv(layers)%data, dt)
  end subroutine wind_and_drag

  elemental real(go_wp) function slowed(velocity, thickness, dt)
    real(go_wp), intent(in) :: velocity, thickness, dt
    slowed = velocity / (1 + dt * bottom_drag * abs(velocity) / max(thickness, 1.0_go_wp))
  end function slowed

  !> The source is the rise that the guessed currents and the rivers would give on their own.
  subroutine pose_surface(solver, ocean, dt)
    type(solver_type), intent(inout) :: solver
    type(ocean_type), intent(in) :: ocean
    real(go_wp), intent(in) :: dt
    real(go_wp) :: ratio
    integer :: i, j, k

    ratio = dt / ocean%grid%dx
    solver%link_u%data = 0
    solver%link_v%data = 0
    solver%source%data = -ocean%depth%data - ocean%eta%data
    do k = 1, layers
      associate (u => ocean%next%u(k)%data, v => ocean%next%v(k)%data, &
                 hu => ocean%hu(k)%data, hv => ocean%hv(k)%data, inner => ocean%eta%internal)
        solver%link_u%data = solver%link_u%data + gravity * ratio**2 * hu
        solver%link_v%data = solver%link_v%data + gravity * ratio**2 * hv
        solver%source%data = solver%source%data + ocean%now%h(k)%data
        do concurrent (j = inner%ystart:inner%ystop, i = inner%xstart:inner%xstop)
          solver%source%data(i,j) = solver%source%data(i,j) - ratio * &
            (hu(i,j) * u(i,j) - hu(i-1,j) * u(i-1,j) + hv(i,j) * v(i,j) - hv(i,j-1) * v(i,j-1))
        end do
      end associate
    end do
    where (ocean%grid%tmask == 0) solver%source%data = 0
  end subroutine pose_surface

  !> Add to one layer's currents the push of the surface's rise.
  subroutine correct(u, v, solver, factor)
    type(r2d_field), intent(inout) :: u, v
    type(solver_type), intent(in) :: solver
    real(go_wp), intent(in) :: factor
    integer :: i, j

    associate (rise => solver%rise%data)
      do j = solver%rise%internal%ystart, solver%rise%internal%ystop
        do i = solver%rise%internal%xstart, solver%rise%internal%xstop
          if (solver%link_u%data(i,j) > 0) u%data(i,j) = u%data(i,j) - factor * (rise(i+1,j) - rise(i,j))
          if (solver%link_v%data(i,j) > 0) v%data(i,j) = v%data(i,j) - factor * (rise(i,j+1) - rise(i,j))
        end do
      end do
    end associate
  end subroutine correct

end module dynamics_mod
