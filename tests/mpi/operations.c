/* Predefined and user-defined reduction operations. */
#include <complex.h>
#include <stdint.h>

#include "check.h"

#define CHECK_LOCAL(c_type, type, op, left, right, expected) \
  do {                                                       \
    const c_type in = (left);                                \
    c_type inout = (right);                                  \
    MPI_Reduce_local(&in, &inout, 1, type, op);              \
    CHECK(inout == (c_type)(expected));                      \
  } while (0)

/* The maximum of -1 and 1 shows the sign, and of two large values the width. */
#define CHECK_INTEGER(c_type, type)                                   \
  CHECK_LOCAL(c_type, type, MPI_MAX, -1, 1, (c_type)-1 > 1 ? -1 : 1); \
  CHECK_LOCAL(c_type, type, MPI_BXOR, -1, 1, -2)

static void predefined(void) {
  CHECK_INTEGER(signed char, MPI_SIGNED_CHAR);
  CHECK_INTEGER(unsigned char, MPI_UNSIGNED_CHAR);
  CHECK_INTEGER(short, MPI_SHORT);
  CHECK_INTEGER(int, MPI_INT);
  CHECK_INTEGER(long, MPI_LONG);
  CHECK_INTEGER(int8_t, MPI_INT8_T);
  CHECK_INTEGER(int64_t, MPI_INT64_T);
  CHECK_INTEGER(MPI_Offset, MPI_OFFSET);
  CHECK_INTEGER(unsigned short, MPI_UNSIGNED_SHORT);
  CHECK_INTEGER(unsigned, MPI_UNSIGNED);
  CHECK_INTEGER(unsigned long, MPI_UNSIGNED_LONG);
  CHECK_INTEGER(uint64_t, MPI_UINT64_T);
  CHECK_LOCAL(int, MPI_INT, MPI_SUM, 6, 3, 9);
  CHECK_LOCAL(int, MPI_INT, MPI_PROD, 6, 3, 18);
  CHECK_LOCAL(int, MPI_INT, MPI_MIN, 6, 3, 3);
  CHECK_LOCAL(int, MPI_INT, MPI_LAND, 4, 3, 1);
  CHECK_LOCAL(int, MPI_INT, MPI_LOR, 4, 0, 1);
  CHECK_LOCAL(int, MPI_INT, MPI_LXOR, 4, 3, 0);
  CHECK_LOCAL(char, MPI_BYTE, MPI_BAND, 6, 3, 2);
  CHECK_LOCAL(char, MPI_BYTE, MPI_BOR, 6, 3, 7);
  CHECK_LOCAL(_Bool, MPI_C_BOOL, MPI_LXOR, 1, 0, 1);
  CHECK_LOCAL(float, MPI_FLOAT, MPI_MIN, -1.5F, 2, -1.5F);
  CHECK_LOCAL(long double, MPI_LONG_DOUBLE, MPI_SUM, 0.25L, 2, 2.25L);
  CHECK_LOCAL(float complex, MPI_C_FLOAT_COMPLEX, MPI_SUM, 1 + 2 * I, 3 - 4 * I, 4 - 2 * I);
  CHECK_LOCAL(long double complex, MPI_C_LONG_DOUBLE_COMPLEX, MPI_PROD, 1 + 2 * I, 3 - 4 * I,
              11 + 2 * I);
}

/* Most pairs have padding, so that an array of them is not contiguous. */
#define CHECK_LOCATION(c_type, type)                                              \
  do {                                                                            \
    struct {                                                                      \
      c_type value;                                                               \
      int index;                                                                  \
    } in[700], best[700];                                                         \
    for (int i = 0; i < 700; ++i) {                                               \
      in[i].value = (c_type)(world_rank == i % world_size ? i % 2 : 0);           \
      in[i].index = world_rank;                                                   \
    }                                                                             \
    MPI_Allreduce(in, best, 700, type, MPI_MAXLOC, MPI_COMM_WORLD);               \
    for (int i = 0; i < 700; ++i) {                                               \
      CHECK(best[i].value == i % 2 && best[i].index == i % 2 * (i % world_size)); \
      in[i].value = -1;                                                           \
    }                                                                             \
    MPI_Reduce_local(in, best, 700, type, MPI_MINLOC);                            \
    CHECK(best[699].value == -1 && best[699].index == world_rank);                \
  } while (0)

static void locations(void) {
  CHECK_LOCATION(short, MPI_SHORT_INT);
  CHECK_LOCATION(int, MPI_2INT);
  CHECK_LOCATION(long, MPI_LONG_INT);
  CHECK_LOCATION(float, MPI_FLOAT_INT);
  CHECK_LOCATION(double, MPI_DOUBLE_INT);
  CHECK_LOCATION(long double, MPI_LONG_DOUBLE_INT);
}

/* The map x -> scale * x + shift. Composing two is associative, but not commutative. */
typedef struct {
  uint32_t unsent, scale;
  uint64_t shift;
} affine;

static void compose(const affine* first, affine* second) {
  second->shift += first->shift * second->scale;
  second->scale *= first->scale;
  second->shift &= 0xFFFFFFFF;
}

static MPI_Datatype affine_type;
static int aligned_operands; /* MPICH does not align them. */

static void compose_all(void* in, void* inout, int* count, MPI_Datatype* type) {
  CHECK(*type == affine_type);
  CHECK(!aligned_operands || ((uintptr_t)in | (uintptr_t)inout) % _Alignof(affine) == 0);
  for (int i = 0; i < *count; ++i) compose((affine*)in + i, (affine*)inout + i);
}

static affine map_of(int rank, int i) { return (affine){0, 3 + 2 * rank, rank + i}; }

static void user_defined(MPI_Datatype type, int count, int with_gap) {
  MPI_Op op;
  MPI_Request request;
  int commutative = -1;
  affine_type = type;
  MPI_Op_create(compose_all, 0, &op);
  MPI_Op_commutative(op, &commutative);
  CHECK_EQ(commutative, 0);

  affine* in = calloc(2 * (size_t)count, sizeof *in);
  CHECK(in != NULL);
  affine* out = in + count;
  for (int i = 0; i < count; ++i) {
    in[i] = map_of(world_rank, i);
    out[i].unsent = 77;
  }
  MPI_Iallreduce(in, out, count, type, op, MPI_COMM_WORLD, &request);
  MPI_Op_free(&op);
  CHECK(op == MPI_OP_NULL);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int i = 0; i < count; ++i) {
    affine expected = map_of(world_size - 1, i);
    for (int rank = world_size - 2; rank >= 0; --rank) {
      const affine earlier = map_of(rank, i);
      compose(&earlier, &expected);
    }
    CHECK(out[i].scale == expected.scale && out[i].shift == expected.shift);
    if (with_gap) CHECK_EQ(out[i].unsent, 77);
  }
  free(in);
}

static void add_by_size(void* in, void* inout, int* count, MPI_Datatype* type) {
  int size = 0;
  MPI_Type_size(*type, &size);
  for (int i = 0; i < *count * size / (int)sizeof(int); ++i) ((int*)inout)[i] += ((int*)in)[i];
}

/* The function may ask about its datatype, whatever has become of the program's handles. */
static void the_datatype_outlives_its_handle(void) {
  MPI_Op op;
  MPI_Datatype pair, outer;
  MPI_Request request;
  int length, ones[2] = {1, 1}, sums[2] = {0};
  MPI_Op_create(add_by_size, 1, &op);
  MPI_Type_contiguous(2, MPI_INT, &pair);
  MPI_Type_contiguous(3, pair, &outer);
  MPI_Type_free(&pair);
  MPI_Type_get_contents(outer, 1, 0, 1, &length, NULL, &pair);
  MPI_Type_free(&outer);
  MPI_Type_commit(&pair);
  MPI_Allreduce(ones, sums, 1, pair, op, MPI_COMM_WORLD);
  CHECK_EQ(sums[1], world_size);

  /* Rank 1 begins only once rank 0 has freed the type. */
  if (world_rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  MPI_Iallreduce(MPI_IN_PLACE, sums, 1, pair, op, MPI_COMM_WORLD, &request);
  MPI_Type_free(&pair);
  if (world_rank == 0 && world_size > 1) MPI_Send(NULL, 0, MPI_INT, 1, 0, MPI_COMM_WORLD);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_EQ(sums[1], world_size * world_size);
  MPI_Op_free(&op);
}

static void bad_input(void) {
  double in = 1, inout = 2;
  MPI_Op op = MPI_SUM;
  test_return_errors();
  CHECK_ERROR(MPI_Reduce_local(&in, &inout, 1, MPI_DOUBLE, MPI_BAND), MPI_ERR_OP);
  CHECK_ERROR(MPI_Reduce_local(&in, &inout, 1, MPI_DOUBLE, MPI_MAXLOC), MPI_ERR_OP);
  CHECK_ERROR(MPI_Reduce_local(&in, &inout, 1, MPI_DOUBLE, MPI_REPLACE), MPI_ERR_OP);
  CHECK_ERROR(MPI_Reduce_local(&in, &inout, 1, MPI_DOUBLE, MPI_OP_NULL), MPI_ERR_OP);
  CHECK_ERROR(MPI_Op_free(&op), MPI_ERR_OP);
  CHECK_ERROR(MPI_Op_create(NULL, 1, &op), MPI_ERR_ARG);
  CHECK(inout == 2 && op == MPI_OP_NULL);
}

int main(void) {
  test_begin();
  aligned_operands = on_onward();
  predefined();
  locations();

  MPI_Datatype whole, fields, gapped;
  MPI_Type_contiguous(2, MPI_UINT64_T, &whole);
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){4, 8},
                         (MPI_Datatype[]){MPI_UINT32_T, MPI_UINT64_T}, &fields);
  MPI_Type_create_resized(fields, 0, sizeof(affine), &gapped);
  MPI_Type_commit(&whole);
  MPI_Type_commit(&gapped);
  for (int count = 1; count <= 20000; count *= 140) {
    user_defined(whole, count, 0);
    user_defined(gapped, count, 1);
  }
  MPI_Type_free(&whole);
  MPI_Type_free(&fields);
  MPI_Type_free(&gapped);

  the_datatype_outlives_its_handle();
  if (on_onward()) bad_input();
  return test_end();
}
