/* Communicators and groups. */

ONWARD_MPI_DECLARE(Comm_rank, (MPI_Comm comm, int* rank));
ONWARD_MPI_DECLARE(Comm_size, (MPI_Comm comm, int* size));
ONWARD_MPI_DECLARE(Comm_group, (MPI_Comm comm, MPI_Group* group));
ONWARD_MPI_DECLARE(Comm_compare, (MPI_Comm first, MPI_Comm second, int* result));
ONWARD_MPI_DECLARE(Comm_test_inter, (MPI_Comm comm, int* flag));
ONWARD_MPI_DECLARE(Comm_get_parent, (MPI_Comm * parent));
ONWARD_MPI_DECLARE(Comm_dup, (MPI_Comm comm, MPI_Comm* result));
ONWARD_MPI_DECLARE(Comm_dup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm* result));
ONWARD_MPI_DECLARE(Comm_idup, (MPI_Comm comm, MPI_Comm* result, MPI_Request* request));
ONWARD_MPI_DECLARE(Comm_idup_with_info,
                   (MPI_Comm comm, MPI_Info info, MPI_Comm* result, MPI_Request* request));
ONWARD_MPI_DECLARE(Comm_split, (MPI_Comm comm, int colour, int key, MPI_Comm* result));
ONWARD_MPI_DECLARE(Comm_split_type,
                   (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm* result));
ONWARD_MPI_DECLARE(Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm* result));
ONWARD_MPI_DECLARE(Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* result));
ONWARD_MPI_DECLARE(Comm_free, (MPI_Comm * comm));
ONWARD_MPI_DECLARE(Comm_set_info, (MPI_Comm comm, MPI_Info info));
ONWARD_MPI_DECLARE(Comm_get_info, (MPI_Comm comm, MPI_Info* info));

ONWARD_MPI_DECLARE(Group_size, (MPI_Group group, int* size));
ONWARD_MPI_DECLARE(Group_rank, (MPI_Group group, int* rank));
ONWARD_MPI_DECLARE(Group_translate_ranks,
                   (MPI_Group from, int count, const int ranks[], MPI_Group to, int translated[]));
ONWARD_MPI_DECLARE(Group_compare, (MPI_Group first, MPI_Group second, int* result));
ONWARD_MPI_DECLARE(Group_incl, (MPI_Group group, int count, const int ranks[], MPI_Group* result));
ONWARD_MPI_DECLARE(Group_excl, (MPI_Group group, int count, const int ranks[], MPI_Group* result));
ONWARD_MPI_DECLARE(Group_range_incl,
                   (MPI_Group group, int count, int ranges[][3], MPI_Group* result));
ONWARD_MPI_DECLARE(Group_range_excl,
                   (MPI_Group group, int count, int ranges[][3], MPI_Group* result));
ONWARD_MPI_DECLARE(Group_union, (MPI_Group first, MPI_Group second, MPI_Group* result));
ONWARD_MPI_DECLARE(Group_intersection, (MPI_Group first, MPI_Group second, MPI_Group* result));
ONWARD_MPI_DECLARE(Group_difference, (MPI_Group first, MPI_Group second, MPI_Group* result));
ONWARD_MPI_DECLARE(Group_free, (MPI_Group * group));
