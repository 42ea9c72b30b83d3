/* What the three mpi.h have in common. Only functions that Onward implements are declared. */

#define ONWARD_MPI_LIBRARY 1

typedef void MPI_User_function(void* in, void* inout, int* count, MPI_Datatype* type);

typedef void MPI_Comm_errhandler_function(MPI_Comm* comm, int* code, ...);
typedef void MPI_File_errhandler_function(MPI_File* file, int* code, ...);
typedef void MPI_Win_errhandler_function(MPI_Win* win, int* code, ...);

typedef int MPI_Comm_copy_attr_function(MPI_Comm comm, int key, void* extra_state, void* value,
                                        void* copy, int* flag);
typedef int MPI_Type_copy_attr_function(MPI_Datatype type, int key, void* extra_state, void* value,
                                        void* copy, int* flag);
typedef int MPI_Win_copy_attr_function(MPI_Win win, int key, void* extra_state, void* value,
                                       void* copy, int* flag);
typedef int MPI_Comm_delete_attr_function(MPI_Comm comm, int key, void* value, void* extra_state);
typedef int MPI_Type_delete_attr_function(MPI_Datatype type, int key, void* value,
                                          void* extra_state);
typedef int MPI_Win_delete_attr_function(MPI_Win win, int key, void* value, void* extra_state);

/* The names of MPI 1. */
typedef MPI_Comm_copy_attr_function MPI_Copy_function;
typedef MPI_Comm_delete_attr_function MPI_Delete_function;
typedef MPI_Comm_errhandler_function MPI_Handler_function;

/* Each function has a second name, which begins with PMPI_, for profilers. */
#define ONWARD_MPI_DECLARE_RETURNING(type, name, parameters) \
  type MPI_##name parameters;                                \
  type PMPI_##name parameters
#define ONWARD_MPI_DECLARE(name, parameters) ONWARD_MPI_DECLARE_RETURNING(int, name, parameters)

#include "functions/collectives.h"
#include "functions/communicators.h"
#include "functions/datatypes.h"
#include "functions/environment.h"
#include "functions/files.h"
#include "functions/point_to_point.h"
#include "functions/topologies.h"
#include "functions/windows.h"

#undef ONWARD_MPI_DECLARE
#undef ONWARD_MPI_DECLARE_RETURNING
