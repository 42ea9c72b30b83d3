program types
  use mpi_f08
  implicit none
  character(5) :: argument
  integer :: rank, numbers(8), sums(8)
  type(MPI_Datatype) :: expected
  type(MPI_Request) :: request

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call get_command_argument(1, argument)
  expected = merge(MPI_REAL, MPI_INTEGER, argument == 'wrong')
  numbers = 0
  if (rank == 0) call MPI_Send(numbers, 8, MPI_INTEGER, 1, 0, MPI_COMM_WORLD) ! <a>
  if (rank == 1) call MPI_Recv(numbers, 8, expected, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) ! <a>

  ! Sections with gaps go through copies, which are freed as the request completes.
  call MPI_Iallreduce(numbers(1:8:2), sums(1:8:2), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, request)
  call MPI_Wait(request, MPI_STATUS_IGNORE)
  call MPI_Finalize()
  print '(a)', 'finished'
end program
