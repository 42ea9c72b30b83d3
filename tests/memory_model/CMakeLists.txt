# The product's lock-free code is compiled in here against the headers in replaced/. So this must
# link no library of the product's, which holds the same functions with the real atomics.
add_executable(memory_model_tests
  explorer.cpp allocator_test.cpp board_test.cpp desk_test.cpp lock_test.cpp mailbox_test.cpp
  ring_test.cpp sleep_test.cpp
  ${PROJECT_SOURCE_DIR}/runtime/src/collectives/board_tree.cpp
  ${PROJECT_SOURCE_DIR}/runtime/src/engine/core_share.cpp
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

# The transport is compiled in here against counted/, so the archive's own copy is never linked.
get_target_property(shm_sources onward_shm SOURCES)
list(TRANSFORM shm_sources PREPEND ${PROJECT_SOURCE_DIR}/transports/shm/)
add_executable(large_host_tests large_board_test.cpp large_host_test.cpp ${shm_sources})
target_include_directories(large_host_tests BEFORE PRIVATE counted)
target_link_libraries(large_host_tests PRIVATE onward_parts GTest::gtest_main)
add_test(NAME large_host COMMAND large_host_tests)
set_tests_properties(large_host PROPERTIES TIMEOUT 300)
