# Real jobs that lose ranks. tests/simulator tries every moment of every collective.
add_executable(failure_native native.cpp)
target_link_libraries(failure_native PRIVATE onward)

function(add_failure_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMMAND;ENVIRONMENT;LABELS")
  add_test(NAME failure.${name} COMMAND ${arg_COMMAND})
  set_tests_properties(failure.${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77
    LABELS "${arg_LABELS}" ENVIRONMENT "BUILD=${PROJECT_BINARY_DIR};${arg_ENVIRONMENT}")
endfunction()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
foreach(abi IN LISTS ONWARD_MPI_ABIS)
  add_executable(failure_scenarios_${abi} scenarios.c)
  target_include_directories(failure_scenarios_${abi} PRIVATE ../mpi)
  target_link_libraries(failure_scenarios_${abi} PRIVATE onward_mpi_${abi})
  add_failure_test(ulfm.${abi} COMMAND ${here}/run ulfm ENVIRONMENT ABI=${abi})
endforeach()

if(mpich IN_LIST ONWARD_MPI_ABIS)
  add_executable(failure_random_kills random_kills.c)
  target_include_directories(failure_random_kills PRIVATE ../mpi)
  target_link_libraries(failure_random_kills PRIVATE onward_mpi_mpich)
  foreach(transport shm tcp)
    foreach(part detection native kills)
      add_failure_test(${part}.${transport} COMMAND ${here}/run ${part}
                       ENVIRONMENT ONWARD_TRANSPORTS=${transport})
    endforeach()
  endforeach()
  add_failure_test(kills.hosts COMMAND ${here}/../launcher/cluster 2 ${here}/run kills -H node1:3,node2:3
                   LABELS slow)
  add_failure_test(diagnosis COMMAND ${here}/run diagnosis)
  set(hydra ${ONWARD_MPI_PEERS}/mpich/bin/mpiexec.hydra)
  if(EXISTS ${hydra})
    add_failure_test(hydra COMMAND ${here}/run hydra ${hydra} LABELS outside)
  endif()
endif()
