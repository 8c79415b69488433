!> Bindings to OpenCL 1.2 without images, after the Khronos specification and with the argument
!! names of FortCL. Handles are integer(c_intptr_t); arrays, strings and events go by c_loc.
module clfortran
  use, intrinsic :: iso_c_binding
  use cl_constants_mod
  implicit none

  interface
    integer(c_int32_t) function clGetPlatformIDs(num_entries, platforms, num_platforms) &
        bind(c, name='clGetPlatformIDs')
      import
      integer(c_int32_t), value :: num_entries
      type(c_ptr), value :: platforms
      integer(c_int32_t), intent(out) :: num_platforms
    end function

    integer(c_int32_t) function clGetPlatformInfo(platform, param_name, param_value_size, &
        param_value, param_value_size_ret) bind(c, name='clGetPlatformInfo')
      import
      integer(c_intptr_t), value :: platform
      integer(c_int32_t), value :: param_name
      integer(c_size_t), value :: param_value_size
      type(c_ptr), value :: param_value
      integer(c_size_t), intent(out) :: param_value_size_ret
    end function

    integer(c_int32_t) function clGetDeviceIDs(platform, device_type, num_entries, devices, &
        num_devices) bind(c, name='clGetDeviceIDs')
      import
      integer(c_intptr_t), value :: platform
      integer(c_int64_t), value :: device_type
      integer(c_int32_t), value :: num_entries
      type(c_ptr), value :: devices
      integer(c_int32_t), intent(out) :: num_devices
    end function

    integer(c_int32_t) function clGetDeviceInfo(device, param_name, param_value_size, &
        param_value, param_value_size_ret) bind(c, name='clGetDeviceInfo')
      import
      integer(c_intptr_t), value :: device
      integer(c_int32_t), value :: param_name
      integer(c_size_t), value :: param_value_size
      type(c_ptr), value :: param_value
      integer(c_size_t), intent(out) :: param_value_size_ret
    end function

    integer(c_int32_t) function clRetainDevice(device) bind(c, name='clRetainDevice')
      import
      integer(c_intptr_t), value :: device
    end function

    integer(c_int32_t) function clReleaseDevice(device) bind(c, name='clReleaseDevice')
      import
      integer(c_intptr_t), value :: device
    end function

    integer(c_intptr_t) function clCreateContext(properties, num_devices, devices, pfn_notify, &
        user_data, errcode_ret) bind(c, name='clCreateContext')
      import
      type(c_ptr), value :: properties, devices, user_data
      integer(c_int32_t), value :: num_devices
      type(c_funptr), value :: pfn_notify
      integer(c_int32_t), intent(out) :: errcode_ret
    end function

    integer(c_intptr_t) function clCreateContextFromType(properties, device_type, pfn_notify, &
        user_data, errcode_ret) bind(c, name='clCreateContextFromType')
      import
      type(c_ptr), value :: properties, user_data
      integer(c_int64_t), value :: device_type
      type(c_funptr), value :: pfn_notify
      integer(c_int32_t), intent(out) :: errcode_ret
    end function

    integer(c_int32_t) function clRetainContext(context) bind(c, name='clRetainContext')
      import
      integer(c_intptr_t), value :: context
    end function

    integer(c_int32_t) function clReleaseContext(context) bind(c, name='clReleaseContext')
      import
      integer(c_intptr_t), value :: context
    end function

    integer(c_int32_t) function clGetContextInfo(context, param_name, param_value_size, &
        param_value, param_value_size_ret) bind(c, name='clGetContextInfo')
      import
      integer(c_intptr_t), value :: context
      integer(c_int32_t), value :: param_name
      integer(c_size_t), value :: param_value_size
      type(c_ptr), value :: param_value
      integer(c_size_t), intent(out) :: param_value_size_ret
    end function

    integer(c_intptr_t) function clCreateCommandQueue(context, device, properties, errcode_ret) &
        bind(c, name='clCreateCommandQueue')
      import
      integer(c_intptr_t), value :: context, device
      integer(c_int64_t), value :: properties
      integer(c_int32_t), intent(out) :: errcode_ret
    end function

    integer(c_int32_t) function clRetainCommandQueue(command_queue) &
        bind(c, name='clRetainCommandQueue')
      import
      integer(c_intptr_t), value :: command_queue
    end function

    integer(c_int32_t) function clReleaseCommandQueue(command_queue) &
        bind(c, name='clReleaseCommandQueue')
      import
      integer(c_intptr_t), value :: command_queue
    end function

    integer(c_int32_t) function clGetCommandQueueInfo(command_queue, param_name, &
        param_value_size, param_value, param_value_size_ret) bind(c, name='clGetCommandQueueInfo')
      import
      integer(c_intptr_t), value :: command_queue
      integer(c_int32_t), value :: param_name
      integer(c_size_t), value :: param_value_size
      type(c_ptr), value :: param_value
      integer(c_size_t), intent(out) :: param_value_size_ret
    end function

    integer(c_int32_t) function clFlush(command_queue) bind(c, name='clFlush')
      import
      integer(c_intptr_t), value :: command_queue
    end function

    integer(c_int32_t) function clFinish(command_queue) bind(c, name='clFinish')
      import
      integer(c_intptr_t), value :: command_queue
    end function

    integer(c_intptr_t) function clCreateBuffer(context, flags, sizeb, host_ptr, errcode_ret) &
        bind(c, name='clCreateBuffer')
      import
      integer(c_intptr_t), value :: context
      integer(c_int64_t), value :: flags
      integer(c_size_t), value :: sizeb
      type(c_ptr), value :: host_ptr
      integer(c_int32_t), intent(out) :: errcode_ret
    end function

    integer(c_intptr_t) function clCreateSubBuffer(buffer, flags, buffer_create_type, &
        buffer_create_info, errcode_ret) bind(c, name='clCreateSubBuffer')
      import
      integer(c_intptr_t), value :: buffer
      integer(c_int64_t), value :: flags
      integer(c_int32_t), value :: buffer_create_type
      type(c_ptr), value :: buffer_create_info
      integer(c_int32_t), intent(out) :: errcode_ret
    end function

    integer(c_int32_t) function clRetainMemObject(mem_obj) bind(c, name='clRetainMemObject')
      import
      integer(c_intptr_t), value :: mem_obj
    end function

    integer(c_int32_t) function clReleaseMemObject(mem_obj) bind(c, name='clReleaseMemObject')
      import
      integer(c_intptr_t), value :: mem_obj
    end function

    integer(c_int32_t) function clGetMemObjectInfo(memobj, param_name, param_value_size, &
        param_value, param_value_size_ret) bind(c, name='clGetMemObjectInfo')
      import
      integer(c_intptr_t), value :: memobj
      integer(c_int32_t), value :: param_name
      integer(c_size_t), value :: param_value_size
      type(c_ptr), value :: param_value
      integer(c_size_t), intent(out) :: param_value_size_ret
    end function

    integer(c_intptr_t) function clCreateProgramWithSource(context, count, strings, lengths, &
        errcode_ret) bind(c, name='clCreateProgramWithSource')
      import
      integer(c_intptr_t), value :: context
      integer(c_int32_t), value :: count
      type(c_ptr), value :: strings, lengths
      integer(c_int32_t), intent(out) :: errcode_ret
    end function

    integer(c_intptr_t) function clCreateProgramWithBinary(context, num_devices, device_list, &
        lengths, binaries, binary_status, errcode_ret) bind(c, name='clCreateProgramWithBinary')
      import
      integer(c_intptr_t), value :: context
      integer(c_int32_t), value :: num_devices
      type(c_ptr), value :: device_list, lengths, binaries, binary_status
      integer(c_int32_t), intent(out) :: errcode_ret
    end function

    integer(c_int32_t) function clRetainProgram(program) bind(c, name='clRetainProgram')
      import
      integer(c_intptr_t), value :: program
    end function

    integer(c_int32_t) function clReleaseProgram(program) bind(c, name='clReleaseProgram')
      import
      integer(c_intptr_t), value :: program
    end function

    integer(c_int32_t) function clBuildProgram(program, num_devices, device_list, options, &
        pfn_notify, user_data) bind(c, name='clBuildProgram')
      import
      integer(c_intptr_t), value :: program
      integer(c_int32_t), value :: num_devices
      type(c_ptr), value :: device_list, options, user_data
      type(c_funptr), value :: pfn_notify
    end function

    integer(c_int32_t) function clCompileProgram(program, num_devices, device_list, options, &
        num_input_headers, input_headers, header_include_names, pfn_notify, user_data) &
        bind(c, name='clCompileProgram')
      import
      integer(c_intptr_t), value :: program
      integer(c_int32_t), value :: num_devices, num_input_headers
      type(c_ptr), value :: device_list, options, input_headers, header_include_names, user_data
      type(c_funptr), value :: pfn_notify
    end function

    integer(c_intptr_t) function clLinkProgram(context, num_devices, device_list, options, &
        num_input_programs, input_programs, pfn_notify, user_data, errcode_ret) &
        bind(c, name='clLinkProgram')
      import
      integer(c_intptr_t), value :: context
      integer(c_int32_t), value :: num_devices, num_input_programs
      type(c_ptr), value :: device_list, options, input_programs, user_data
      type(c_funptr), value :: pfn_notify
      integer(c_int32_t), intent(out) :: errcode_ret
    end function

    integer(c_int32_t) function clGetProgramInfo(program, param_name, param_value_size, &
        param_value, param_value_size_ret) bind(c, name='clGetProgramInfo')
      import
      integer(c_intptr_t), value :: program
      integer(c_int32_t), value :: param_name
      integer(c_size_t), value :: param_value_size
      type(c_ptr), value :: param_value
      integer(c_size_t), intent(out) :: param_value_size_ret
    end function

    integer(c_int32_t) function clGetProgramBuildInfo(program, device, param_name, &
        param_value_size, param_value, param_value_size_ret) bind(c, name='clGetProgramBuildInfo')
      import
      integer(c_intptr_t), value :: program, device
      integer(c_int32_t), value :: param_name
      integer(c_size_t), value :: param_value_size
      type(c_ptr), value :: param_value
      integer(c_size_t), intent(out) :: param_value_size_ret
    end function

    integer(c_intptr_t) function clCreateKernel(program, kernel_name, errcode_ret) &
        bind(c, name='clCreateKernel')
      import
      integer(c_intptr_t), value :: program
      type(c_ptr), value :: kernel_name
      integer(c_int32_t), intent(out) :: errcode_ret
    end function

    integer(c_int32_t) function clRetainKernel(kernel) bind(c, name='clRetainKernel')
      import
      integer(c_intptr_t), value :: kernel
    end function

    integer(c_int32_t) function clReleaseKernel(kernel) bind(c, name='clReleaseKernel')
      import
      integer(c_intptr_t), value :: kernel
    end function

    integer(c_int32_t) function clSetKernelArg(kernel, arg_index, arg_size, arg_value) &
        bind(c, name='clSetKernelArg')
      import
      integer(c_intptr_t), value :: kernel
      integer(c_int32_t), value :: arg_index
      integer(c_size_t), value :: arg_size
      type(c_ptr), value :: arg_value
    end function

    integer(c_int32_t) function clGetKernelInfo(kernel, param_name, param_value_size, &
        param_value, param_value_size_ret) bind(c, name='clGetKernelInfo')
      import
      integer(c_intptr_t), value :: kernel
      integer(c_int32_t), value :: param_name
      integer(c_size_t), value :: param_value_size
      type(c_ptr), value :: param_value
      integer(c_size_t), intent(out) :: param_value_size_ret
    end function

    integer(c_int32_t) function clGetKernelArgInfo(kernel, arg_index, param_name, &
        param_value_size, param_value, param_value_size_ret) bind(c, name='clGetKernelArgInfo')
      import
      integer(c_intptr_t), value :: kernel
      integer(c_int32_t), value :: arg_index, param_name
      integer(c_size_t), value :: param_value_size
      type(c_ptr), value :: param_value
      integer(c_size_t), intent(out) :: param_value_size_ret
    end function

    integer(c_int32_t) function clGetKernelWorkGroupInfo(kernel, device, param_name, &
        param_value_size, param_value, param_value_size_ret) &
        bind(c, name='clGetKernelWorkGroupInfo')
      import
      integer(c_intptr_t), value :: kernel, device
      integer(c_int32_t), value :: param_name
      integer(c_size_t), value :: param_value_size
      type(c_ptr), value :: param_value
      integer(c_size_t), intent(out) :: param_value_size_ret
    end function

    integer(c_int32_t) function clWaitForEvents(num_events, event_list) &
        bind(c, name='clWaitForEvents')
      import
      integer(c_int32_t), value :: num_events
      type(c_ptr), value :: event_list
    end function

    integer(c_int32_t) function clGetEventInfo(event, param_name, param_value_size, param_value, &
        param_value_size_ret) bind(c, name='clGetEventInfo')
      import
      integer(c_intptr_t), value :: event
      integer(c_int32_t), value :: param_name
      integer(c_size_t), value :: param_value_size
      type(c_ptr), value :: param_value
      integer(c_size_t), intent(out) :: param_value_size_ret
    end function

    integer(c_int32_t) function clRetainEvent(event) bind(c, name='clRetainEvent')
      import
      integer(c_intptr_t), value :: event
    end function

    integer(c_int32_t) function clReleaseEvent(event) bind(c, name='clReleaseEvent')
      import
      integer(c_intptr_t), value :: event
    end function

    integer(c_int32_t) function clSetEventCallback(event, command_exec_callback_type, pfn_notify, &
        user_data) bind(c, name='clSetEventCallback')
      import
      integer(c_intptr_t), value :: event
      integer(c_int32_t), value :: command_exec_callback_type
      type(c_funptr), value :: pfn_notify
      type(c_ptr), value :: user_data
    end function

    integer(c_int32_t) function clGetEventProfilingInfo(event, param_name, param_value_size, &
        param_value, param_value_size_ret) bind(c, name='clGetEventProfilingInfo')
      import
      integer(c_intptr_t), value :: event
      integer(c_int32_t), value :: param_name
      integer(c_size_t), value :: param_value_size
      type(c_ptr), value :: param_value
      integer(c_size_t), intent(out) :: param_value_size_ret
    end function

    integer(c_int32_t) function clEnqueueReadBuffer(command_queue, buffer, blocking_read, offset, &
        size, ptr, num_events_in_wait_list, event_wait_list, event) &
        bind(c, name='clEnqueueReadBuffer')
      import
      integer(c_intptr_t), value :: command_queue, buffer
      integer(c_int32_t), value :: blocking_read, num_events_in_wait_list
      integer(c_size_t), value :: offset, size
      type(c_ptr), value :: ptr, event_wait_list, event
    end function

    integer(c_int32_t) function clEnqueueWriteBuffer(command_queue, buffer, blocking_write, &
        offset, size, ptr, num_events_in_wait_list, event_wait_list, event) &
        bind(c, name='clEnqueueWriteBuffer')
      import
      integer(c_intptr_t), value :: command_queue, buffer
      integer(c_int32_t), value :: blocking_write, num_events_in_wait_list
      integer(c_size_t), value :: offset, size
      type(c_ptr), value :: ptr, event_wait_list, event
    end function

    integer(c_int32_t) function clEnqueueReadBufferRect(command_queue, buffer, blocking_read, &
        buffer_offset, host_offset, region, buffer_row_pitch, buffer_slice_pitch, host_row_pitch, &
        host_slice_pitch, ptr, num_events_in_wait_list, event_wait_list, event) &
        bind(c, name='clEnqueueReadBufferRect')
      import
      integer(c_intptr_t), value :: command_queue, buffer
      integer(c_int32_t), value :: blocking_read, num_events_in_wait_list
      type(c_ptr), value :: buffer_offset, host_offset, region, ptr, event_wait_list, event
      integer(c_size_t), value :: buffer_row_pitch, buffer_slice_pitch, host_row_pitch, &
        host_slice_pitch
    end function

    integer(c_int32_t) function clEnqueueWriteBufferRect(command_queue, buffer, blocking_write, &
        buffer_offset, host_offset, region, buffer_row_pitch, buffer_slice_pitch, host_row_pitch, &
        host_slice_pitch, ptr, num_events_in_wait_list, event_wait_list, event) &
        bind(c, name='clEnqueueWriteBufferRect')
      import
      integer(c_intptr_t), value :: command_queue, buffer
      integer(c_int32_t), value :: blocking_write, num_events_in_wait_list
      type(c_ptr), value :: buffer_offset, host_offset, region, ptr, event_wait_list, event
      integer(c_size_t), value :: buffer_row_pitch, buffer_slice_pitch, host_row_pitch, &
        host_slice_pitch
    end function

    integer(c_int32_t) function clEnqueueFillBuffer(command_queue, buffer, pattern, pattern_size, &
        offset, size, num_events_in_wait_list, event_wait_list, event) &
        bind(c, name='clEnqueueFillBuffer')
      import
      integer(c_intptr_t), value :: command_queue, buffer
      type(c_ptr), value :: pattern, event_wait_list, event
      integer(c_size_t), value :: pattern_size, offset, size
      integer(c_int32_t), value :: num_events_in_wait_list
    end function

    integer(c_int32_t) function clEnqueueCopyBuffer(command_queue, src_buffer, dst_buffer, &
        src_offset, dst_offset, size, num_events_in_wait_list, event_wait_list, event) &
        bind(c, name='clEnqueueCopyBuffer')
      import
      integer(c_intptr_t), value :: command_queue, src_buffer, dst_buffer
      integer(c_size_t), value :: src_offset, dst_offset, size
      integer(c_int32_t), value :: num_events_in_wait_list
      type(c_ptr), value :: event_wait_list, event
    end function

    integer(c_int32_t) function clEnqueueCopyBufferRect(command_queue, src_buffer, dst_buffer, &
        src_origin, dst_origin, region, src_row_pitch, src_slice_pitch, dst_row_pitch, &
        dst_slice_pitch, num_events_in_wait_list, event_wait_list, event) &
        bind(c, name='clEnqueueCopyBufferRect')
      import
      integer(c_intptr_t), value :: command_queue, src_buffer, dst_buffer
      type(c_ptr), value :: src_origin, dst_origin, region, event_wait_list, event
      integer(c_size_t), value :: src_row_pitch, src_slice_pitch, dst_row_pitch, dst_slice_pitch
      integer(c_int32_t), value :: num_events_in_wait_list
    end function

    type(c_ptr) function clEnqueueMapBuffer(command_queue, buffer, blocking_map, map_flags, &
        offset, size, num_events_in_wait_list, event_wait_list, event, errcode_ret) &
        bind(c, name='clEnqueueMapBuffer')
      import
      integer(c_intptr_t), value :: command_queue, buffer
      integer(c_int32_t), value :: blocking_map, num_events_in_wait_list
      integer(c_int64_t), value :: map_flags
      integer(c_size_t), value :: offset, size
      type(c_ptr), value :: event_wait_list, event
      integer(c_int32_t), intent(out) :: errcode_ret
    end function

    integer(c_int32_t) function clEnqueueUnmapMemObject(command_queue, memobj, mapped_ptr, &
        num_events_in_wait_list, event_wait_list, event) bind(c, name='clEnqueueUnmapMemObject')
      import
      integer(c_intptr_t), value :: command_queue, memobj
      type(c_ptr), value :: mapped_ptr, event_wait_list, event
      integer(c_int32_t), value :: num_events_in_wait_list
    end function

    integer(c_int32_t) function clEnqueueNDRangeKernel(command_queue, kernel, work_dim, &
        global_work_offset, global_work_size, local_work_size, num_events_in_wait_list, &
        event_wait_list, event) bind(c, name='clEnqueueNDRangeKernel')
      import
      integer(c_intptr_t), value :: command_queue, kernel
      integer(c_int32_t), value :: work_dim, num_events_in_wait_list
      type(c_ptr), value :: global_work_offset, global_work_size, local_work_size, &
        event_wait_list, event
    end function

    integer(c_int32_t) function clEnqueueTask(command_queue, kernel, num_events_in_wait_list, &
        event_wait_list, event) bind(c, name='clEnqueueTask')
      import
      integer(c_intptr_t), value :: command_queue, kernel
      integer(c_int32_t), value :: num_events_in_wait_list
      type(c_ptr), value :: event_wait_list, event
    end function

    integer(c_int32_t) function clEnqueueMarkerWithWaitList(command_queue, &
        num_events_in_wait_list, event_wait_list, event) bind(c, name='clEnqueueMarkerWithWaitList')
      import
      integer(c_intptr_t), value :: command_queue
      integer(c_int32_t), value :: num_events_in_wait_list
      type(c_ptr), value :: event_wait_list, event
    end function

    integer(c_int32_t) function clEnqueueBarrierWithWaitList(command_queue, &
        num_events_in_wait_list, event_wait_list, event) &
        bind(c, name='clEnqueueBarrierWithWaitList')
      import
      integer(c_intptr_t), value :: command_queue
      integer(c_int32_t), value :: num_events_in_wait_list
      type(c_ptr), value :: event_wait_list, event
    end function
  end interface
end module clfortran
