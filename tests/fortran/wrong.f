! Makes the mistake that its argument names. It also shows that mpif.h is valid in fixed form.
      program wrong
      implicit none
      include 'mpif.h'
      character(len=16) mistake
      integer e, rank, n
      call get_command_argument(1, mistake)
      call mpi_init(e)
      call mpi_comm_rank(MPI_COMM_WORLD, rank, e)
      if (mistake .eq. 'error') then
        call mpi_type_hvector(-1, 1, 4, MPI_REAL, n, e)
      else
        call mpi_recv(n, 1, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD,
     &                MPI_STATUS_IGNORE, e)
      end if
      call mpi_finalize(e)
      end
