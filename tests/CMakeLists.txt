find_package(GTest REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/bin)

# What the ThreadSanitizer run builds: make it depend on all that a test labelled `threads` needs.
add_custom_target(threads_tests)

add_subdirectory(runtime)
add_subdirectory(transports)
add_subdirectory(launcher)
add_subdirectory(mpi)
add_subdirectory(bench)
