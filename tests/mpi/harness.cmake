set(ONWARD_MPI_TEST_DIR ${CMAKE_CURRENT_LIST_DIR})

# onward_add_mpi_test(NAME RANKS n... [PORTABLE] [SOURCES file...] [LAUNCH flag...]
#                     [ENVIRONMENT name=value...] [LABELS label...])
#
# Builds NAME.c, a plain MPI program that includes check.h, as the target mpi_NAME_ABI for each ABI.
# With the first ABI it runs at each number of ranks on shared memory, and at the last on TCP; with
# the others, once. Sanitizers get only the first ABI and the last number.
# A PORTABLE test relies on the standard alone, so the same binary also runs on real MPICH, if
# scripts/install-peers has installed that.
function(onward_add_mpi_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "PORTABLE" "" "RANKS;SOURCES;LAUNCH;ENVIRONMENT;LABELS")
  if(NOT arg_SOURCES)
    set(arg_SOURCES ${name}.c)
  endif()
  list(GET ONWARD_MPI_ABIS 0 first_abi)
  list(GET arg_RANKS -1 last_ranks)
  if(ONWARD_SANITIZE)
    set(arg_RANKS ${last_ranks})
  endif()

  foreach(abi IN LISTS ONWARD_MPI_ABIS)
    set(target mpi_${name}_${abi})
    add_executable(${target} ${arg_SOURCES})
    target_include_directories(${target} PRIVATE ${ONWARD_MPI_TEST_DIR})
    target_link_libraries(${target} PRIVATE onward_mpi_${abi} Threads::Threads m)

    set(runs shm.${last_ranks})
    if(abi STREQUAL first_abi)
      list(TRANSFORM arg_RANKS PREPEND shm. OUTPUT_VARIABLE runs)
      list(APPEND runs tcp.${last_ranks})
      set(labels ${arg_LABELS})
      if(threads IN_LIST labels)
        add_dependencies(threads_tests ${target} mpiexec)
      endif()
    else()
      list(REMOVE_ITEM labels threads)
      list(APPEND labels slow)
    endif()
    foreach(run IN LISTS runs)
      string(REGEX MATCH "^([a-z]+)\\.(.*)" matched ${run})
      set(test mpi.${name}.${abi}.${run})
      add_test(NAME ${test} COMMAND ${PROJECT_BINARY_DIR}/bin/mpiexec ${arg_LAUNCH} -n ${CMAKE_MATCH_2}
                                    $<TARGET_FILE:${target}>)
      set_tests_properties(${test} PROPERTIES TIMEOUT 120 LABELS "${labels}"
                           ENVIRONMENT "ONWARD_TRANSPORTS=${CMAKE_MATCH_1};${arg_ENVIRONMENT}")
    endforeach()
  endforeach()

  if(arg_PORTABLE AND mpich IN_LIST ONWARD_MPI_ABIS AND NOT ONWARD_SANITIZE
     AND EXISTS ${ONWARD_MPI_PEERS}/mpich/bin/mpiexec)
    add_test(NAME mpi.${name}.on_mpich
             COMMAND ${ONWARD_MPI_TEST_DIR}/run-on-mpich ${ONWARD_MPI_PEERS}/mpich ${last_ranks}
                     $<TARGET_FILE:mpi_${name}_mpich>)
    set_tests_properties(mpi.${name}.on_mpich PROPERTIES TIMEOUT 120 LABELS outside
                         SKIP_RETURN_CODE 77)
  endif()
endfunction()
