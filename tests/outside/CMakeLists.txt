# Programs that others wrote and packaged. They have no sanitizer's runtime, so they cannot load a
# library that needs one.
if(ONWARD_SANITIZE)
  return()
endif()

# add_outside_test(PROGRAM ABI abi [VARIANT name] [OPTIONS word...] RUNS transport.ranks...)
function(add_outside_test program)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "ABI;VARIANT" "OPTIONS;RUNS")
  if(NOT arg_ABI IN_LIST ONWARD_MPI_ABIS)
    return()
  endif()
  file(REAL_PATH ${PROJECT_BINARY_DIR} prefix)
  foreach(run IN LISTS arg_RUNS)
    string(REGEX MATCH "^([a-z]+)\\.(.*)" matched ${run})
    string(JOIN . name outside ${program} ${arg_VARIANT} ${run})
    add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${prefix} ${ONWARD_MPI_PEERS}
                                  ${CMAKE_MATCH_2} ${program} ${arg_OPTIONS})
    set_tests_properties(${name} PROPERTIES LABELS outside TIMEOUT 300 SKIP_RETURN_CODE 77
                         ENVIRONMENT ONWARD_TRANSPORTS=${CMAKE_MATCH_1})
  endforeach()
endfunction()

add_outside_test(IMB-MPI1 ABI mpich RUNS shm.2 shm.4 shm.16 tcp.4)
add_outside_test(IMB-P2P ABI mpich RUNS shm.2 shm.4 shm.16)
add_outside_test(IMB-NBC ABI mpich RUNS shm.4 tcp.4)
add_outside_test(IMB-RMA ABI mpich RUNS shm.4 tcp.4)
add_outside_test(IMB-MT ABI mpich RUNS shm.2 tcp.2)

# NetPIPE is a program for two ranks. With more, it hangs on Intel MPI too.
add_outside_test(NetPIPE ABI mpich RUNS shm.2 tcp.2)
add_outside_test(NetPIPE ABI mpich VARIANT preposted OPTIONS -a RUNS shm.2)
add_outside_test(NetPIPE ABI mpich VARIANT synchronous OPTIONS -S RUNS shm.2)

add_outside_test(HPCC ABI openmpi RUNS shm.4)

foreach(tester xdlu xshrd xdqr xzinv xcnep)
  add_outside_test(${tester} ABI mpich RUNS shm.4)
endforeach()

add_outside_test(MUMPS ABI openmpi RUNS shm.2 tcp.3)
add_outside_test(ESPRESSO ABI openmpi RUNS shm.2)
add_outside_test(LAMMPS ABI openmpi RUNS shm.4)
add_outside_test(Boost.MPI ABI openmpi RUNS shm.3)
add_outside_test(C++-MPICH5 ABI mpich RUNS shm.2)

foreach(abi mpich openmpi)
  add_outside_test(C++ ABI ${abi} VARIANT ${abi} OPTIONS ${abi} RUNS shm.2)
  add_outside_test(C++-hello ABI ${abi} VARIANT ${abi} OPTIONS ${abi} RUNS shm.1)
  foreach(case messages static_pool petsc)
    add_outside_test(python ABI ${abi} VARIANT ${case}.${abi} OPTIONS ${abi} ${case} RUNS shm.3)
  endforeach()
  add_outside_test(python ABI ${abi} VARIANT spawned_pool.${abi} OPTIONS ${abi} spawned_pool
                   RUNS shm.1)
endforeach()
foreach(case hdf5 netcdf)
  add_outside_test(python ABI mpich VARIANT ${case} OPTIONS mpich ${case} RUNS shm.2)
endforeach()
