/* Programs for Open MPI look here for the MPIX_ extensions, which Onward's mpi.h declares. */
#ifndef ONWARD_MPI_EXT_H
#define ONWARD_MPI_EXT_H

#include "mpi.h"

#define OMPI_HAVE_MPI_EXT 1
#define OMPI_HAVE_MPI_EXT_FTMPI 1
#define OMPI_HAVE_MPIX_COMM_GET_FAILED 1
#define OMPI_HAVE_MPIX_COMM_ACK_FAILED 1

#endif
