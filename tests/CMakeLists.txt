find_package(GTest REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# Where scripts/install-peers puts other MPI libraries and packaged programs.
if("$ENV{XDG_CACHE_HOME}" STREQUAL "")
  set(ONWARD_MPI_PEERS $ENV{HOME}/.cache/onward/peers)
else()
  set(ONWARD_MPI_PEERS $ENV{XDG_CACHE_HOME}/onward/peers)
endif()

# What the ThreadSanitizer run builds: make it depend on all that a test labelled `threads` needs.
add_custom_target(threads_tests)

add_subdirectory(runtime)
add_subdirectory(native)
add_subdirectory(simulator)
add_subdirectory(memory_model)
add_subdirectory(transports)
add_subdirectory(launcher)
add_subdirectory(fuzz)
add_subdirectory(mpi)
add_subdirectory(fortran)
add_subdirectory(diagnosis)
add_subdirectory(failure)
add_subdirectory(bench)
add_subdirectory(outside)
add_subdirectory(install)
add_subdirectory(verbs)
add_subdirectory(guest)
