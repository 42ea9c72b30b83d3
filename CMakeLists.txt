cmake_minimum_required(VERSION 3.22)
project(onward VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "A message-passing runtime with a coroutine progress engine")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/options.cmake)

add_subdirectory(runtime)
add_subdirectory(transports)
add_subdirectory(tools/mpiexec)
add_executable(onward::mpiexec ALIAS mpiexec)

# Inside another project, as by FetchContent, Onward is the library and its launcher.
if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(mpi-compat)
  add_subdirectory(tools/onward)
  add_subdirectory(bench)
  include(cmake/packaging.cmake)

  include(CTest)
  if(BUILD_TESTING)
    add_subdirectory(tests)
  endif()
endif()
