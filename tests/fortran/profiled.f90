! A profiler in Fortran, written as the standard shows it, sees a nonblocking call and its section.
subroutine MPI_Irecv_f08ts(buf, count, datatype, source, tag, comm, request, ierror)
  use mpi_f08, only: MPI_Comm, MPI_Datatype, MPI_Request, PMPI_Irecv
  type(*), asynchronous :: buf(..)
  integer, intent(in) :: count, source, tag
  type(MPI_Datatype), intent(in) :: datatype
  type(MPI_Comm), intent(in) :: comm
  type(MPI_Request) :: request
  integer, optional, intent(out) :: ierror
  print '(a, i0)', 'the profiler saw elements: ', size(buf)
  call PMPI_Irecv(buf, count, datatype, source, tag, comm, request, ierror)
end subroutine

program profiled
  use mpi_f08
  integer, asynchronous :: got(6) = 0
  type(MPI_Request) :: request
  call MPI_Init()
  call MPI_Irecv(got(::2), 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF, request)
  call MPI_Send([1, 2, 3], 3, MPI_INTEGER, 0, 0, MPI_COMM_SELF)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  if (any(got /= [1, 0, 2, 0, 3, 0])) error stop
  call MPI_Finalize()
end program
