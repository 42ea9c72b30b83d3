# Diagnosis in real jobs. tests/simulator judges the analysis itself.
add_executable(diagnosis_scenarios scenarios.c)
target_include_directories(diagnosis_scenarios PRIVATE ../mpi)
target_link_libraries(diagnosis_scenarios PRIVATE onward_mpi_mpich Threads::Threads)

add_executable(diagnosis_hangs hangs.c)
target_include_directories(diagnosis_hangs PRIVATE ../mpi)
target_link_libraries(diagnosis_hangs PRIVATE onward_mpi_mpich Threads::Threads)
# The lines and functions that the tests expect, whatever the type of build.
target_compile_options(diagnosis_hangs PRIVATE -O0 -g)

add_executable(diagnosis_native_scenarios native_scenarios.cpp)
target_link_libraries(diagnosis_native_scenarios PRIVATE onward)

add_executable(diagnosis_knock knock.cpp)
target_link_libraries(diagnosis_knock PRIVATE onward_parts)

function(add_diagnosis_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "COMMAND;ENVIRONMENT;LABELS")
  add_test(NAME diagnosis.${name} COMMAND ${arg_COMMAND})
  set_tests_properties(diagnosis.${name} PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77
    LABELS "${arg_LABELS}" ENVIRONMENT "BUILD=${PROJECT_BINARY_DIR};${arg_ENVIRONMENT}")
endfunction()

set(here ${CMAKE_CURRENT_SOURCE_DIR})
set(hydra ${ONWARD_MPI_PEERS}/mpich/bin/mpiexec.hydra)
foreach(part deadlocks live)
  add_diagnosis_test(${part}.shm COMMAND ${here}/reports ${part} ENVIRONMENT ONWARD_TRANSPORTS=shm)
  add_diagnosis_test(${part}.tcp COMMAND ${here}/reports ${part} ENVIRONMENT ONWARD_TRANSPORTS=tcp
                     LABELS slow)
  if(EXISTS ${hydra})
    add_diagnosis_test(${part}.hydra COMMAND ${here}/reports ${part} ${hydra} LABELS outside)
  endif()
endforeach()
add_diagnosis_test(suspicions COMMAND ${here}/places suspicions LABELS threads)
# Under emulation a wait that another job's question wakes spins for 100 ms, which counts as work.
if(NOT CMAKE_CROSSCOMPILING)
  add_diagnosis_test(jobs COMMAND ${here}/places jobs LABELS threads)
endif()
# A sanitizer has its own handlers, threads and descriptors, and the other languages lack its runtime.
if(NOT ONWARD_SANITIZE)
  foreach(part lines crashes work)
    add_diagnosis_test(${part} COMMAND ${here}/places ${part})
  endforeach()
  if(ONWARD_GFORTRAN)
    add_diagnosis_test(fortran COMMAND ${here}/places fortran)
  endif()
  set(python ${ONWARD_MPI_PEERS}/python-mpich/bin/python)
  if(EXISTS ${python})
    add_diagnosis_test(python COMMAND ${here}/places python ${python} LABELS outside)
  endif()
endif()
add_diagnosis_test(status COMMAND ${here}/status)
add_diagnosis_test(doctor COMMAND ${here}/doctor)
add_diagnosis_test(hosts COMMAND ${here}/../launcher/cluster 3 ${here}/hosts LABELS outside)

# The control plane's thread reads what the application's threads write.
set_tests_properties(diagnosis.live.shm PROPERTIES LABELS threads)
add_dependencies(threads_tests diagnosis_hangs diagnosis_scenarios diagnosis_native_scenarios mpiexec)
