add_executable(profile_planted planted.c)
target_include_directories(profile_planted PRIVATE ../mpi)
target_link_libraries(profile_planted PRIVATE onward_mpi_mpich)
# The lines and functions that the tests expect, whatever the type of build.
target_compile_options(profile_planted PRIVATE -O0 -g)

add_executable(profile_native native.cpp)
target_link_libraries(profile_native PRIVATE onward)
target_compile_options(profile_native PRIVATE -O0)

function(add_profile_test name label)
  add_test(NAME profile.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${ARGN})
  set_tests_properties(profile.${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77 LABELS "${label}"
                                                  ENVIRONMENT BUILD=${PROJECT_BINARY_DIR})
endfunction()

add_profile_test(counts "" counts)
# The control plane's thread reads what the application's threads write.
add_profile_test(ends threads ends)
add_dependencies(threads_tests profile_planted)

# A sanitizer changes where the time goes.
if(NOT ONWARD_SANITIZE)
  add_profile_test(planted "" planted)
  add_profile_test(page "" page)
  set(hydra ${ONWARD_MPI_PEERS}/mpich/bin/mpiexec.hydra)
  if(EXISTS ${hydra})
    add_profile_test(counts.hydra outside counts ${hydra})
  endif()
endif()
