/* Onward's MPI interface, with the binary interface of Open MPI. */
#ifndef ONWARD_MPI_H
#define ONWARD_MPI_H

#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
#ifdef __cplusplus
extern "C" {
#endif

#define ONWARD_MPI_ABI_OPENMPI 1
#define MPI_VERSION 3
#define MPI_SUBVERSION 1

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
typedef struct ompi_win_t* MPI_Win;

typedef struct ompi_status_public_t {
  int MPI_SOURCE;
  int MPI_TAG;
  int MPI_ERROR;
  int _cancelled;
  size_t _ucount;
} MPI_Status;

/* A predefined handle is the address of an exported object. The loader may copy that object into
 * the program, so its size is part of the interface, although Onward stores nothing in it. */
#define ONWARD_MPI_OBJECT(type, name) ((type)(void*)&(name))
#define ONWARD_MPI_SYMBOL(name, size) extern struct onward_mpi_storage_##size name;
#include "symbols.h"
#undef ONWARD_MPI_SYMBOL

/* Communicators and groups */
#define MPI_COMM_NULL ONWARD_MPI_OBJECT(MPI_Comm, ompi_mpi_comm_null)
#define MPI_COMM_WORLD ONWARD_MPI_OBJECT(MPI_Comm, ompi_mpi_comm_world)
#define MPI_COMM_SELF ONWARD_MPI_OBJECT(MPI_Comm, ompi_mpi_comm_self)
#define MPI_GROUP_NULL ONWARD_MPI_OBJECT(MPI_Group, ompi_mpi_group_null)
#define MPI_GROUP_EMPTY ONWARD_MPI_OBJECT(MPI_Group, ompi_mpi_group_empty)

/* Other handles */
#define MPI_REQUEST_NULL ONWARD_MPI_OBJECT(MPI_Request, ompi_request_null)
#define MPI_MESSAGE_NULL ONWARD_MPI_OBJECT(MPI_Message, ompi_message_null)
#define MPI_MESSAGE_NO_PROC ONWARD_MPI_OBJECT(MPI_Message, ompi_message_no_proc)
#define MPI_INFO_NULL ONWARD_MPI_OBJECT(MPI_Info, ompi_mpi_info_null)
#define MPI_INFO_ENV ONWARD_MPI_OBJECT(MPI_Info, ompi_mpi_info_env)
#define MPI_WIN_NULL ONWARD_MPI_OBJECT(MPI_Win, ompi_mpi_win_null)
#define MPI_FILE_NULL ONWARD_MPI_OBJECT(MPI_File, ompi_mpi_file_null)
#define MPI_ERRHANDLER_NULL ONWARD_MPI_OBJECT(MPI_Errhandler, ompi_mpi_errhandler_null)
#define MPI_ERRORS_ARE_FATAL ONWARD_MPI_OBJECT(MPI_Errhandler, ompi_mpi_errors_are_fatal)
#define MPI_ERRORS_ABORT ONWARD_MPI_OBJECT(MPI_Errhandler, ompi_mpi_errors_abort)
#define MPI_ERRORS_RETURN ONWARD_MPI_OBJECT(MPI_Errhandler, ompi_mpi_errors_return)

/* Operations */
#define MPI_OP_NULL ONWARD_MPI_OBJECT(MPI_Op, ompi_mpi_op_null)
#define MPI_SUM ONWARD_MPI_OBJECT(MPI_Op, ompi_mpi_op_sum)
#define MPI_PROD ONWARD_MPI_OBJECT(MPI_Op, ompi_mpi_op_prod)
#define MPI_MIN ONWARD_MPI_OBJECT(MPI_Op, ompi_mpi_op_min)
#define MPI_MAX ONWARD_MPI_OBJECT(MPI_Op, ompi_mpi_op_max)
#define MPI_LAND ONWARD_MPI_OBJECT(MPI_Op, ompi_mpi_op_land)
#define MPI_LOR ONWARD_MPI_OBJECT(MPI_Op, ompi_mpi_op_lor)
#define MPI_LXOR ONWARD_MPI_OBJECT(MPI_Op, ompi_mpi_op_lxor)
#define MPI_BAND ONWARD_MPI_OBJECT(MPI_Op, ompi_mpi_op_band)
#define MPI_BOR ONWARD_MPI_OBJECT(MPI_Op, ompi_mpi_op_bor)
#define MPI_BXOR ONWARD_MPI_OBJECT(MPI_Op, ompi_mpi_op_bxor)
#define MPI_MINLOC ONWARD_MPI_OBJECT(MPI_Op, ompi_mpi_op_minloc)
#define MPI_MAXLOC ONWARD_MPI_OBJECT(MPI_Op, ompi_mpi_op_maxloc)
#define MPI_REPLACE ONWARD_MPI_OBJECT(MPI_Op, ompi_mpi_op_replace)
#define MPI_NO_OP ONWARD_MPI_OBJECT(MPI_Op, ompi_mpi_op_no_op)

/* Datatypes of C and C++ */
#define MPI_DATATYPE_NULL ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_datatype_null)
#define MPI_BYTE ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_byte)
#define MPI_PACKED ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_packed)
#define MPI_CHAR ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_char)
#define MPI_SIGNED_CHAR ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_signed_char)
#define MPI_UNSIGNED_CHAR ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_unsigned_char)
#define MPI_WCHAR ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_wchar)
#define MPI_SHORT ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_short)
#define MPI_UNSIGNED_SHORT ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_unsigned_short)
#define MPI_INT ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_int)
#define MPI_UNSIGNED ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_unsigned)
#define MPI_LONG ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_long)
#define MPI_UNSIGNED_LONG ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_unsigned_long)
#define MPI_LONG_LONG ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_long_long_int)
#define MPI_LONG_LONG_INT ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_long_long_int)
#define MPI_UNSIGNED_LONG_LONG ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_unsigned_long_long)
#define MPI_INT8_T ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_int8_t)
#define MPI_INT16_T ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_int16_t)
#define MPI_INT32_T ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_int32_t)
#define MPI_INT64_T ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_int64_t)
#define MPI_UINT8_T ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_uint8_t)
#define MPI_UINT16_T ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_uint16_t)
#define MPI_UINT32_T ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_uint32_t)
#define MPI_UINT64_T ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_uint64_t)
#define MPI_AINT ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_aint)
#define MPI_OFFSET ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_offset)
#define MPI_COUNT ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_count)
#define MPI_FLOAT ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_float)
#define MPI_DOUBLE ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_double)
#define MPI_LONG_DOUBLE ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_long_double)
#define MPI_C_BOOL ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_c_bool)
#define MPI_C_COMPLEX ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_c_float_complex)
#define MPI_C_FLOAT_COMPLEX ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_c_float_complex)
#define MPI_C_DOUBLE_COMPLEX ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_c_double_complex)
#define MPI_C_LONG_DOUBLE_COMPLEX ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_c_long_double_complex)
#define MPI_CXX_BOOL ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_cxx_bool)
#define MPI_CXX_FLOAT_COMPLEX ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_cxx_cplex)
#define MPI_CXX_DOUBLE_COMPLEX ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_cxx_dblcplex)
#define MPI_CXX_LONG_DOUBLE_COMPLEX ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_cxx_ldblcplex)
#define MPI_SHORT_INT ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_short_int)
#define MPI_2INT ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_2int)
#define MPI_LONG_INT ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_long_int)
#define MPI_FLOAT_INT ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_float_int)
#define MPI_DOUBLE_INT ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_double_int)
#define MPI_LONG_DOUBLE_INT ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_longdbl_int)
#define MPI_LB ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_lb)
#define MPI_UB ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_ub)

/* Datatypes of Fortran, which C code may name too */
#define MPI_CHARACTER ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_character)
#define MPI_LOGICAL ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_logical)
#define MPI_LOGICAL1 ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_logical1)
#define MPI_LOGICAL2 ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_logical2)
#define MPI_LOGICAL4 ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_logical4)
#define MPI_LOGICAL8 ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_logical8)
#define MPI_INTEGER ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_integer)
#define MPI_INTEGER1 ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_integer1)
#define MPI_INTEGER2 ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_integer2)
#define MPI_INTEGER4 ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_integer4)
#define MPI_INTEGER8 ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_integer8)
#define MPI_REAL ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_real)
#define MPI_REAL4 ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_real4)
#define MPI_REAL8 ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_real8)
#define MPI_REAL16 ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_real16)
#define MPI_DOUBLE_PRECISION ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_dblprec)
#define MPI_COMPLEX ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_cplex)
#define MPI_COMPLEX8 ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_complex8)
#define MPI_COMPLEX16 ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_complex16)
#define MPI_COMPLEX32 ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_complex32)
#define MPI_DOUBLE_COMPLEX ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_dblcplex)
#define MPI_2INTEGER ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_2integer)
#define MPI_2REAL ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_2real)
#define MPI_2DOUBLE_PRECISION ONWARD_MPI_OBJECT(MPI_Datatype, ompi_mpi_2dblprec)

/* Special ranks, tags and addresses */
#define MPI_ANY_SOURCE (-1)
#define MPI_ANY_TAG (-1)
#define MPI_PROC_NULL (-2)
#define MPI_ROOT (-4)
#define MPI_UNDEFINED (-32766)
#define MPI_BOTTOM ((void*)0)
#define MPI_IN_PLACE ((void*)1)
#define MPI_STATUS_IGNORE ((MPI_Status*)0)
#define MPI_STATUSES_IGNORE ((MPI_Status*)0)
#define MPI_UNWEIGHTED ((int*)2)
#define MPI_WEIGHTS_EMPTY ((int*)3)

/* Sizes */
#define MPI_MAX_DATAREP_STRING 128
#define MPI_MAX_ERROR_STRING 256
#define MPI_MAX_INFO_KEY 36
#define MPI_MAX_INFO_VAL 256
#define MPI_MAX_LIBRARY_VERSION_STRING 256
#define MPI_MAX_OBJECT_NAME 64
#define MPI_MAX_PROCESSOR_NAME 256
#define MPI_BSEND_OVERHEAD 128

/* Thread levels */
#define MPI_THREAD_SINGLE 0
#define MPI_THREAD_FUNNELED 1
#define MPI_THREAD_SERIALIZED 2
#define MPI_THREAD_MULTIPLE 3

/* Comparisons, splits and topologies */
#define MPI_IDENT 0
#define MPI_CONGRUENT 1
#define MPI_SIMILAR 2
#define MPI_UNEQUAL 3
#define MPI_COMM_TYPE_SHARED 0
#define MPI_CART 1
#define MPI_GRAPH 2
#define MPI_DIST_GRAPH 3

/* Attribute keys */
#define MPI_KEYVAL_INVALID (-1)
#define MPI_TAG_UB 0
#define MPI_HOST 1
#define MPI_IO 2
#define MPI_WTIME_IS_GLOBAL 3
#define MPI_APPNUM 4
#define MPI_UNIVERSE_SIZE 6
#define MPI_LASTUSEDCODE 5
#define MPI_WIN_BASE 7
#define MPI_WIN_SIZE 8
#define MPI_WIN_DISP_UNIT 9
#define MPI_WIN_CREATE_FLAVOR 10
#define MPI_WIN_MODEL 11

/* Building and decoding datatypes */
#define MPI_ORDER_C 0
#define MPI_ORDER_FORTRAN 1
#define MPI_DISTRIBUTE_BLOCK 0
#define MPI_DISTRIBUTE_CYCLIC 1
#define MPI_DISTRIBUTE_NONE 2
#define MPI_DISTRIBUTE_DFLT_DARG (-1)
#define MPI_TYPECLASS_INTEGER 1
#define MPI_TYPECLASS_REAL 2
#define MPI_TYPECLASS_COMPLEX 3
#define MPI_COMBINER_NAMED 0
#define MPI_COMBINER_DUP 1
#define MPI_COMBINER_CONTIGUOUS 2
#define MPI_COMBINER_VECTOR 3
#define MPI_COMBINER_HVECTOR 5
#define MPI_COMBINER_INDEXED 6
#define MPI_COMBINER_HINDEXED 8
#define MPI_COMBINER_INDEXED_BLOCK 9
#define MPI_COMBINER_HINDEXED_BLOCK 18
#define MPI_COMBINER_STRUCT 11
#define MPI_COMBINER_SUBARRAY 12
#define MPI_COMBINER_DARRAY 13
#define MPI_COMBINER_RESIZED 17
#define MPI_COMBINER_F90_INTEGER 16
#define MPI_COMBINER_F90_REAL 14
#define MPI_COMBINER_F90_COMPLEX 15

/* Windows */
#define MPI_LOCK_EXCLUSIVE 1
#define MPI_LOCK_SHARED 2
#define MPI_MODE_NOCHECK 1
#define MPI_MODE_NOPRECEDE 2
#define MPI_MODE_NOPUT 4
#define MPI_MODE_NOSTORE 8
#define MPI_MODE_NOSUCCEED 16
#define MPI_WIN_FLAVOR_CREATE 1
#define MPI_WIN_FLAVOR_ALLOCATE 2
#define MPI_WIN_FLAVOR_DYNAMIC 3
#define MPI_WIN_FLAVOR_SHARED 4
#define MPI_WIN_SEPARATE 1
#define MPI_WIN_UNIFIED 0

/* Files */
#define MPI_MODE_RDONLY 2
#define MPI_MODE_WRONLY 4
#define MPI_MODE_RDWR 8
#define MPI_MODE_CREATE 1
#define MPI_MODE_EXCL 64
#define MPI_MODE_APPEND 128
#define MPI_MODE_DELETE_ON_CLOSE 16
#define MPI_MODE_SEQUENTIAL 256
#define MPI_MODE_UNIQUE_OPEN 32
#define MPI_SEEK_SET 600
#define MPI_SEEK_CUR 602
#define MPI_SEEK_END 604
#define MPI_DISPLACEMENT_CURRENT (-54278278)

/* Error classes */
#define MPI_SUCCESS 0
#define MPI_ERR_ACCESS 20
#define MPI_ERR_AMODE 21
#define MPI_ERR_ARG 13
#define MPI_ERR_ASSERT 22
#define MPI_ERR_BAD_FILE 23
#define MPI_ERR_BASE 24
#define MPI_ERR_BUFFER 1
#define MPI_ERR_COMM 5
#define MPI_ERR_CONVERSION 25
#define MPI_ERR_COUNT 2
#define MPI_ERR_DIMS 12
#define MPI_ERR_DISP 26
#define MPI_ERR_DUP_DATAREP 27
#define MPI_ERR_FILE 30
#define MPI_ERR_FILE_EXISTS 28
#define MPI_ERR_FILE_IN_USE 29
#define MPI_ERR_GROUP 9
#define MPI_ERR_INFO 34
#define MPI_ERR_INFO_KEY 31
#define MPI_ERR_INFO_NOKEY 32
#define MPI_ERR_INFO_VALUE 33
#define MPI_ERR_INTERN 17
#define MPI_ERR_IN_STATUS 18
#define MPI_ERR_IO 35
#define MPI_ERR_KEYVAL 36
#define MPI_ERR_LOCKTYPE 37
#define MPI_ERR_NAME 38
#define MPI_ERR_NOT_SAME 40
#define MPI_ERR_NO_MEM 39
#define MPI_ERR_NO_SPACE 41
#define MPI_ERR_NO_SUCH_FILE 42
#define MPI_ERR_OP 10
#define MPI_ERR_OTHER 16
#define MPI_ERR_PENDING 19
#define MPI_ERR_PORT 43
#define MPI_ERR_PROC_ABORTED 74
#define MPI_ERR_QUOTA 44
#define MPI_ERR_RANK 6
#define MPI_ERR_READ_ONLY 45
#define MPI_ERR_REQUEST 7
#define MPI_ERR_RMA_ATTACH 69
#define MPI_ERR_RMA_CONFLICT 46
#define MPI_ERR_RMA_FLAVOR 70
#define MPI_ERR_RMA_RANGE 68
#define MPI_ERR_RMA_SHARED 71
#define MPI_ERR_RMA_SYNC 47
#define MPI_ERR_ROOT 8
#define MPI_ERR_SERVICE 48
#define MPI_ERR_SIZE 49
#define MPI_ERR_SPAWN 50
#define MPI_ERR_TAG 4
#define MPI_ERR_TOPOLOGY 11
#define MPI_ERR_TRUNCATE 15
#define MPI_ERR_TYPE 3
#define MPI_ERR_UNKNOWN 14
#define MPI_ERR_UNSUPPORTED_DATAREP 51
#define MPI_ERR_UNSUPPORTED_OPERATION 52
#define MPI_ERR_VALUE_TOO_LARGE 79
#define MPI_ERR_WIN 53
#define MPI_ERR_LASTCODE 92

/* Attribute callbacks */
#define MPI_NULL_COPY_FN OMPI_C_MPI_NULL_COPY_FN
#define MPI_DUP_FN OMPI_C_MPI_DUP_FN
#define MPI_NULL_DELETE_FN OMPI_C_MPI_NULL_DELETE_FN
#define MPI_COMM_NULL_COPY_FN OMPI_C_MPI_COMM_NULL_COPY_FN
#define MPI_COMM_DUP_FN OMPI_C_MPI_COMM_DUP_FN
#define MPI_COMM_NULL_DELETE_FN OMPI_C_MPI_COMM_NULL_DELETE_FN
#define MPI_TYPE_NULL_COPY_FN OMPI_C_MPI_TYPE_NULL_COPY_FN
#define MPI_TYPE_DUP_FN OMPI_C_MPI_TYPE_DUP_FN
#define MPI_TYPE_NULL_DELETE_FN OMPI_C_MPI_TYPE_NULL_DELETE_FN
#define MPI_WIN_NULL_COPY_FN OMPI_C_MPI_WIN_NULL_COPY_FN
#define MPI_WIN_DUP_FN OMPI_C_MPI_WIN_DUP_FN
#define MPI_WIN_NULL_DELETE_FN OMPI_C_MPI_WIN_NULL_DELETE_FN
int MPI_NULL_COPY_FN(MPI_Comm, int, void*, void*, void*, int*);
int MPI_DUP_FN(MPI_Comm, int, void*, void*, void*, int*);
int MPI_NULL_DELETE_FN(MPI_Comm, int, void*, void*);
int MPI_COMM_NULL_COPY_FN(MPI_Comm, int, void*, void*, void*, int*);
int MPI_COMM_DUP_FN(MPI_Comm, int, void*, void*, void*, int*);
int MPI_COMM_NULL_DELETE_FN(MPI_Comm, int, void*, void*);
int MPI_TYPE_NULL_COPY_FN(MPI_Datatype, int, void*, void*, void*, int*);
int MPI_TYPE_DUP_FN(MPI_Datatype, int, void*, void*, void*, int*);
int MPI_TYPE_NULL_DELETE_FN(MPI_Datatype, int, void*, void*);
int MPI_WIN_NULL_COPY_FN(MPI_Win, int, void*, void*, void*, int*);
int MPI_WIN_DUP_FN(MPI_Win, int, void*, void*, void*, int*);
int MPI_WIN_NULL_DELETE_FN(MPI_Win, int, void*, void*);

#include "../functions.h"

#ifdef __cplusplus
}
#endif
#pragma GCC visibility pop

#endif
