# A user's project, built against the installed prefix.
cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C CXX)

find_package(MPI REQUIRED COMPONENTS C CXX)
add_executable(sum_c sum.c)
target_link_libraries(sum_c PRIVATE MPI::MPI_C)
add_executable(sum_cxx sum.cpp)
target_link_libraries(sum_cxx PRIVATE MPI::MPI_CXX)
