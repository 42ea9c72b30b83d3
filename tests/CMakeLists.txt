find_package(GTest REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

add_subdirectory(runtime)
add_subdirectory(transports)
add_subdirectory(launcher)
add_subdirectory(mpi)
add_subdirectory(bench)
