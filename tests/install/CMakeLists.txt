# The programs that it builds have no sanitizer's runtime.
if(NOT ONWARD_SANITIZE)
  add_test(NAME install
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  add_test(NAME install.from_git COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/from-git ${PROJECT_SOURCE_DIR})
  add_test(NAME install.debian_package
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/debian-package ${PROJECT_BINARY_DIR})
  set_tests_properties(install install.from_git install.debian_package
                       PROPERTIES LABELS slow TIMEOUT 600 SKIP_RETURN_CODE 77)
  # Both write the build's list of installed files.
  set_tests_properties(install install.debian_package PROPERTIES RESOURCE_LOCK installing)
endif()
