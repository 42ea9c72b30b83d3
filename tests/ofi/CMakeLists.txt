find_library(ONWARD_FABRIC_LIBRARY fabric)
if(NOT ONWARD_FABRIC_INCLUDE_DIR OR NOT ONWARD_FABRIC_LIBRARY)
  return()
endif()

add_library(strict_fabric SHARED strict_library.cpp strict_regions.cpp strict_traffic.cpp)
target_include_directories(strict_fabric SYSTEM PRIVATE ${ONWARD_FABRIC_INCLUDE_DIR})
target_compile_definitions(strict_fabric PRIVATE REAL_LIBFABRIC="${ONWARD_FABRIC_LIBRARY}")
set_target_properties(strict_fabric PROPERTIES OUTPUT_NAME fabric SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/strict-fabric)

add_executable(ofi_test parts_test.cpp)
target_link_libraries(ofi_test PRIVATE onward_parts GTest::gmock GTest::gtest_main)

function(add_ofi_test name labels)
  add_test(NAME ofi.${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${PROJECT_BINARY_DIR} ${ONWARD_MPI_PEERS} ${ARGN})
  set_tests_properties(ofi.${name} PROPERTIES LABELS "${labels}" SKIP_RETURN_CODE 77 TIMEOUT 400)
endfunction()

add_ofi_test(choice slow rxm choice)
add_ofi_test(cxi.windows slow cxi windows)
foreach(provider rxm tcp efa efa-direct cxi opx)
  add_ofi_test(${provider} slow ${provider} suite)
endforeach()
foreach(provider rxm tcp)
  add_ofi_test(${provider}.parts "" ${provider} parts)
  add_ofi_test(${provider}.hosts slow ${provider} hosts)
  if(NOT ONWARD_SANITIZE)
    add_ofi_test(${provider}.imb outside ${provider} imb)
  endif()
endforeach()
