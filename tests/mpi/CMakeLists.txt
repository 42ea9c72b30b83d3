include(harness.cmake)
include(core.cmake)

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
