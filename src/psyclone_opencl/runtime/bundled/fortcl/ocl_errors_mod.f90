!> How the FortCL modules fail: on stderr, with a non-zero status.
module ocl_errors_mod
  use, intrinsic :: iso_fortran_env, only: error_unit, output_unit
  use cl_constants_mod
  implicit none
  private
  public :: fail, error_name

  !> What the loader answers when no driver is installed.
  integer, parameter :: PLATFORM_NOT_FOUND = -1001

contains

  !> An MPI launcher ends the other ranks when it sees the status.
  subroutine fail(message)
    character(len=*), intent(in) :: message

    flush(output_unit)
    write(error_unit, '(a)') message
    flush(error_unit)
    stop 1
  end subroutine fail

  function error_name(status) result(name)
    integer, intent(in) :: status
    character(len=:), allocatable :: name
    character(len=12) :: number

    select case (status)
    case (CL_SUCCESS); name = 'CL_SUCCESS'
    case (CL_DEVICE_NOT_FOUND); name = 'CL_DEVICE_NOT_FOUND'
    case (CL_DEVICE_NOT_AVAILABLE); name = 'CL_DEVICE_NOT_AVAILABLE'
    case (CL_COMPILER_NOT_AVAILABLE); name = 'CL_COMPILER_NOT_AVAILABLE'
    case (CL_MEM_OBJECT_ALLOCATION_FAILURE); name = 'CL_MEM_OBJECT_ALLOCATION_FAILURE'
    case (CL_OUT_OF_RESOURCES); name = 'CL_OUT_OF_RESOURCES'
    case (CL_OUT_OF_HOST_MEMORY); name = 'CL_OUT_OF_HOST_MEMORY'
    case (CL_PROFILING_INFO_NOT_AVAILABLE); name = 'CL_PROFILING_INFO_NOT_AVAILABLE'
    case (CL_MEM_COPY_OVERLAP); name = 'CL_MEM_COPY_OVERLAP'
    case (CL_IMAGE_FORMAT_MISMATCH); name = 'CL_IMAGE_FORMAT_MISMATCH'
    case (CL_IMAGE_FORMAT_NOT_SUPPORTED); name = 'CL_IMAGE_FORMAT_NOT_SUPPORTED'
    case (CL_BUILD_PROGRAM_FAILURE); name = 'CL_BUILD_PROGRAM_FAILURE'
    case (CL_MAP_FAILURE); name = 'CL_MAP_FAILURE'
    case (CL_MISALIGNED_SUB_BUFFER_OFFSET); name = 'CL_MISALIGNED_SUB_BUFFER_OFFSET'
    case (CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
      name = 'CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST'
    case (CL_COMPILE_PROGRAM_FAILURE); name = 'CL_COMPILE_PROGRAM_FAILURE'
    case (CL_LINKER_NOT_AVAILABLE); name = 'CL_LINKER_NOT_AVAILABLE'
    case (CL_LINK_PROGRAM_FAILURE); name = 'CL_LINK_PROGRAM_FAILURE'
    case (CL_DEVICE_PARTITION_FAILED); name = 'CL_DEVICE_PARTITION_FAILED'
    case (CL_KERNEL_ARG_INFO_NOT_AVAILABLE); name = 'CL_KERNEL_ARG_INFO_NOT_AVAILABLE'
    case (CL_INVALID_VALUE); name = 'CL_INVALID_VALUE'
    case (CL_INVALID_DEVICE_TYPE); name = 'CL_INVALID_DEVICE_TYPE'
    case (CL_INVALID_PLATFORM); name = 'CL_INVALID_PLATFORM'
    case (CL_INVALID_DEVICE); name = 'CL_INVALID_DEVICE'
    case (CL_INVALID_CONTEXT); name = 'CL_INVALID_CONTEXT'
    case (CL_INVALID_QUEUE_PROPERTIES); name = 'CL_INVALID_QUEUE_PROPERTIES'
    case (CL_INVALID_COMMAND_QUEUE); name = 'CL_INVALID_COMMAND_QUEUE'
    case (CL_INVALID_HOST_PTR); name = 'CL_INVALID_HOST_PTR'
    case (CL_INVALID_MEM_OBJECT); name = 'CL_INVALID_MEM_OBJECT'
    case (CL_INVALID_IMAGE_FORMAT_DESCRIPTOR); name = 'CL_INVALID_IMAGE_FORMAT_DESCRIPTOR'
    case (CL_INVALID_IMAGE_SIZE); name = 'CL_INVALID_IMAGE_SIZE'
    case (CL_INVALID_SAMPLER); name = 'CL_INVALID_SAMPLER'
    case (CL_INVALID_BINARY); name = 'CL_INVALID_BINARY'
    case (CL_INVALID_BUILD_OPTIONS); name = 'CL_INVALID_BUILD_OPTIONS'
    case (CL_INVALID_PROGRAM); name = 'CL_INVALID_PROGRAM'
    case (CL_INVALID_PROGRAM_EXECUTABLE); name = 'CL_INVALID_PROGRAM_EXECUTABLE'
    case (CL_INVALID_KERNEL_NAME); name = 'CL_INVALID_KERNEL_NAME'
    case (CL_INVALID_KERNEL_DEFINITION); name = 'CL_INVALID_KERNEL_DEFINITION'
    case (CL_INVALID_KERNEL); name = 'CL_INVALID_KERNEL'
    case (CL_INVALID_ARG_INDEX); name = 'CL_INVALID_ARG_INDEX'
    case (CL_INVALID_ARG_VALUE); name = 'CL_INVALID_ARG_VALUE'
    case (CL_INVALID_ARG_SIZE); name = 'CL_INVALID_ARG_SIZE'
    case (CL_INVALID_KERNEL_ARGS); name = 'CL_INVALID_KERNEL_ARGS'
    case (CL_INVALID_WORK_DIMENSION); name = 'CL_INVALID_WORK_DIMENSION'
    case (CL_INVALID_WORK_GROUP_SIZE); name = 'CL_INVALID_WORK_GROUP_SIZE'
    case (CL_INVALID_WORK_ITEM_SIZE); name = 'CL_INVALID_WORK_ITEM_SIZE'
    case (CL_INVALID_GLOBAL_OFFSET); name = 'CL_INVALID_GLOBAL_OFFSET'
    case (CL_INVALID_EVENT_WAIT_LIST); name = 'CL_INVALID_EVENT_WAIT_LIST'
    case (CL_INVALID_EVENT); name = 'CL_INVALID_EVENT'
    case (CL_INVALID_OPERATION); name = 'CL_INVALID_OPERATION'
    case (CL_INVALID_GL_OBJECT); name = 'CL_INVALID_GL_OBJECT'
    case (CL_INVALID_BUFFER_SIZE); name = 'CL_INVALID_BUFFER_SIZE'
    case (CL_INVALID_MIP_LEVEL); name = 'CL_INVALID_MIP_LEVEL'
    case (CL_INVALID_GLOBAL_WORK_SIZE); name = 'CL_INVALID_GLOBAL_WORK_SIZE'
    case (CL_INVALID_PROPERTY); name = 'CL_INVALID_PROPERTY'
    case (CL_INVALID_IMAGE_DESCRIPTOR); name = 'CL_INVALID_IMAGE_DESCRIPTOR'
    case (CL_INVALID_COMPILER_OPTIONS); name = 'CL_INVALID_COMPILER_OPTIONS'
    case (CL_INVALID_LINKER_OPTIONS); name = 'CL_INVALID_LINKER_OPTIONS'
    case (CL_INVALID_DEVICE_PARTITION_COUNT); name = 'CL_INVALID_DEVICE_PARTITION_COUNT'
    case (PLATFORM_NOT_FOUND); name = 'CL_PLATFORM_NOT_FOUND_KHR'
    case default
      write(number, '(i0)') status
      name = 'OpenCL status ' // trim(number)
    end select
  end function error_name

end module ocl_errors_mod
