/* The binary interface of MPICH, Intel MPI, MVAPICH and Cray MPICH. */
#define ONWARD_MPI_ABI_MPICH 1
#define MPI_VERSION 5
#define MPI_SUBVERSION 0

typedef long MPI_Aint;
typedef long long MPI_Count;
typedef long long MPI_Offset;
typedef int MPI_Fint;

typedef int MPI_Comm;
typedef int MPI_Datatype;
typedef int MPI_Errhandler;
typedef int MPI_Group;
typedef int MPI_Info;
typedef int MPI_Message;
typedef int MPI_Op;
typedef int MPI_Request;
typedef int MPI_Session;
typedef int MPI_Win;
typedef struct ADIOI_FileD* MPI_File;

typedef struct MPI_Status {
  int count_lo;
  int count_hi_and_cancelled;
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
} MPI_Status;

typedef struct {
  MPI_Fint count_lo;
  MPI_Fint count_hi_and_cancelled;
  MPI_Fint MPI_SOURCE;
  MPI_Fint MPI_TAG;
  MPI_Fint MPI_ERROR;
} MPI_F08_status;

typedef struct MPIR_T_enum_s* MPI_T_enum;
typedef struct MPIR_T_cvar_handle_s* MPI_T_cvar_handle;
typedef struct MPIR_T_pvar_handle_s* MPI_T_pvar_handle;
typedef struct MPIR_T_pvar_session_s* MPI_T_pvar_session;
typedef struct MPIR_T_event_registration_s* MPI_T_event_registration;
typedef struct MPIR_T_event_instance_s* MPI_T_event_instance;
typedef int MPI_T_cb_safety;
typedef int MPI_T_source_order;

int MPIR_Dup_fn(int object, int key, void* extra_state, void* value, void* copy, int* flag);
