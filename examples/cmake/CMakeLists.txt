# Builds the waves model with CMake:  cmake -B build && cmake --build build && build/waves
cmake_minimum_required(VERSION 3.20)
project(waves LANGUAGES Fortran)

execute_process(COMMAND psyclone-opencl flags --cmake
  OUTPUT_VARIABLE psyclone_opencl OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
include("${psyclone_opencl}")

file(GLOB sources ../waves/*.f90)
add_executable(waves ${sources})
psyclone_opencl_target(waves ALGORITHMS ../waves/waves.f90)
