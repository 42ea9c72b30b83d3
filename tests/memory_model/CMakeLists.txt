# The product's lock-free code is compiled in here against the headers in replaced/. So this must
# link no library of the product's, which holds the same functions with the real atomics.
add_executable(memory_model_tests
  explorer.cpp allocator_test.cpp board_test.cpp lock_test.cpp ring_test.cpp sleep_test.cpp
  ${PROJECT_SOURCE_DIR}/runtime/src/engine/ownership.cpp
  ${PROJECT_SOURCE_DIR}/runtime/src/process/process_group.cpp
  ${PROJECT_SOURCE_DIR}/transports/shm/block_allocator.cpp)
target_include_directories(memory_model_tests BEFORE PRIVATE replaced .
                           ${PROJECT_SOURCE_DIR}/transports)
target_link_libraries(memory_model_tests PRIVATE onward_internal GTest::gtest_main)
# The product's assertions hold in every run too. Sanitizers cannot follow abandoned stacks.
target_compile_options(memory_model_tests PRIVATE -O1 -UNDEBUG -fno-sanitize=all)
add_test(NAME memory_model COMMAND memory_model_tests)
set_tests_properties(memory_model PROPERTIES TIMEOUT 300 LABELS slow)
