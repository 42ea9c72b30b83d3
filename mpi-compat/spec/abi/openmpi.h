/* The binary interface of Open MPI. */
#define ONWARD_MPI_ABI_OPENMPI 1
#define MPI_VERSION 4
#define MPI_SUBVERSION 0

typedef ptrdiff_t MPI_Aint;
typedef long long MPI_Count;
typedef long long MPI_Offset;
typedef int MPI_Fint;

typedef struct ompi_communicator_t* MPI_Comm;
typedef struct ompi_datatype_t* MPI_Datatype;
typedef struct ompi_errhandler_t* MPI_Errhandler;
typedef struct ompi_file_t* MPI_File;
typedef struct ompi_group_t* MPI_Group;
typedef struct ompi_info_t* MPI_Info;
typedef struct ompi_message_t* MPI_Message;
typedef struct ompi_op_t* MPI_Op;
typedef struct ompi_request_t* MPI_Request;
typedef struct ompi_instance_t* MPI_Session;
typedef struct ompi_win_t* MPI_Win;

typedef struct ompi_status_public_t {
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
  int _cancelled;
  size_t _ucount;
} MPI_Status;

typedef struct {
  MPI_Fint MPI_SOURCE;
  MPI_Fint MPI_TAG;
  MPI_Fint MPI_ERROR;
  MPI_Fint internal[3];
} MPI_F08_status;

typedef struct mca_base_var_enum_t* MPI_T_enum;
typedef struct ompi_mpit_cvar_handle_t* MPI_T_cvar_handle;
typedef struct mca_base_pvar_handle_t* MPI_T_pvar_handle;
typedef struct mca_base_pvar_session_t* MPI_T_pvar_session;
typedef struct mca_base_event_registration_t* MPI_T_event_registration;
typedef struct mca_base_raised_event_t* MPI_T_event_instance;
typedef int MPI_T_cb_safety;
typedef int MPI_T_source_order;

int OMPI_C_MPI_NULL_COPY_FN(MPI_Comm, int, void*, void*, void*, int*);
int OMPI_C_MPI_DUP_FN(MPI_Comm, int, void*, void*, void*, int*);
int OMPI_C_MPI_NULL_DELETE_FN(MPI_Comm, int, void*, void*);
int OMPI_C_MPI_COMM_NULL_COPY_FN(MPI_Comm, int, void*, void*, void*, int*);
int OMPI_C_MPI_COMM_DUP_FN(MPI_Comm, int, void*, void*, void*, int*);
int OMPI_C_MPI_COMM_NULL_DELETE_FN(MPI_Comm, int, void*, void*);
int OMPI_C_MPI_TYPE_NULL_COPY_FN(MPI_Datatype, int, void*, void*, void*, int*);
int OMPI_C_MPI_TYPE_DUP_FN(MPI_Datatype, int, void*, void*, void*, int*);
int OMPI_C_MPI_TYPE_NULL_DELETE_FN(MPI_Datatype, int, void*, void*);
int OMPI_C_MPI_WIN_NULL_COPY_FN(MPI_Win, int, void*, void*, void*, int*);
int OMPI_C_MPI_WIN_DUP_FN(MPI_Win, int, void*, void*, void*, int*);
int OMPI_C_MPI_WIN_NULL_DELETE_FN(MPI_Win, int, void*, void*);
