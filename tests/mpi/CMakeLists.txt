include(harness.cmake)

onward_add_mpi_test(point_to_point RANKS 1 2 3 PORTABLE)
onward_add_mpi_test(requests RANKS 1 3 PORTABLE)
onward_add_mpi_test(communicators RANKS 5 PORTABLE)
onward_add_mpi_test(create_group_tags RANKS 2)
onward_add_mpi_test(environment RANKS 2 PORTABLE)
onward_add_mpi_test(threads RANKS 1 2 PORTABLE LABELS threads)
onward_add_mpi_test(bad_input RANKS 2)
onward_add_mpi_test(message_freeze RANKS 2 ENVIRONMENT ONWARD_BACKGROUND_PROGRESS=0)
onward_add_mpi_test(background RANKS 2)
onward_add_mpi_test(progress_thread RANKS 2)
onward_add_mpi_test(many_handles RANKS 2 LABELS slow)
onward_add_mpi_test(profiling RANKS 2)
onward_add_mpi_test(mixing RANKS 3 SOURCES mixing.cpp)

onward_add_mpi_test(collectives RANKS 1 2 3 11 5 PORTABLE)
onward_add_mpi_test(collective_reductions RANKS 1 2 5 7 12 3 PORTABLE)
onward_add_mpi_test(collective_errors RANKS 3)
onward_add_mpi_test(collective_freeze RANKS 2 5 ENVIRONMENT ONWARD_BACKGROUND_PROGRESS=0)
onward_add_mpi_test(topologies RANKS 7 4 PORTABLE)
onward_add_mpi_test(datatypes RANKS 2 PORTABLE)
onward_add_mpi_test(random_datatypes RANKS 2 PORTABLE)
onward_add_mpi_test(operations RANKS 1 5 3 PORTABLE)

onward_add_mpi_test(windows RANKS 1 2 5 3 PORTABLE)
onward_add_mpi_test(window_passive RANKS 3)
onward_add_mpi_test(window_freeze RANKS 3 ENVIRONMENT ONWARD_BACKGROUND_PROGRESS=0)
# A sanitizer keeps freed memory for a while, which would count as growth.
if(NOT ONWARD_SANITIZE)
  onward_add_mpi_test(put_flood RANKS 2)
endif()
onward_add_mpi_test(files RANKS 1 5 2 PORTABLE)

onward_add_mpi_test(large_counts RANKS 3 PORTABLE)
onward_add_mpi_test(persistent_collectives RANKS 1 2 5)
onward_add_mpi_test(buffers RANKS 3)
onward_add_mpi_test(representations RANKS 1)
onward_add_mpi_test(corners RANKS 2)
onward_add_mpi_test(partitioned RANKS 1 3 LABELS threads)
onward_add_mpi_test(tools RANKS 2)
onward_add_mpi_test(recovery RANKS 4 LAUNCH --with-ft ulfm)
onward_add_mpi_test(recovery_objects RANKS 3 LAUNCH --with-ft ulfm)

onward_add_mpi_test(intercommunicators RANKS 2 8 4)
onward_add_mpi_test(sessions RANKS 1 3)
onward_add_mpi_test(spawn RANKS 1 2)

list(GET ONWARD_MPI_ABIS 0 first_abi)
set(spawner $<TARGET_FILE:mpi_spawn_${first_abi}>)
set(mpiexec ${PROJECT_BINARY_DIR}/bin/mpiexec)
add_test(NAME mpi.spawn.without_launcher COMMAND ${spawner})
add_test(NAME mpi.spawn.death COMMAND ${mpiexec} --with-ft ulfm -n 3 ${spawner} death)
add_test(NAME mpi.spawn.across_hosts COMMAND ${PROJECT_SOURCE_DIR}/tests/launcher/cluster 3
                                             ${mpiexec} -H node1,node2 ${spawner} node3,node2)
add_test(NAME mpi.recovery.after_abort
         COMMAND ${mpiexec} --with-ft ulfm -n 3 $<TARGET_FILE:mpi_recovery_${first_abi}> abort)
set_tests_properties(mpi.spawn.without_launcher mpi.spawn.death mpi.spawn.across_hosts
                     mpi.recovery.after_abort
                     PROPERTIES TIMEOUT 120 SKIP_RETURN_CODE 77)
set_tests_properties(mpi.spawn.across_hosts PROPERTIES LABELS outside)

add_executable(mpi_late_mixing late_mixing.cpp)
target_link_libraries(mpi_late_mixing PRIVATE onward_mpi_mpich onward)
set(late_job ${mpiexec} -n 2 $<TARGET_FILE:mpi_late_mixing>)
add_test(NAME mpi.late_mixing.note COMMAND ${late_job})
add_test(NAME mpi.late_mixing.one_order COMMAND ${late_job} meet)
set_tests_properties(mpi.late_mixing.note PROPERTIES PASS_REGULAR_EXPRESSION ONWARD_ONE_ORDER)
set_tests_properties(mpi.late_mixing.one_order PROPERTIES ENVIRONMENT ONWARD_ONE_ORDER=1
                                                          FAIL_REGULAR_EXPRESSION ONWARD_ONE_ORDER)
set_tests_properties(mpi.late_mixing.note mpi.late_mixing.one_order PROPERTIES TIMEOUT 60)

add_executable(mpi_fatal fatal.c)
target_link_libraries(mpi_fatal PRIVATE onward_mpi_${first_abi})

# The job ends with the error's class as its exit status.
function(onward_add_fatal_mpi_test mistake status text)
  add_test(NAME mpi.fatal.${mistake}
           COMMAND ${ONWARD_MPI_TEST_DIR}/expect-failure ${status} ${text}
                   ${mpiexec} -n 2 $<TARGET_FILE:mpi_fatal> ${mistake})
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
