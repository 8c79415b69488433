# psyclone_opencl_target(<target> ALGORITHMS <file>...
#                        [SEARCH <folder>...] [DEFINES <NAME[=VALUE]>...] [CONFIG <file>]
#                        [OPTIONS <flag of `psyclone-opencl generate`>...]
#                        [MPI] [DL_ESM_INF <folder>] [FORTCL <folder>] [NO_RUNTIME])
#
# Compiles generated files in place of the target's algorithm files, and links the runtime and
# OpenCL. In an executable, any of the target's own files may be replaced (--whole-program).
# With NO_RUNTIME it links nothing: the project brings dl_esm_inf, FortCL and OpenCL.
#
# Which files there are depends on the sources, so generation happens at configure time. CMake
# configures again by itself when one of those sources changes.

include_guard(GLOBAL)
cmake_policy(VERSION 3.20...3.31)
find_program(PSYCLONE_OPENCL_COMMAND psyclone-opencl REQUIRED)

function(psyclone_opencl_target target)
  cmake_parse_arguments(PARSE_ARGV 1 arg
    "MPI;NO_RUNTIME" "CONFIG;DL_ESM_INF;FORTCL" "ALGORITHMS;SEARCH;DEFINES;OPTIONS")
  if(NOT arg_ALGORITHMS OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: psyclone_opencl_target(<target> ALGORITHMS <file>... [...])")
  endif()

  set(shared "")
  if(arg_CONFIG)
    list(APPEND shared --config "${arg_CONFIG}")
  endif()
  if(arg_MPI)
    list(APPEND shared --dm)
  endif()
  target_compile_definitions(${target} PRIVATE ${arg_DEFINES})
  list(TRANSFORM arg_SEARCH PREPEND "--directory=")
  list(TRANSFORM arg_DEFINES PREPEND "-D")

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}_generated")
  set(generate generate ${arg_ALGORITHMS} --output "${folder}" --quiet
    ${shared} ${arg_SEARCH} ${arg_DEFINES} ${arg_OPTIONS})
  _psyclone_opencl_whole_program(done ${target} "${folder}" ${generate})
  if(NOT done)
    _psyclone_opencl(ignored ${generate})
  endif()
  file(READ "${folder}/psyclone-opencl.json" manifest)
  file(REAL_PATH "${folder}" folder)
  _psyclone_opencl_use_generated(${target} "${folder}" "${manifest}")

  if(NOT arg_NO_RUNTIME)
    foreach(setting backend fp_mode precision)
      string(JSON value GET "${manifest}" settings ${setting})
      if(value)
        string(REPLACE "_" "-" setting ${setting})
        list(APPEND shared --${setting} ${value})
      endif()
    endforeach()
    if(arg_DL_ESM_INF)
      list(APPEND shared --dl-esm-inf "${arg_DL_ESM_INF}")
    endif()
    if(arg_FORTCL)
      list(APPEND shared --fortcl "${arg_FORTCL}")
    endif()
    _psyclone_opencl_link(${target} ${shared})
    if(arg_MPI)
      find_package(MPI REQUIRED COMPONENTS Fortran)
      target_link_libraries(${target} PUBLIC MPI::MPI_Fortran)
    endif()
  endif()
endfunction()

# The command, with the project's compiler, keeping the compiled runtime in the build tree.
macro(_psyclone_opencl_execute)
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -E env "FC=${CMAKE_Fortran_COMPILER}"
      "PSYCLONE_OPENCL_CACHE=${CMAKE_BINARY_DIR}/psyclone-opencl"
      "${PSYCLONE_OPENCL_COMMAND}" ${words}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    ${ARGN})
endmacro()

# Generates with --whole-program. That will not do if the main program, or a file that has to be
# rewritten, belongs to another target.
function(_psyclone_opencl_whole_program done target folder)
  set(${done} FALSE PARENT_SCOPE)
  get_property(type TARGET ${target} PROPERTY TYPE)
  if(NOT type STREQUAL "EXECUTABLE" OR "--no-follow" IN_LIST ARGN)
    return()
  endif()
  get_property(listed TARGET ${target} PROPERTY SOURCES)
  get_property(home TARGET ${target} PROPERTY SOURCE_DIR)
  set(own "")
  foreach(source IN LISTS listed)
    file(REAL_PATH "${source}" path BASE_DIRECTORY "${home}")
    if(EXISTS "${path}" AND path MATCHES "\\.([fFxX][0-9]*|for|FOR)$")
      list(APPEND own "${path}")
    endif()
  endforeach()
  set(words ${ARGN} --whole-program ${own})
  _psyclone_opencl_execute(RESULT_VARIABLE failed ERROR_VARIABLE said)
  if(failed)
    message(STATUS "${target}: cannot generate for the whole program: ${said}")
    return()
  endif()
  file(READ "${folder}/psyclone-opencl.json" manifest)
  file(REAL_PATH "${folder}" folder)
  _psyclone_opencl_paths(replaced "${folder}" "${manifest}" replaces MEMBER)
  _psyclone_opencl_paths(algorithms "${folder}" "${manifest}" algorithms GET)
  list(REMOVE_ITEM replaced ${own} ${algorithms})
  if(replaced)
    message(STATUS "${target}: cannot generate for the whole program: ${replaced} is not its own")
    return()
  endif()
  if(said)
    message("${said}")
  endif()
  set(${done} TRUE PARENT_SCOPE)
endfunction()

function(_psyclone_opencl output)
  set(words ${ARGN})
  _psyclone_opencl_execute(OUTPUT_VARIABLE printed COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(printed UNIX_COMMAND "${printed}")
  set(${output} "${printed}" PARENT_SCOPE)
endfunction()

# The absolute paths in one list of the manifest (how = GET) or the keys of one object (MEMBER).
function(_psyclone_opencl_paths output folder manifest key how)
  set(paths "")
  string(JSON count LENGTH "${manifest}" ${key})
  while(count GREATER 0)
    math(EXPR count "${count} - 1")
    string(JSON path ${how} "${manifest}" ${key} ${count})
    cmake_path(ABSOLUTE_PATH path BASE_DIRECTORY "${folder}" NORMALIZE)
    list(PREPEND paths "${path}")
  endwhile()
  set(${output} "${paths}" PARENT_SCOPE)
endfunction()

function(_psyclone_opencl_use_generated target folder manifest)
  _psyclone_opencl_paths(sources "${folder}" "${manifest}" fortran GET)
  _psyclone_opencl_paths(replaced "${folder}" "${manifest}" replaces MEMBER)
  _psyclone_opencl_paths(inputs "${folder}" "${manifest}" inputs GET)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${inputs})
  get_property(listed TARGET ${target} PROPERTY SOURCES)
  get_property(home TARGET ${target} PROPERTY SOURCE_DIR)
  foreach(source IN LISTS listed)
    file(REAL_PATH "${source}" path BASE_DIRECTORY "${home}")
    if(NOT path IN_LIST replaced)
      list(APPEND sources "${source}")
    endif()
  endforeach()
  set_property(TARGET ${target} PROPERTY SOURCES ${sources})
endfunction()

function(_psyclone_opencl_link target)
  _psyclone_opencl(flags flags --fflags ${ARGN})
  _psyclone_opencl(libraries flags --libs ${ARGN})
  foreach(flag IN LISTS flags)
    if(flag MATCHES "^-I(.*)")
      target_include_directories(${target} PUBLIC "${CMAKE_MATCH_1}")
    else()
      target_compile_options(${target} PRIVATE "$<$<COMPILE_LANGUAGE:Fortran>:${flag}>")
    endif()
  endforeach()
  target_link_libraries(${target} PUBLIC ${libraries})
endfunction()
