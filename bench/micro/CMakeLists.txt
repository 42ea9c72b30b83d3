# Google Benchmark's measurements of single parts, in one process. They are not installed.
find_package(benchmark REQUIRED)

add_executable(onward_micro main.cpp coroutines.cpp data.cpp matching.cpp registration.cpp
                            ring.cpp)
set_target_properties(onward_micro PROPERTIES OUTPUT_NAME onward-micro
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)
target_link_libraries(onward_micro PRIVATE onward_parts benchmark::benchmark)

# A program of its own, as it replaces operator new. Sanitizers turn the free lists off.
add_executable(onward-footprint footprint.cpp)
target_link_libraries(onward-footprint PRIVATE onward)
if(NOT ONWARD_SANITIZE)
  add_test(NAME native.footprint
           COMMAND ${PROJECT_BINARY_DIR}/bin/mpiexec -n 2 $<TARGET_FILE:onward-footprint>)
endif()
