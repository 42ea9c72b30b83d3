program version
  use mpi_f08
  implicit none
  character(len=MPI_MAX_LIBRARY_VERSION_STRING) :: text
  integer :: length
  call MPI_Get_library_version(text, length)
  print '(a)', text(:length)
end program
