/* The _c forms: counts beyond INT_MAX, and the decoding of what their constructors made. */
#include <limits.h>

#include "check.h"

static const MPI_Count big = (MPI_Count)INT_MAX + 10;

static void sizes_beyond_int(void) {
  MPI_Datatype type;
  MPI_Count size = 0, lower = -1, extent = 0;
  int narrow = 0;
  MPI_Type_contiguous_c(big, MPI_SHORT, &type);
  MPI_Type_size_c(type, &size);
  MPI_Type_size(type, &narrow);
  MPI_Type_get_extent_c(type, &lower, &extent);
  CHECK(size == 2 * big && narrow == MPI_UNDEFINED && lower == 0 && extent == 2 * big);
  MPI_Pack_size_c(big, MPI_INT, MPI_COMM_WORLD, &size);
  CHECK_EQ(size, 4 * big);

  MPI_Status status;
  MPI_Status_set_elements_c(&status, MPI_INT, big);
  MPI_Get_count_c(&status, MPI_INT, &size);
  MPI_Get_count(&status, MPI_INT, &narrow);
  CHECK(size == big && narrow == MPI_UNDEFINED);
  MPI_Type_free(&type);
}

static void check_contents(MPI_Datatype type, int combiner, MPI_Count integer_count,
                           const int* integers, MPI_Count large_count, const MPI_Count* large) {
  MPI_Count counts[4], got_large[16];
  MPI_Aint addresses[1];
  MPI_Datatype parts[2];
  int got_combiner = 0, got[16];
  MPI_Type_get_envelope_c(type, &counts[0], &counts[1], &counts[2], &counts[3], &got_combiner);
  CHECK(got_combiner == combiner && counts[0] == integer_count && counts[1] == 0 &&
        counts[2] == large_count);
  MPI_Type_get_contents_c(type, counts[0], 0, counts[2], counts[3], got, addresses, got_large,
                          parts);
  for (int i = 0; i < integer_count; ++i) CHECK_EQ(got[i], integers[i]);
  for (int i = 0; i < large_count; ++i) CHECK_EQ(got_large[i], large[i]);
  CHECK(parts[0] == MPI_INT);
  CHECK(MPI_Type_get_envelope(type, got, got, got, got) != MPI_SUCCESS);
  MPI_Type_free(&type);
}

static void decoding(void) {
  MPI_Datatype type;
  MPI_Type_create_hvector_c(2, 3, big, MPI_INT, &type);
  check_contents(type, MPI_COMBINER_HVECTOR, 0, NULL, 3, (MPI_Count[]){2, 3, big});
  MPI_Type_create_struct_c(2, (MPI_Count[]){1, 2}, (MPI_Count[]){0, big},
                           (MPI_Datatype[]){MPI_INT, MPI_CHAR}, &type);
  check_contents(type, MPI_COMBINER_STRUCT, 0, NULL, 5, (MPI_Count[]){2, 1, 2, 0, big});
  MPI_Type_create_subarray_c(1, &big, (MPI_Count[]){5}, (MPI_Count[]){big - 5}, MPI_ORDER_C,
                             MPI_INT, &type);
  check_contents(type, MPI_COMBINER_SUBARRAY, 2, (int[]){1, MPI_ORDER_C}, 3,
                 (MPI_Count[]){big, 5, big - 5});
}

static void add_wide(void* in, void* inout, MPI_Count* count, MPI_Datatype* type) {
  CHECK(*type == MPI_INT);
  for (MPI_Count i = 0; i < *count; ++i) ((int*)inout)[i] += ((int*)in)[i];
}

static void wide_arrays(void) {
  MPI_Count counts[world_size];
  MPI_Aint places[world_size];
  int all[2 * world_size], sum = 0;
  for (int r = 0; r < world_size; ++r) {
    counts[r] = 1;
    places[r] = 2 * (world_size - 1 - r);
  }
  MPI_Allgatherv_c(&world_rank, 1, MPI_INT, all, counts, places, MPI_INT, MPI_COMM_WORLD);
  for (int r = 0; r < world_size; ++r) CHECK_EQ(all[places[r]], r);

  MPI_Op op;
  MPI_Op_create_c(add_wide, 1, &op);
  MPI_Allreduce_c(&world_rank, &sum, 1, MPI_INT, op, MPI_COMM_WORLD);
  CHECK_EQ(sum, world_size * (world_size - 1) / 2);
  MPI_Op_free(&op);

  char packed[8];
  MPI_Count position = 4;
  MPI_Pack_c(&sum, 1, MPI_INT, packed, sizeof packed, &position, MPI_COMM_WORLD);
  CHECK(position == 8 && memcmp(packed + 4, &sum, 4) == 0);
}

/* Elements of no size let a count beyond INT_MAX travel without the memory for it. */
static void count_is_not_narrowed(void) {
  MPI_Datatype empty;
  char byte = 0;
  MPI_Type_contiguous(0, MPI_INT, &empty);
  MPI_Type_commit(&empty);
  CHECK_ERROR(MPI_Sendrecv_c(&byte, big, empty, 0, 0, &byte, big, empty, 0, 0, MPI_COMM_SELF,
                             MPI_STATUS_IGNORE),
              MPI_SUCCESS);
  MPI_Type_free(&empty);
  if (!on_onward()) return;
  CHECK_ERROR(MPI_Send_c(&byte, LLONG_MAX / 2, MPI_INT, 0, 0, MPI_COMM_SELF), MPI_ERR_COUNT);
}

int main(void) {
  test_begin();
  /* Programs that find these functions at run time, as mpi4py does, expect the version to agree. */
  int version = 0, subversion = 0;
  MPI_Get_version(&version, &subversion);
  CHECK(version >= 4);
  test_return_errors();
  sizes_beyond_int();
  decoding();
  wide_arrays();
  count_is_not_narrowed();
  return test_end();
}
