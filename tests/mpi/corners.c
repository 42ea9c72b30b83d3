/* Corners of the standard, and what MPICH allows beyond it, which its ABI must allow too. */
#include <stdint.h>

#include "check.h"

static void deep_datatypes(void) {
  MPI_Datatype type, next;
  MPI_Type_dup(MPI_INT, &type);
  for (int depth = 0; depth < 100000; ++depth) {
    MPI_Type_contiguous(1, type, &next);
    MPI_Type_free(&type);
    type = next;
  }
  /* Members of alternating types keep the signature as deep as the nesting. */
  enum { members = 50000 };
  for (int i = 0; i < members; ++i) {
    MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4 * (i + 1)},
                           (MPI_Datatype[]){type, i % 2 ? MPI_INT : MPI_UNSIGNED}, &next);
    MPI_Type_free(&type);
    type = next;
  }
  static int in[members + 1];
  static char out[sizeof in];
  MPI_Aint position = 0;
  in[0] = 7;
  in[members] = 9;
  MPI_Type_commit(&type);
  CHECK_ERROR(MPI_Pack_external("external32", in, 1, type, out, sizeof out, &position),
              MPI_SUCCESS);
  CHECK(out[3] == 7 && out[sizeof out - 1] == 9);
  MPI_Type_free(&type);
}

static int least_gap_of_three(int n) {
  int best = n;
  for (int low = 1; low * low * low <= n; ++low) {
    for (int middle = low; n % low == 0 && low * middle * middle <= n; ++middle) {
      if (n / low % middle == 0 && n / low / middle - low < best) best = n / low / middle - low;
    }
  }
  return best;
}

static void balanced_dimensions(void) {
  for (int n = 1; n <= 35000; n += n < 3000 || n % 9 != 0 ? 1 : 9) {
    int d[3] = {0, 0, 0};
    MPI_Dims_create(n, 3, d);
    CHECK(d[0] * d[1] * d[2] == n && d[0] >= d[1] && d[1] >= d[2]);
    CHECK_EQ(d[0] - d[2], least_gap_of_three(n));
  }
  int many[12] = {0};
  MPI_Dims_create(2095133040, 12, many);
  CHECK(many[0] == 19 && many[11] == 3);
  int tied[5] = {0}; /* 14, 12, 12, 7 and 7 have the same gap. */
  MPI_Dims_create(14 * 14 * 9 * 8 * 7, 5, tied);
  CHECK(memcmp(tied, (int[]){14, 14, 9, 8, 7}, sizeof tied) == 0);
}

static void forgive(MPI_Comm* comm, int* code, ...) {
  (void)comm;
  *code = MPI_SUCCESS;
}

static void what_mpich_allows(void) {
  const int null_type = LIKE_MPICH ? MPI_SUCCESS : MPI_ERR_TYPE;
  CHECK_ERROR(
      MPI_Recv(NULL, 0, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE),
      null_type);
  CHECK_ERROR(MPI_Bcast(NULL, 0, MPI_DATATYPE_NULL, 0, MPI_COMM_SELF), null_type);
  CHECK_ERROR(MPI_Send(&null_type, 1, MPI_DATATYPE_NULL, MPI_PROC_NULL, 0, MPI_COMM_SELF),
              MPI_ERR_TYPE);

  MPI_Comm comm = MPI_COMM_SELF;
  CHECK(MPI_Cart_create(MPI_COMM_SELF, 1, (int[]){5}, (int[]){0}, 0, &comm) != MPI_SUCCESS);
  CHECK(comm == MPI_COMM_NULL);

  MPI_Errhandler handler;
  MPI_Comm_dup(MPI_COMM_SELF, &comm);
  MPI_Comm_create_errhandler(forgive, &handler);
  MPI_Comm_set_errhandler(comm, handler);
  CHECK_ERROR(MPI_Send(NULL, 0, MPI_INT, 9, 0, comm), LIKE_MPICH ? MPI_SUCCESS : MPI_ERR_RANK);
  MPI_Errhandler_free(&handler);
  MPI_Comm_free(&comm);
}

/* Often enough that both orders move from messages to shared memory. */
static void orders_apart(MPI_Comm comm) {
  for (int repeat = 0; repeat < 24; ++repeat) {
    const int barrier_first = world_rank == repeat % world_size;
    int own = repeat + world_rank, largest = -1, remote = 0;
    MPI_Comm copy;
    MPI_Request requests[2];
    if (barrier_first) MPI_Barrier(comm);
    MPI_Iallreduce(&own, &largest, 1, MPI_INT, MPI_MAX, comm, &requests[0]);
    MPI_Comm_idup(comm, &copy, &requests[1]);
    if (!barrier_first) MPI_Barrier(comm);
    CHECK_ERROR(MPI_Waitall(2, requests, MPI_STATUSES_IGNORE), MPI_SUCCESS);
    MPI_Comm_test_inter(copy, &remote);
    CHECK_EQ(largest, repeat + (remote ? 1 - world_rank : 1));
    MPI_Comm_free(&copy);
  }
}

static void mpich_orders_nonblocking_collectives_apart(void) {
  MPI_Comm between;
  MPI_Intercomm_create(MPI_COMM_SELF, 0, MPI_COMM_WORLD, 1 - world_rank, 0, &between);
  orders_apart(MPI_COMM_WORLD);
  orders_apart(between);
  MPI_Comm_free(&between);
}

/* Frees `info`. Null stands for no value. */
static void check_hint(MPI_Info info, const char* key, const char* expected) {
  char value[64];
  int size = sizeof value, found = 0;
  MPI_Info_get_string(info, key, &size, value, &found);
  CHECK(expected ? found && strcmp(value, expected) == 0 : !found);
  MPI_Info_free(&info);
}

static void hints_in_use(void) {
  MPI_Info hints, used;
  MPI_Comm comm, copy;
  MPI_Win window;
  void *mine, *part;
  MPI_Aint size = 1;
  int sharing = 0, unit = 0;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "made_up", "yes");
  MPI_Info_set(hints, "mpi_assert_no_any_tag", "true");
  MPI_Info_set(hints, "alloc_shared_noncontig", "true");
  MPI_Comm_dup_with_info(MPI_COMM_SELF, hints, &comm);
  MPI_Comm_dup(comm, &copy);
  MPI_Comm_get_info(comm, &used);
  check_hint(used, "made_up", NULL);
  MPI_Comm_get_info(comm, &used);
  check_hint(used, "mpi_assert_no_any_tag", "true");
  MPI_Comm_get_info(copy, &used);
  check_hint(used, "mpi_assert_no_any_tag", "false");
  MPI_Comm_free(&copy);
  MPI_Comm_free(&comm);

  MPI_Info_set(hints, "mpi_hw_resource_type", "mpi_shared_memory");
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_HW_GUIDED, 0, hints, &comm);
  MPI_Comm_size(comm, &sharing);
  MPI_Win_allocate_shared(world_rank == 0 && sharing > 1 ? 64 : 0, 1, hints, comm, &mine, &window);
  MPI_Win_shared_query(window, sharing - 1, &size, &unit, &part);
  CHECK(size == 0 && part == NULL);
  MPI_Win_get_info(window, &used);
  check_hint(used, "made_up", NULL);
  MPI_Win_free(&window);
  MPI_Comm_free(&comm);
  MPI_Info_set(hints, "mpi_hw_resource_type", "no such thing");
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_RESOURCE_GUIDED, 0, hints, &comm);
  CHECK(comm == MPI_COMM_NULL);
  MPI_Info_free(&hints);

  MPI_Info_create_env(3, (char*[]){"solver", "-n", "4"}, &used);
  check_hint(used, "argv", "-n 4");
  MPI_Abi_get_info(&used);
  check_hint(used, "mpi_count_size", "8");
  MPI_Abi_get_fortran_info(&used);
  CHECK_ERROR(MPI_Abi_set_fortran_info(used), MPI_ERR_ABI);
#ifdef ONWARD_MPI_ABI_OPENMPI
  check_hint(used, "mpi_real2_supported", "false");
#else
  check_hint(used, "mpi_real2_supported", "true");
#endif
}

/* The standard allows a sign, and blanks on both sides. */
static void integers_in_hints(void) {
  MPI_Info hints;
  void* memory = NULL;
  MPI_Info_create(&hints);
  MPI_Info_set(hints, "mpi_minimum_memory_alignment", " +65536 ");
  CHECK_ERROR(MPI_Alloc_mem(1, hints, &memory), MPI_SUCCESS);
  CHECK_EQ((uintptr_t)memory % 65536, 0);
  MPI_Free_mem(memory);
  MPI_Info_set(hints, "mpi_minimum_memory_alignment", "64 K");
  CHECK_ERROR(MPI_Alloc_mem(1, hints, &memory), MPI_ERR_INFO_VALUE);
  MPI_Info_free(&hints);
}

static void adjacent_regions(void) {
  int memory[5] = {0};
  MPI_Aint address = 0;
  MPI_Win window;
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  for (int i = 0; i < 5; ++i) {
    if (i != 3) MPI_Win_attach(window, &memory[i], sizeof(int));
  }
  MPI_Get_address(memory, &address);
  MPI_Bcast(&address, 1, MPI_AINT, 1, MPI_COMM_WORLD);
  const int values[2][5] = {{1, 2, 3}, {9, 9, 9, 9, 9}};
  for (int over_gap = 0; over_gap < 2 && world_rank == 0; ++over_gap) {
    const int count = over_gap ? 5 : 3;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    MPI_Put(values[over_gap], count, MPI_INT, 1, address, count, MPI_INT, window);
    CHECK_ERROR(MPI_Win_unlock(1, window), over_gap ? MPI_ERR_RMA_RANGE : MPI_SUCCESS);
  }
  MPI_Win_free(&window);
  if (world_rank == 1) CHECK(memcmp(memory, values[0], sizeof memory) == 0);
}

static void null_handles_have_names(void) {
  char name[MPI_MAX_OBJECT_NAME];
  int length = 0;
  MPI_Comm_get_name(MPI_COMM_NULL, name, &length);
  CHECK(strcmp(name, "MPI_COMM_NULL") == 0);
  MPI_Type_get_name(MPI_DATATYPE_NULL, name, &length);
  CHECK(strcmp(name, "MPI_DATATYPE_NULL") == 0);
  MPI_Win_get_name(MPI_WIN_NULL, name, &length);
  CHECK(strcmp(name, "MPI_WIN_NULL") == 0);
}

static void removing_errors(void) {
  int error_class = 0, code = 0, again = 0;
  MPI_Add_error_class(&error_class);
  MPI_Add_error_code(error_class, &code);
  MPI_Add_error_string(code, "mine");
  CHECK(MPI_Remove_error_code(code) != MPI_SUCCESS &&
        MPI_Remove_error_class(error_class) != MPI_SUCCESS);
  CHECK_ERROR(MPI_Remove_error_string(code), MPI_SUCCESS);
  CHECK_ERROR(MPI_Remove_error_code(code), MPI_SUCCESS);
  CHECK_ERROR(MPI_Error_class(code, &again), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Remove_error_class(error_class), MPI_SUCCESS);
  CHECK_ERROR(MPI_Remove_error_class(MPI_ERR_TAG), MPI_ERR_ARG);
}

static void unusual_numbers(void) {
  /* 1.5, the least subnormal, the greatest number, and 2048, to which 1 adds a tie. */
  uint16_t halves[] = {0x3E00, 0x0001, 0x7BFF, 0x6800};
  MPI_Reduce_local((uint16_t[]){0x3E00, 0x0001, 0x7BFF, 0x3C00}, halves, 4, MPI_REAL2, MPI_SUM);
  CHECK(halves[0] == 0x4200 && halves[1] == 0x0002 && halves[2] == 0x7C00 && halves[3] == 0x6800);
  uint16_t complex[] = {0, 0x4000}; /* (2i)(2i) = -4 */
  MPI_Reduce_local((uint16_t[]){0, 0x4000}, complex, 1, MPI_COMPLEX4, MPI_PROD);
  CHECK(complex[0] == 0xC400 && complex[1] == 0);
#ifdef MPIX_BFLOAT16
  uint16_t brain = 0xBFC0; /* -1.5 */
  MPI_Reduce_local((uint16_t[]){0x4000}, &brain, 1, MPIX_BFLOAT16, MPI_PROD);
  CHECK_EQ(brain, 0xC040);
#endif
  uint64_t wide[] = {UINT64_MAX, 0};
  MPI_Allreduce(MPI_IN_PLACE, wide, 1, MPI_INTEGER16, MPI_SUM, MPI_COMM_WORLD);
  CHECK(wide[0] == (uint64_t)-world_size && wide[1] == (uint64_t)world_size - 1);
  uint64_t quadruple[] = {1, 0x3FFFULL << 48}; /* 1 and one unit in the last place. */
  MPI_Reduce_local((uint64_t[]){0, 0x4000ULL << 48}, quadruple, 1, MPI_REAL16, MPI_PROD);
  CHECK(quadruple[0] == 1 && quadruple[1] == 0x4000ULL << 48);

  MPI_Datatype widest;
  int size = 0;
  CHECK_ERROR(MPI_Type_create_f90_integer(38, &widest), MPI_SUCCESS);
  MPI_Type_size(widest, &size);
  CHECK_EQ(size, 16);

  MPI_Datatype pair;
  MPI_Type_get_value_index(MPI_DOUBLE, MPI_INT, &pair);
  CHECK(pair == MPI_DOUBLE_INT);
  MPI_Type_get_value_index(MPI_INT, MPI_FLOAT, &pair);
  CHECK(pair == MPI_DATATYPE_NULL);
}

int main(void) {
  test_begin();
  test_return_errors();
  if (world_rank == 0) deep_datatypes();
  if (world_rank == 1) balanced_dimensions();
  what_mpich_allows();
  if (LIKE_MPICH) mpich_orders_nonblocking_collectives_apart();
  hints_in_use();
  integers_in_hints();
  null_handles_have_names();
  adjacent_regions();
  removing_errors();
  unusual_numbers();
  return test_end();
}
