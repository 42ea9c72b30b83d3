add_subdirectory(mpiexec)
add_subdirectory(onward)
