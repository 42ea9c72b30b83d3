if(NOT mpich IN_LIST ONWARD_MPI_ABIS)
  message(FATAL_ERROR "The tests need mpich in ONWARD_MPI_ABIS; add it, or set BUILD_TESTING=OFF")
endif()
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
add_subdirectory(check)
add_subdirectory(profile)
add_subdirectory(failure)
add_subdirectory(bench)
add_subdirectory(outside)
add_subdirectory(install)
add_subdirectory(verbs)
add_subdirectory(ofi)
add_subdirectory(guest)

# These tests spend their time in the library, so optimising them would cost more than it saves.
# The transports' suite also fills and checks long messages, on an emulated processor too.
# The program whose lines and crashes are expected has flags of its own.
if(NOT CMAKE_BUILD_TYPE STREQUAL "Debug")
  foreach(folder runtime transports launcher mpi diagnosis failure)
    get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
    list(REMOVE_ITEM targets transport_suite diagnosis_hangs)
    set_property(TARGET ${targets} APPEND PROPERTY COMPILE_OPTIONS
                 $<IF:$<COMPILE_LANGUAGE:CXX>,-O0,-O1>)
  endforeach()
endif()
