# The microbenchmarks link the library's parts and Google Benchmark, so they come with the tests.
add_subdirectory(${PROJECT_SOURCE_DIR}/bench/micro micro)
add_test(NAME bench.micro COMMAND onward_micro --benchmark_min_time=0.001 --benchmark_filter=-/100000$)
set_tests_properties(bench.micro PROPERTIES TIMEOUT 120 FAIL_REGULAR_EXPRESSION "ERROR OCCURRED")
