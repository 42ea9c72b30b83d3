# A project that gets Onward from a git URL.
cmake_minimum_required(VERSION 3.22)
project(fetching LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(onward GIT_REPOSITORY ${ONWARD_URL} GIT_TAG ${ONWARD_COMMIT})
FetchContent_MakeAvailable(onward)

add_executable(sample_sort ${onward_SOURCE_DIR}/examples/sample_sort.cpp)
target_link_libraries(sample_sort PRIVATE onward::onward)

enable_testing()
add_test(NAME sample_sort COMMAND onward::mpiexec -n 4 $<TARGET_FILE:sample_sort>)
