/* Datatypes, packing and reduction operations. */

ONWARD_MPI_DECLARE(Type_contiguous, (int count, MPI_Datatype old_type, MPI_Datatype* new_type));
ONWARD_MPI_DECLARE(Type_vector, (int count, int length, int stride, MPI_Datatype old_type,
                                 MPI_Datatype* new_type));
ONWARD_MPI_DECLARE(Type_create_hvector, (int count, int length, MPI_Aint stride,
                                         MPI_Datatype old_type, MPI_Datatype* new_type));
ONWARD_MPI_DECLARE(Type_indexed, (int count, const int* lengths, const int* displacements,
                                  MPI_Datatype old_type, MPI_Datatype* new_type));
ONWARD_MPI_DECLARE(Type_create_hindexed,
                   (int count, const int* lengths, const MPI_Aint* displacements,
                    MPI_Datatype old_type, MPI_Datatype* new_type));
ONWARD_MPI_DECLARE(Type_create_indexed_block, (int count, int length, const int* displacements,
                                               MPI_Datatype old_type, MPI_Datatype* new_type));
ONWARD_MPI_DECLARE(Type_create_hindexed_block,
                   (int count, int length, const MPI_Aint* displacements, MPI_Datatype old_type,
                    MPI_Datatype* new_type));
ONWARD_MPI_DECLARE(Type_create_struct,
                   (int count, const int* lengths, const MPI_Aint* displacements,
                    const MPI_Datatype* types, MPI_Datatype* new_type));
ONWARD_MPI_DECLARE(Type_create_resized, (MPI_Datatype old_type, MPI_Aint lower_bound,
                                         MPI_Aint extent, MPI_Datatype* new_type));
ONWARD_MPI_DECLARE(Type_dup, (MPI_Datatype old_type, MPI_Datatype* new_type));
ONWARD_MPI_DECLARE(Type_commit, (MPI_Datatype * type));
ONWARD_MPI_DECLARE(Type_free, (MPI_Datatype * type));
ONWARD_MPI_DECLARE(Type_hvector, (int count, int length, MPI_Aint stride, MPI_Datatype old_type,
                                  MPI_Datatype* new_type));
ONWARD_MPI_DECLARE(Type_hindexed, (int count, const int* lengths, const MPI_Aint* displacements,
                                   MPI_Datatype old_type, MPI_Datatype* new_type));
ONWARD_MPI_DECLARE(Type_struct, (int count, const int* lengths, const MPI_Aint* displacements,
                                 const MPI_Datatype* types, MPI_Datatype* new_type));

ONWARD_MPI_DECLARE(Type_create_subarray,
                   (int count, const int* sizes, const int* subsizes, const int* starts, int order,
                    MPI_Datatype old_type, MPI_Datatype* new_type));
ONWARD_MPI_DECLARE(Type_create_darray,
                   (int size, int rank, int count, const int* sizes, const int* distributions,
                    const int* arguments, const int* grid, int order, MPI_Datatype old_type,
                    MPI_Datatype* new_type));

ONWARD_MPI_DECLARE(Type_match_size, (int type_class, int size, MPI_Datatype* type));
ONWARD_MPI_DECLARE(Type_create_f90_integer, (int range, MPI_Datatype* new_type));
ONWARD_MPI_DECLARE(Type_create_f90_real, (int precision, int range, MPI_Datatype* new_type));
ONWARD_MPI_DECLARE(Type_create_f90_complex, (int precision, int range, MPI_Datatype* new_type));

ONWARD_MPI_DECLARE(Type_size, (MPI_Datatype type, int* size));
ONWARD_MPI_DECLARE(Type_size_x, (MPI_Datatype type, MPI_Count* size));
ONWARD_MPI_DECLARE(Type_get_extent, (MPI_Datatype type, MPI_Aint* lower_bound, MPI_Aint* extent));
ONWARD_MPI_DECLARE(Type_get_extent_x,
                   (MPI_Datatype type, MPI_Count* lower_bound, MPI_Count* extent));
ONWARD_MPI_DECLARE(Type_get_true_extent,
                   (MPI_Datatype type, MPI_Aint* lower_bound, MPI_Aint* extent));
ONWARD_MPI_DECLARE(Type_get_true_extent_x,
                   (MPI_Datatype type, MPI_Count* lower_bound, MPI_Count* extent));
ONWARD_MPI_DECLARE(Type_get_envelope,
                   (MPI_Datatype type, int* integers, int* addresses, int* types, int* combiner));
ONWARD_MPI_DECLARE(Type_get_contents,
                   (MPI_Datatype type, int max_integers, int max_addresses, int max_types,
                    int* integers, MPI_Aint* addresses, MPI_Datatype* types));
ONWARD_MPI_DECLARE(Get_count, (const MPI_Status* status, MPI_Datatype type, int* count));
ONWARD_MPI_DECLARE(Get_elements, (const MPI_Status* status, MPI_Datatype type, int* count));
ONWARD_MPI_DECLARE(Get_elements_x, (const MPI_Status* status, MPI_Datatype type, MPI_Count* count));
ONWARD_MPI_DECLARE(Status_set_elements, (MPI_Status * status, MPI_Datatype type, int count));
ONWARD_MPI_DECLARE(Status_set_elements_x,
                   (MPI_Status * status, MPI_Datatype type, MPI_Count count));
ONWARD_MPI_DECLARE(Get_address, (const void* location, MPI_Aint* address));
ONWARD_MPI_DECLARE_RETURNING(MPI_Aint, Aint_add, (MPI_Aint base, MPI_Aint displacement));
ONWARD_MPI_DECLARE_RETURNING(MPI_Aint, Aint_diff, (MPI_Aint first, MPI_Aint second));
ONWARD_MPI_DECLARE(Address, (const void* location, MPI_Aint* address));
ONWARD_MPI_DECLARE(Type_extent, (MPI_Datatype type, MPI_Aint* extent));
ONWARD_MPI_DECLARE(Type_lb, (MPI_Datatype type, MPI_Aint* displacement));
ONWARD_MPI_DECLARE(Type_ub, (MPI_Datatype type, MPI_Aint* displacement));

ONWARD_MPI_DECLARE(Pack, (const void* in, int count, MPI_Datatype type, void* out, int size,
                          int* position, MPI_Comm comm));
ONWARD_MPI_DECLARE(Unpack, (const void* in, int size, int* position, void* out, int count,
                            MPI_Datatype type, MPI_Comm comm));
ONWARD_MPI_DECLARE(Pack_size, (int count, MPI_Datatype type, MPI_Comm comm, int* size));
ONWARD_MPI_DECLARE(Pack_external,
                   (const char* representation, const void* in, int count, MPI_Datatype type,
                    void* out, MPI_Aint size, MPI_Aint* position));
ONWARD_MPI_DECLARE(Unpack_external, (const char* representation, const void* in, MPI_Aint size,
                                     MPI_Aint* position, void* out, int count, MPI_Datatype type));
ONWARD_MPI_DECLARE(Pack_external_size,
                   (const char* representation, int count, MPI_Datatype type, MPI_Aint* size));

ONWARD_MPI_DECLARE(Op_create, (MPI_User_function * function, int commute, MPI_Op* op));
ONWARD_MPI_DECLARE(Op_free, (MPI_Op * op));
ONWARD_MPI_DECLARE(Op_commutative, (MPI_Op op, int* commute));
ONWARD_MPI_DECLARE(Reduce_local,
                   (const void* in, void* inout, int count, MPI_Datatype type, MPI_Op op));
