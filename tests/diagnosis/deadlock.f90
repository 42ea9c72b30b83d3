! Both ranks receive first.
module halo
  use mpi_f08
  implicit none
contains
  subroutine exchange(rank)
    integer, intent(in) :: rank
    real :: cells(4)
    call MPI_Recv(cells, 4, MPI_REAL, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE) ! [receive]
  end subroutine
end module

program solver
  use halo
  integer :: rank
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)
  call exchange(rank) ! [exchange]
  call MPI_Finalize()
end program
