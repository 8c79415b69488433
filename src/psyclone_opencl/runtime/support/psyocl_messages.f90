!> Messages that do not end the program.
module psyocl_messages
  use, intrinsic :: iso_fortran_env, only: error_unit, output_unit
  implicit none
  private
  public :: say

contains

  subroutine say(message)
    character(len=*), intent(in) :: message
    flush(output_unit)
    write(error_unit, '(2a)') 'psyclone-opencl: ', message
    flush(error_unit)
  end subroutine say

end module psyocl_messages
