# The ways in which autotools projects look for MPI, given CC=mpicc or PKG_CONFIG_PATH.
AC_INIT([consumer], [1])
AC_PROG_CC
AS_IF([test "$CC" != mpicc],
      [PKG_CHECK_MODULES([MPI], [mpi])
       CPPFLAGS=$MPI_CFLAGS LIBS=$MPI_LIBS])
AC_CHECK_FUNC([MPI_Init], [], [AC_MSG_ERROR([no MPI_Init])])
AC_CHECK_LIB([mpi], [MPI_Finalize], [], [AC_MSG_ERROR([no libmpi])])
AC_CHECK_HEADER([mpi.h], [], [AC_MSG_ERROR([no mpi.h])], [/* alone */])
AC_RUN_IFELSE([AC_LANG_SOURCE([[#include "sum.c"]])])
AC_OUTPUT
