# The fake device takes the place of libibverbs.so.1, for whatever links it or has its directory in
# LD_LIBRARY_PATH.
set(fake_directory ${PROJECT_BINARY_DIR}/tests/fake-verbs)
add_library(fake_verbs SHARED fake/device.cpp fake/entry_points.cpp fake/file_medium.cpp
                              fake/profiles.cpp)
target_include_directories(fake_verbs PRIVATE ${PROJECT_SOURCE_DIR}/runtime/src)
target_include_directories(fake_verbs SYSTEM PUBLIC ${ONWARD_RDMA_INCLUDE_DIR})
set_target_properties(fake_verbs PROPERTIES OUTPUT_NAME ibverbs SOVERSION 1
                                            LIBRARY_OUTPUT_DIRECTORY ${fake_directory})

add_library(fake_manager SHARED fake/manager.cpp)
target_link_libraries(fake_manager PUBLIC fake_verbs)
set_target_properties(fake_manager PROPERTIES OUTPUT_NAME rdmacm SOVERSION 1
                                              LIBRARY_OUTPUT_DIRECTORY ${fake_directory}/manager)

add_library(verbs_rig STATIC rdma_fabric.cpp rig.cpp)
target_link_libraries(verbs_rig PUBLIC fake_verbs onward_simulator GTest::gtest)
# Nothing calls it by name: it is there for dlopen to find.
target_link_options(verbs_rig PUBLIC LINKER:--no-as-needed)

add_executable(verbs_tests access_test.cpp cache_test.cpp fabric_test.cpp faults_test.cpp
                           paths_test.cpp rails_test.cpp random_test.cpp reads_test.cpp
                           scale_test.cpp)
target_link_libraries(verbs_tests PRIVATE verbs_rig fake_manager GTest::gtest_main)
target_compile_options(verbs_tests PRIVATE -O0)  # Not worth the time that optimising takes.

add_test(NAME verbs.simulated COMMAND verbs_tests --gtest_filter=-*_128_mib)
add_test(NAME verbs.simulated.large COMMAND verbs_tests --gtest_filter=*_128_mib)
# As on Debian 12 for Arm, and in many containers.
add_test(NAME verbs.simulated.no_cache
         COMMAND refusing userfaultfd $<TARGET_FILE:verbs_tests>
                 --gtest_filter=pinned_memory_runs_out.*:a_dead_path.gives_way*:-*_128_mib)
set_tests_properties(verbs.simulated verbs.simulated.large verbs.simulated.no_cache
                     PROPERTIES TIMEOUT 600)
set_tests_properties(verbs.simulated.large PROPERTIES LABELS slow)

# Single-stepping through a sanitizer would count its instructions, not ours.
if(NOT ONWARD_SANITIZE)
  add_executable(verbs_counts counts.cpp)
  target_link_libraries(verbs_counts PRIVATE verbs_rig GTest::gtest_main)
  add_test(NAME verbs.counts COMMAND verbs_counts)
  set_tests_properties(verbs.counts PROPERTIES TIMEOUT 300)
endif()

# The suite that every transport must pass, as real jobs.
function(add_fake_device_suite name settings labels exceptions)
  add_test(NAME verbs.suite.${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-fake-device ${fake_directory}
                   ${PROJECT_SOURCE_DIR}/tests/transports/run-suite
                   ${PROJECT_BINARY_DIR}/bin/mpiexec $<TARGET_FILE:transport_suite>
                   . "^(large_|net_|shm_|strangers|one_host${exceptions})")
  set_tests_properties(verbs.suite.${name} PROPERTIES
                       ENVIRONMENT "SUITE_TIMEOUT=300;SUITE_TOGETHER=1;${settings}" LABELS "${labels}" TIMEOUT 900)
endfunction()

set(heavy "|flood|reverse_|sends_before|all_to_all_16")
add_fake_device_suite(roomy "FAKE_VERBS_PROFILE=mlx5" "" "")
add_fake_device_suite(inline_0 "FAKE_VERBS_INLINE=0;FAKE_VERBS_DEPTH=2" slow "|reverse_")
add_fake_device_suite(inline_1 "FAKE_VERBS_PROFILE=mlx4;ONWARD_VERBS_MAX_INLINE=1;FAKE_VERBS_DEPTH=4" slow ${heavy})
add_fake_device_suite(inline_7 "FAKE_VERBS_PROFILE=mlx5_roce;ONWARD_VERBS_MAX_INLINE=7" slow ${heavy})

# Ports that are up, and reach no other.
add_test(NAME verbs.apart
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-fake-device ${fake_directory}
                 ${PROJECT_SOURCE_DIR}/tests/transports/run-suite
                 ${PROJECT_BINARY_DIR}/bin/mpiexec $<TARGET_FILE:transport_suite> "^all_to_all$")
set_tests_properties(verbs.apart PROPERTIES TIMEOUT 400
                     ENVIRONMENT "SUITE_TIMEOUT=300;FAKE_VERBS_APART=1;ONWARD_TRANSPORTS=verbs,tcp"
                     PASS_REGULAR_EXPRESSION "using TCP instead of verbs.*1 of 1 cases passed")
