! Each subroutine touches the data of fields between invokes with another kind of statement.
module statements_mod
  use kind_params_mod, only: go_wp
  use grid_mod
  use field_mod
  use case_support_mod
  use smooth_mod, only: smooth, assign
  implicit none
  type(grid_type), target :: grid
  type(r2d_field), target :: a, b
  real(go_wp) :: total
contains
  subroutine start()
    a = r2d_field(grid, GO_T_POINTS); b = r2d_field(grid, GO_T_POINTS)
    call fill(a, 1); call fill(b, 2); total = 0
    call advance()
  end subroutine start

  subroutine advance()
    call invoke(smooth(b, a, 0.1_go_wp), assign(a, b))
  end subroutine advance

  subroutine finish(name)
    character(*), intent(in) :: name
    call advance()
    call report(name, a)
    write(*, '("RESULT ", a, 3(1x, es24.16e3))') name // '_total', abs(total), total, total
  end subroutine finish

  subroutine one_line_ifs()
    integer :: step
    do step = 1, 4
      if (a%data(5,5) > -9) a%data(6,:) = 0.5_go_wp * b%data(7,:)
      if (step == 2) call invoke(assign(a, b)); total = total + a%data(6,4); call advance()
      if (step < 0) then
        total = 0
      else if (b%data(4,4) > 0.01_go_wp * step) then
        total = total + b%data(4,4)
      end if
      call advance()
      select case (int(100 * abs(a%data(8,8))))
      case (:20)
        total = total + 1
      case default
        total = total + 2
      end select
    end do
  end subroutine one_line_ifs

  subroutine labels()
    integer :: step, i
    step = 0
10  a%data(3,3) = a%data(3,4) + 1
    step = step + 1
    call advance()
    if (step < 3) goto 10
    do 20 i = 2, 9
20  a%data(i,i) = b%data(i,2)
    do 30 step = 1, 2
      call advance()
      if (step == 1) goto 30
      a%data(4,4) = 3
30  continue
  end subroutine labels

  subroutine while_loops()
    integer :: i
    settle: do while (maxval(abs(a%data(3:20,3:12))) > 1.7_go_wp .and. total < 50)
      total = total + 1
      call invoke(smooth(b, a, 0.01_go_wp), assign(a, b))
      a%data = 0.97_go_wp * a%data
      call advance()
      if (total > 0) cycle settle
    end do settle
    call advance()
    i = 2
    do while (a%data(i,5) < 0.2_go_wp .and. i < 20)
      i = i + 1
    end do
    total = total + i
  end subroutine while_loops

  subroutine masked()
    integer :: i, j
    where (a%data > 0.5_go_wp) a%data = 0.5_go_wp
    call advance()
    where (grid%xt > 3000)
      a%data = b%data + 1
    elsewhere (a%data < 0)
      b%data = 0
    end where
    call advance()
    forall (i = 2:8) a%data(i,3) = b%data(3,i)
    call advance()
    forall (i = 2:8, j = 4:5)
      a%data(i,j) = b%data(j,i)
    end forall
    call advance()
    do concurrent (i = 2:9, j = 2:9)
      if (i > j) a%data(i,j) = corner(b) + b%data(j,i)
    end do
  end subroutine masked

  pure real(go_wp) function corner(field)
    type(r2d_field), intent(in) :: field
    corner = field%data(3,3)
  end function corner

  subroutine sections()
    integer :: i, j, rows(3)
    integer(8) :: wide
    character(200) :: text
    rows = [9, 3, 6]; wide = 4
    a%data(rows,4) = a%data(9:3:-3,5) + b%data(wide,wide)
    call advance()
    do j = 2, 12
      a%data(2,j) = a%data(20,j)
    end do
    call advance()
    do j = 2, 12
      a%data(3,j) = 1
      if (j == 7) goto 5
    end do
5   call advance()
    write(text, '(4es25.16)') (a%data(i,i), i = 3, 6)
    call advance()
    read(text, *) (a%data(i,7), i = 3, 6)
    call advance()
    call double_some(a%data(4,4), 50)
    call advance()
    a%data(:,:) = 1 / (2 + abs(b%data))
    call advance()
    a%data = field_checksum(a) / 1000
  end subroutine sections

  subroutine double_some(values, n)
    integer :: n
    real(go_wp) :: values(n)
    values = 2 * values
  end subroutine double_some

  subroutine declarations()
    call sized(a)
    call advance()
    block
      real :: work(int(1000 * abs(b%data(6,6))))
      call advance()
      total = total + size(work)
    end block
    call invoke(smooth(b, a, 0.1_go_wp * a%data(4,5)), assign(a, b))
    call optionally(a)
    call optionally()
  end subroutine declarations

  subroutine sized(field)
    type(r2d_field), intent(in) :: field
    real :: work(int(1000 * abs(field%data(5,5))))
    total = total + size(work)
  end subroutine sized

  subroutine optionally(field)
    type(r2d_field), optional :: field
    type(r2d_field), allocatable :: never
    integer :: i
    call advance()
    do i = 2, 9
      if (.not. present(field)) cycle
      field%data(i,i) = 0
    end do
    do i = 1, 0
      never%data(i,i) = 0
    end do
  end subroutine optionally

  subroutine threads()
    integer :: i, j
    !$omp parallel do private(i)
    do j = 2, 12
      do i = 2, 20
        a%data(i,j) = a%data(i,j) + b%data(i,j)
      end do
    end do
    !$omp end parallel do
    call advance()
    !$omp parallel
    !$omp single
    a%data(5,5) = 1
    !$omp end single
    !$omp do
    do j = 6, 12
      call halve_row(a, j)
    end do
    !$omp end parallel
  end subroutine threads

  subroutine halve_row(field, j)
    type(r2d_field), intent(inout) :: field
    integer, intent(in) :: j
    field%data(:,j) = field%data(:,j) / 2
  end subroutine halve_row

  subroutine associates()
    integer :: step
    associate (values => a%data, field => b)
      do step = 1, 2
        call advance()
        values(4,:) = values(5,:) + field%data(6,:)
      end do
    end associate
    call advance()
    associate (a => a%data(3:9,3:9))
      a(2,2) = a(3,3) + 1
    end associate
  end subroutine associates

  subroutine pointers()
    real(go_wp), pointer :: either(:,:), row(:), point, view(:,:)
    real(go_wp), target :: plain(9,9)
    integer :: step
    row => a%data(:,5); point => b%data(7,7)
    do step = 1, 3
      either => a%data
      if (step == 2) either => b%get_data()
      call advance()
      either(3,3) = point; row(4:6) = step
      view => plain
      if (step == 3) view => a%get_data()
      view(8,8) = 5
    end do
  end subroutine pointers

  subroutine grids()
    integer, pointer :: mask(:,:)
    grid%tmask(5:9,5) = 0
    call advance()
    mask => grid%get_tmask()
    call advance()
    mask(10:14,6) = 0
    call advance()
    a%grid%tmask(4,8:12) = 0
  end subroutine grids

  subroutine library_calls()
    real(go_wp), allocatable :: whole(:,:)
    call a%gather_inner_data(whole)
    total = sum(whole)
    call advance()
    total = total + field_checksum(a%data)
    call advance()
    call copy_field(field_out=b, field_in=a)
    call invoke(smooth(a, b, 0.2_go_wp))
    call copy_field(b%data, a%data)
    call advance()
    a%data(5,5) = 4
    call a%write_to_device()
    b%data = a%data
    call b%write_to_device()
    b%data(6,6) = 7
    call advance()
    call b%write_to_device(3, 4, nx=5, ny=6)
    call invoke(smooth(a, b, 0.2_go_wp))
  end subroutine library_calls

  ! Each loop changes a subscript without assigning to it by name.
  subroutine moving_subscripts()
    type point
      integer :: i
    end type point
    type(point), target :: here
    type(point), pointer :: there
    character(40) :: text
    integer :: n, i, unit, row, one, other
    equivalence (one, other)
    namelist /source/ i
    common /place/ row
    i = 2
    do n = 3, 6
      write(text, '(a, i2, a)') '&source i=', n, ' /'
      read(text, nml=source)
      a%data(i,3) = 5
    end do
    call advance()
    open(newunit=unit, status='scratch', access='stream')
    do n = 3, 6
      write(unit) 'a'
      inquire(unit, pos=i)
      a%data(i,4) = 5
    end do
    close(unit)
    call advance()
    row = 2
    do n = 3, 6
      call next_row()
      total = total + a%data(4,row)
    end do
    there => here; here%i = 2
    call advance()
    do n = 3, 6
      here%i = n
      a%data(there%i,5) = 3
    end do
    call advance()
    associate (same => here)
      do n = 8, 10
        here%i = n
        a%data(same%i,6) = 3
      end do
    end associate
    call advance()
    one = 2
    do n = 3, 6
      other = n
      a%data(one,7) = 2
    end do
    call advance()
    call read_value(a%data(4,4))
  end subroutine moving_subscripts

  subroutine read_value(x)
    real(go_wp) :: x
    character(20) :: text
    namelist /input/ x
    text = '&input x=3 /'
    read(text, input)
  end subroutine read_value

  subroutine next_row()
    integer :: row
    common /place/ row
    row = row + 1
  end subroutine next_row

  subroutine guarded_element(k)
    integer, intent(in) :: k
    type(r2d_field) :: f(2)
    integer :: i
    f = a
    call invoke(smooth(f(1), a, 0.1_go_wp))
    do i = 2, 5
      if (k > size(f)) cycle
      f(k)%data(i,i) = 0
    end do
    call invoke(assign(a, f(1)))
  end subroutine guarded_element
end module statements_mod

! An external subroutine with the name of an intrinsic function.
subroutine scale(factor)
  use statements_mod, only: a
  integer, intent(in) :: factor
  a%data = factor * a%data
end subroutine scale

program main
  use statements_mod
  call start_case()
  call make_grid(grid, 23, 13)
  call start(); call one_line_ifs(); call finish('one_line_ifs')
  call start(); call labels(); call finish('labels')
  call start(); call while_loops(); call finish('while_loops')
  call start(); call masked(); call finish('masked')
  call start(); call sections(); call finish('sections')
  call start(); call declarations(); call finish('declarations')
  call start(); call threads(); call finish('threads')
  call start(); call associates(); call finish('associates')
  call start(); call pointers(); call finish('pointers')
  call start(); call grids(); call finish('grids')
  call start(); call library_calls(); call finish('library_calls')
  call start(); call moving_subscripts(); call finish('moving_subscripts')
  call start(); call guarded_element(1); call guarded_element(3); call finish('guarded_element')
  call start(); call scale(2); call finish('scale')
  call finish_case()
end program main
