# The programs that it builds have no sanitizer's runtime.
if(NOT ONWARD_SANITIZE)
  add_test(NAME install
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  set_tests_properties(install PROPERTIES TIMEOUT 300 SKIP_RETURN_CODE 77)
endif()
