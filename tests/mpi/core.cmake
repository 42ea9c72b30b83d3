# Tests of the MPI layer's core, its ABIs and its wrappers.

onward_add_mpi_test(point_to_point RANKS 1 2 3 PORTABLE)
onward_add_mpi_test(requests RANKS 1 3 PORTABLE)
onward_add_mpi_test(communicators RANKS 5 PORTABLE)
onward_add_mpi_test(environment RANKS 2 PORTABLE)
onward_add_mpi_test(threads RANKS 1 2 PORTABLE LABELS threads)
onward_add_mpi_test(bad_input RANKS 2)
onward_add_mpi_test(message_freeze RANKS 2 ENVIRONMENT ONWARD_BACKGROUND_PROGRESS=0)
onward_add_mpi_test(background RANKS 2)
onward_add_mpi_test(many_handles RANKS 2 LABELS slow)
onward_add_mpi_test(profiling RANKS 2)
onward_add_mpi_test(mixing RANKS 3 SOURCES mixing.cpp)
if(mpich IN_LIST ONWARD_MPI_ABIS)
  add_executable(mpi_late_mixing late_mixing.cpp)
  target_link_libraries(mpi_late_mixing PRIVATE onward_mpi_mpich onward)
  set(late_job ${PROJECT_BINARY_DIR}/bin/mpiexec -n 2 $<TARGET_FILE:mpi_late_mixing>)
  add_test(NAME mpi.late_mixing.note COMMAND ${late_job})
  add_test(NAME mpi.late_mixing.one_order COMMAND ${late_job} meet)
  set_tests_properties(mpi.late_mixing.note PROPERTIES PASS_REGULAR_EXPRESSION ONWARD_ONE_ORDER)
  set_tests_properties(mpi.late_mixing.one_order PROPERTIES ENVIRONMENT ONWARD_ONE_ORDER=1
                                                            FAIL_REGULAR_EXPRESSION ONWARD_ONE_ORDER)
endif()

list(GET ONWARD_MPI_ABIS 0 first_abi)
add_executable(mpi_fatal fatal.c)
target_link_libraries(mpi_fatal PRIVATE onward_mpi_${first_abi})

# The job ends with the error's class as its exit status.
function(onward_add_fatal_mpi_test mistake status text)
  add_test(NAME mpi.fatal.${mistake}
           COMMAND ${ONWARD_MPI_TEST_DIR}/expect-failure ${status} ${text}
                   ${PROJECT_BINARY_DIR}/bin/mpiexec -n 2 $<TARGET_FILE:mpi_fatal> ${mistake})
  set_tests_properties(mpi.fatal.${mistake} PROPERTIES TIMEOUT 60)
endfunction()

if(first_abi STREQUAL "mpich")
  set(err_truncate 14)
  set(err_other 15)
else()
  set(err_truncate 15)
  set(err_other 16)
endif()
onward_add_fatal_mpi_test(rank 6 "rank 1 on .*: MPI_Send: the destination is rank 7")
onward_add_fatal_mpi_test(truncate ${err_truncate} "rank 1 on .*: MPI_Waitall: .* 8 bytes")
onward_add_fatal_mpi_test(early ${err_other} "MPI_Comm_rank: called before MPI_Init")
onward_add_fatal_mpi_test(late ${err_other} "MPI_Barrier on rank 1: called after MPI_Finalize")
onward_add_fatal_mpi_test(abort 42 "no newline")

set(reference_mpich mpich libmpi.so)
set(reference_abi mpich libmpi_abi.so -DMPI_ABI)
set(reference_openmpi openmpi libmpi.so -DOMPI_OMIT_MPI1_COMPAT_DECLS=0)
foreach(abi IN LISTS ONWARD_MPI_ABIS)
  set(library $<TARGET_FILE:onward_mpi_${abi}>)
  target_link_libraries(mpi_mixing_${abi} PRIVATE onward)
  add_test(NAME mpi.exports.${abi}
           COMMAND ${ONWARD_MPI_TEST_DIR}/check-exports ${CMAKE_C_COMPILER} ${abi} ${library}
                   ${PROJECT_BINARY_DIR})
  set_tests_properties(mpi.exports.${abi} PROPERTIES TIMEOUT 60)

  list(POP_FRONT reference_${abi} peer peer_library)
  if(EXISTS ${ONWARD_MPI_PEERS}/${peer}/include/mpi.h AND NOT ONWARD_SANITIZE)
    add_test(NAME mpi.abi.${abi}
             COMMAND ${ONWARD_MPI_TEST_DIR}/check-abi ${CMAKE_C_COMPILER} ${abi}
                     ${PROJECT_BINARY_DIR}/include/onward/mpi/${abi} ${library}
                     ${ONWARD_MPI_PEERS}/${peer}/lib/${peer_library}
                     -I${ONWARD_MPI_PEERS}/${peer}/include ${reference_${abi}})
    set_tests_properties(mpi.abi.${abi} PROPERTIES TIMEOUT 120 LABELS outside)
  endif()
endforeach()

add_test(NAME mpi.wrappers
         COMMAND ${ONWARD_MPI_TEST_DIR}/check-wrappers ${PROJECT_BINARY_DIR} ${ONWARD_MPI_ABIS})
set_tests_properties(mpi.wrappers PROPERTIES TIMEOUT 300 LABELS slow)
