include(harness.cmake)

onward_add_mpi_test(collectives RANKS 1 2 3 11 5)
onward_add_mpi_test(collective_reductions RANKS 1 2 5 7 12 3 PORTABLE)
onward_add_mpi_test(collective_errors RANKS 3)
onward_add_mpi_test(collective_freeze RANKS 2 5 ENVIRONMENT ONWARD_BACKGROUND_PROGRESS=0)
onward_add_mpi_test(topologies RANKS 7 4 PORTABLE)
