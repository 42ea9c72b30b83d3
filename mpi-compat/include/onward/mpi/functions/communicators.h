/* Communicators and groups. */

ONWARD_MPI_DECLARE(Comm_rank, (MPI_Comm comm, int* rank));
