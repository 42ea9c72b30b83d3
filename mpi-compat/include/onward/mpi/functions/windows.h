/* One-sided communication. */

ONWARD_MPI_DECLARE(Win_create, (void* base, MPI_Aint size, int disp_unit, MPI_Info info,
                                MPI_Comm comm, MPI_Win* win));
ONWARD_MPI_DECLARE(Win_allocate, (MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm,
                                  void* baseptr, MPI_Win* win));
ONWARD_MPI_DECLARE(Win_allocate_shared, (MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm,
                                         void* baseptr, MPI_Win* win));
ONWARD_MPI_DECLARE(Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win* win));
ONWARD_MPI_DECLARE(Win_attach, (MPI_Win win, void* base, MPI_Aint size));
ONWARD_MPI_DECLARE(Win_detach, (MPI_Win win, const void* base));
ONWARD_MPI_DECLARE(Win_shared_query,
                   (MPI_Win win, int rank, MPI_Aint* size, int* disp_unit, void* baseptr));
ONWARD_MPI_DECLARE(Win_free, (MPI_Win * win));
ONWARD_MPI_DECLARE(Win_get_group, (MPI_Win win, MPI_Group* group));
ONWARD_MPI_DECLARE(Win_set_info, (MPI_Win win, MPI_Info info));
ONWARD_MPI_DECLARE(Win_get_info, (MPI_Win win, MPI_Info* info_used));

ONWARD_MPI_DECLARE(Put, (const void* origin, int origin_count, MPI_Datatype origin_type, int rank,
                         MPI_Aint disp, int count, MPI_Datatype type, MPI_Win win));
ONWARD_MPI_DECLARE(Rput, (const void* origin, int origin_count, MPI_Datatype origin_type, int rank,
                          MPI_Aint disp, int count, MPI_Datatype type, MPI_Win win,
                          MPI_Request* request));
ONWARD_MPI_DECLARE(Get, (void* origin, int origin_count, MPI_Datatype origin_type, int rank,
                         MPI_Aint disp, int count, MPI_Datatype type, MPI_Win win));
ONWARD_MPI_DECLARE(Rget, (void* origin, int origin_count, MPI_Datatype origin_type, int rank,
                          MPI_Aint disp, int count, MPI_Datatype type, MPI_Win win,
                          MPI_Request* request));
ONWARD_MPI_DECLARE(Accumulate,
                   (const void* origin, int origin_count, MPI_Datatype origin_type, int rank,
                    MPI_Aint disp, int count, MPI_Datatype type, MPI_Op op, MPI_Win win));
ONWARD_MPI_DECLARE(Raccumulate, (const void* origin, int origin_count, MPI_Datatype origin_type,
                                 int rank, MPI_Aint disp, int count, MPI_Datatype type, MPI_Op op,
                                 MPI_Win win, MPI_Request* request));
ONWARD_MPI_DECLARE(Get_accumulate,
                   (const void* origin, int origin_count, MPI_Datatype origin_type, void* result,
                    int result_count, MPI_Datatype result_type, int rank, MPI_Aint disp, int count,
                    MPI_Datatype type, MPI_Op op, MPI_Win win));
ONWARD_MPI_DECLARE(Rget_accumulate,
                   (const void* origin, int origin_count, MPI_Datatype origin_type, void* result,
                    int result_count, MPI_Datatype result_type, int rank, MPI_Aint disp, int count,
                    MPI_Datatype type, MPI_Op op, MPI_Win win, MPI_Request* request));
ONWARD_MPI_DECLARE(Fetch_and_op, (const void* origin, void* result, MPI_Datatype type, int rank,
                                  MPI_Aint disp, MPI_Op op, MPI_Win win));
ONWARD_MPI_DECLARE(Compare_and_swap, (const void* origin, const void* compare, void* result,
                                      MPI_Datatype type, int rank, MPI_Aint disp, MPI_Win win));

ONWARD_MPI_DECLARE(Win_fence, (int assertions, MPI_Win win));
ONWARD_MPI_DECLARE(Win_post, (MPI_Group group, int assertions, MPI_Win win));
ONWARD_MPI_DECLARE(Win_start, (MPI_Group group, int assertions, MPI_Win win));
ONWARD_MPI_DECLARE(Win_complete, (MPI_Win win));
ONWARD_MPI_DECLARE(Win_wait, (MPI_Win win));
ONWARD_MPI_DECLARE(Win_test, (MPI_Win win, int* flag));
ONWARD_MPI_DECLARE(Win_lock, (int lock_type, int rank, int assertions, MPI_Win win));
ONWARD_MPI_DECLARE(Win_unlock, (int rank, MPI_Win win));
ONWARD_MPI_DECLARE(Win_lock_all, (int assertions, MPI_Win win));
ONWARD_MPI_DECLARE(Win_unlock_all, (MPI_Win win));
ONWARD_MPI_DECLARE(Win_flush, (int rank, MPI_Win win));
ONWARD_MPI_DECLARE(Win_flush_all, (MPI_Win win));
ONWARD_MPI_DECLARE(Win_flush_local, (int rank, MPI_Win win));
ONWARD_MPI_DECLARE(Win_flush_local_all, (MPI_Win win));
ONWARD_MPI_DECLARE(Win_sync, (MPI_Win win));
