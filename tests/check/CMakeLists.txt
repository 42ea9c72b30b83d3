# mpiexec --check: a program for each kind of mistake, with its right twin.
set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(checked_launch ${PROJECT_BINARY_DIR}/bin/mpiexec --check)

function(add_twins_program name abi)
  add_executable(check_${name}_${abi} ${name}.c)
  target_include_directories(check_${name}_${abi} PRIVATE ../mpi)
  target_compile_options(check_${name}_${abi} PRIVATE -O0 -g)
  target_link_libraries(check_${name}_${abi} PRIVATE onward_mpi_${abi} Threads::Threads)
endfunction()

# add_twins_test(NAME ABI VARIANT LAUNCHER...)
function(add_twins_test name abi variant)
  add_test(NAME check.${name}.${variant}
           COMMAND ${here}/twins ${here}/${name}.c $<TARGET_FILE:check_${name}_${abi}> ${ARGN})
  set_tests_properties(check.${name}.${variant} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
endfunction()

list(GET ONWARD_MPI_ABIS 0 first_abi)
foreach(name types types_fatal collectives buffers requests messages handles buffering epochs
             conflicts threads threads_serialized)
  add_twins_program(${name} ${first_abi})
  add_twins_test(${name} ${first_abi} shm ${checked_launch})
endforeach()
foreach(name buffers conflicts)
  add_twins_test(${name} ${first_abi} tcp env ONWARD_TRANSPORTS=tcp ${checked_launch})
endforeach()
set_tests_properties(check.threads.shm PROPERTIES LABELS threads)
add_dependencies(threads_tests check_threads_${first_abi} mpiexec)
if(ONWARD_SANITIZE)
  return()
endif()

foreach(abi IN LISTS ONWARD_MPI_ABIS)
  if(NOT abi STREQUAL first_abi)
    add_twins_program(types ${abi})
    add_twins_test(types ${abi} ${abi} ${checked_launch})
  endif()
endforeach()

set(hydra ${ONWARD_MPI_PEERS}/mpich/bin/mpiexec.hydra)
if(EXISTS ${hydra})
  add_twins_test(types ${first_abi} hydra ${here}/../launcher/cluster --loopback 1
                 env ONWARD_CHECK=1 ${hydra})
  set_tests_properties(check.types.hydra PROPERTIES LABELS outside)
endif()
add_twins_test(types ${first_abi} hosts ${here}/../launcher/cluster 3 ${checked_launch}
               -H node1,node2,node3)
set_tests_properties(check.types.hosts PROPERTIES LABELS outside)

if(ONWARD_GFORTRAN AND NOT first_abi STREQUAL "abi")
  set(program ${CMAKE_CURRENT_BINARY_DIR}/types_fortran)
  add_test(NAME check.types.fortran.build
           COMMAND ${PROJECT_BINARY_DIR}/bin/mpifort -g -o ${program} ${here}/types_fortran.f90)
  add_test(NAME check.types.fortran
           COMMAND ${here}/twins ${here}/types_fortran.f90 ${program} ${checked_launch})
  set_tests_properties(check.types.fortran.build PROPERTIES FIXTURES_SETUP checked_fortran)
  set_tests_properties(check.types.fortran PROPERTIES FIXTURES_REQUIRED checked_fortran TIMEOUT 300)
endif()
