add_executable(bench_lossy lossy.c)
target_link_libraries(bench_lossy PRIVATE onward_bench_driver onward_bench_mpi_cases)

foreach(test mpi_cases native_cases wrong_data broken_peers hung_peer interruption
             turns_in_isolation across_hosts real_peers format_1 compare report bad_files
             bad_arguments)
  add_test(NAME bench.${test} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR}
                                      ${ONWARD_MPI_PEERS} ${test})
  set_tests_properties(bench.${test} PROPERTIES TIMEOUT 180 SKIP_RETURN_CODE 77)
endforeach()
set_tests_properties(bench.across_hosts bench.real_peers PROPERTIES LABELS outside)

# The microbenchmarks link the library's parts and Google Benchmark, so they come with the tests.
add_subdirectory(${PROJECT_SOURCE_DIR}/bench/micro micro)
set(micro onward_micro --benchmark_min_time=0.001)
add_test(NAME bench.micro COMMAND ${micro} "--benchmark_filter=-/100000$|^registration")
add_test(NAME bench.micro.registration COMMAND ${micro} --benchmark_filter=^registration)
set_tests_properties(bench.micro bench.micro.registration PROPERTIES TIMEOUT 120
                     FAIL_REGULAR_EXPRESSION "ERROR OCCURRED"
                     SKIP_REGULAR_EXPRESSION "userfaultfd is not available")
