add_subdirectory(mpiexec)
