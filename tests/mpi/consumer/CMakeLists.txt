# A project that knows nothing of Onward, for check-wrappers.
cmake_minimum_required(VERSION 3.22)
project(consumer C CXX)

find_package(MPI 3.1 REQUIRED)
add_executable(from_c ../profiling.c)
target_link_libraries(from_c PRIVATE MPI::MPI_C)
add_executable(from_cxx ../mixing.cpp)
target_compile_features(from_cxx PRIVATE cxx_std_20)
target_link_libraries(from_cxx PRIVATE MPI::MPI_CXX)
