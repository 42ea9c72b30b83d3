add_executable(launcher_tests host_file_test.cpp options_test.cpp)
target_link_libraries(launcher_tests PRIVATE onward_mpiexec_parts GTest::gtest_main)
add_test(NAME launcher.parsers COMMAND launcher_tests)
set_tests_properties(launcher.parsers PROPERTIES TIMEOUT 60)

add_executable(bootstrap_probe bootstrap_probe.cpp)
target_link_libraries(bootstrap_probe PRIVATE onward_bootstrap)

list(GET ONWARD_MPI_ABIS 0 first_abi)
add_executable(launcher_ring ring.c)
target_link_libraries(launcher_ring PRIVATE onward_mpi_${first_abi})
add_executable(launcher_appnum appnum.c)
target_link_libraries(launcher_appnum PRIVATE onward_mpi_${first_abi})

# Makes a test of each function called case_NAME in the script GROUP-cases.
function(onward_add_launcher_cases group labels)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/${group}-cases)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${script})
  file(READ ${script} text)
  string(REGEX MATCHALL "\ncase_[a-z0-9_]+" cases "${text}")
  list(TRANSFORM cases REPLACE "\ncase_" "")
  foreach(name IN LISTS cases)
    add_test(NAME launcher.${group}.${name} COMMAND ${script} ${PROJECT_BINARY_DIR} ${name})
    set_tests_properties(launcher.${group}.${name} PROPERTIES
                         TIMEOUT 150 SKIP_RETURN_CODE 77 LABELS "${labels}")
  endforeach()
endfunction()

onward_add_launcher_cases(local "")
onward_add_launcher_cases(engine outside)
onward_add_launcher_cases(redirect outside)
