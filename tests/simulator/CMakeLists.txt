# Many real engines in one process. Other tests may run it over a fabric of their own.
add_library(onward_simulator STATIC cluster.cpp execution.cpp fake_fabric.cpp matching_model.cpp
                                    program.cpp)
target_include_directories(onward_simulator PUBLIC ..)
target_link_libraries(onward_simulator PUBLIC onward_parts)
# With sanitizers, without optimisation or under emulation it is ten times slower, so of long
# series it tries a tenth.
set(thinning 1)
if(ONWARD_SANITIZE OR CMAKE_BUILD_TYPE STREQUAL "Debug" OR CMAKE_CROSSCOMPILING)
  set(thinning 10)
endif()
target_compile_definitions(onward_simulator PUBLIC SIMULATOR_THINNING=${thinning})

add_executable(simulator_tests board_test.cpp collectives_test.cpp deadlock_test.cpp
                               failure_test.cpp protocol_test.cpp report_test.cpp)
target_sources(simulator_tests PRIVATE blocking_call.cpp failure_trial.cpp planned_call.cpp)
target_link_libraries(simulator_tests PRIVATE onward_simulator GTest::gtest_main)
# The tests' own code is not worth the time that full optimisation takes.
target_compile_options(simulator_tests PRIVATE $<$<NOT:$<CONFIG:Debug>>:-O1>)

foreach(suite protocol collectives board placement failure deadlock report)
  add_test(NAME simulator.${suite} COMMAND simulator_tests --gtest_filter=${suite}.*)
  set_tests_properties(simulator.${suite} PROPERTIES TIMEOUT 600)
endforeach()
add_test(NAME simulator.large_job COMMAND simulator_tests --gtest_filter=large_job.*)
set_tests_properties(simulator.large_job PROPERTIES TIMEOUT 600 LABELS slow)
