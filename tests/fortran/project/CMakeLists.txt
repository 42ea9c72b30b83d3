cmake_minimum_required(VERSION 3.20)
project(finds_mpi C CXX Fortran)
find_package(MPI REQUIRED)
if(NOT MPI_Fortran_HAVE_F77_HEADER OR NOT MPI_Fortran_HAVE_F90_MODULE
   OR NOT MPI_Fortran_HAVE_F08_MODULE)
  message(FATAL_ERROR "a Fortran interface is missing")
endif()

add_executable(in_c version.c)
target_link_libraries(in_c MPI::MPI_C)
add_executable(in_cxx version.cpp)
target_link_libraries(in_cxx MPI::MPI_CXX)
add_executable(in_fortran version.f90)
target_link_libraries(in_fortran MPI::MPI_Fortran)
