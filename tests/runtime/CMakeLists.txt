add_executable(data_test layout_test.cpp reduction_test.cpp)
target_link_libraries(data_test PRIVATE onward_parts GTest::gtest_main)
add_test(NAME runtime.data COMMAND data_test)
set_tests_properties(runtime.data PROPERTIES TIMEOUT 120)
