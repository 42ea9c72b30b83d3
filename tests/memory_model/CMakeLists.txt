add_executable(memory_model_tests explorer.cpp protocols_test.cpp)
target_link_libraries(memory_model_tests PRIVATE GTest::gtest_main)
add_test(NAME memory_model COMMAND memory_model_tests)
# It tests no code of the product's, so a sanitizer has nothing to find.
set_tests_properties(memory_model PROPERTIES TIMEOUT 120 LABELS slow)
