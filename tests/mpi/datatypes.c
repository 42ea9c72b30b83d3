/* Predefined datatypes, decoding, element counts, absolute addresses and external32. */
#include <limits.h>
#include <stddef.h>

#include "check.h"

static void check_bounds(MPI_Datatype type, int size, MPI_Aint lower, MPI_Aint extent) {
  MPI_Aint actual_lower = -1, actual_extent = -1;
  int actual_size = -1;
  MPI_Type_size(type, &actual_size);
  MPI_Type_get_extent(type, &actual_lower, &actual_extent);
  CHECK_EQ(actual_size, size);
  CHECK_EQ(actual_lower, lower);
  CHECK_EQ(actual_extent, extent);
}

static MPI_Datatype pair_of(MPI_Datatype first, MPI_Aint at, MPI_Datatype second, MPI_Aint next) {
  MPI_Datatype type;
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){at, next}, (MPI_Datatype[]){first, second},
                         &type);
  MPI_Type_commit(&type);
  return type;
}

static void predefined_types(void) {
#define BASIC(handle, c_type) check_bounds(handle, sizeof(c_type), 0, sizeof(c_type))
#define PAIR(handle, c_type)                                  \
  check_bounds(handle, sizeof(c_type) + 4, 0, sizeof(struct { \
                 c_type value;                                \
                 int index;                                   \
               }))
  BASIC(MPI_CHAR, char);
  BASIC(MPI_WCHAR, wchar_t);
  BASIC(MPI_UNSIGNED_SHORT, short);
  BASIC(MPI_LONG, long);
  BASIC(MPI_LONG_LONG, long long);
  BASIC(MPI_AINT, MPI_Aint);
  BASIC(MPI_C_BOOL, _Bool);
  BASIC(MPI_LONG_DOUBLE, long double);
  BASIC(MPI_C_FLOAT_COMPLEX, float _Complex);
  BASIC(MPI_C_LONG_DOUBLE_COMPLEX, long double _Complex);
  PAIR(MPI_SHORT_INT, short);
  PAIR(MPI_2INT, int);
  PAIR(MPI_LONG_INT, long);
  PAIR(MPI_FLOAT_INT, float);
  PAIR(MPI_DOUBLE_INT, double);
  PAIR(MPI_LONG_DOUBLE_INT, long double);

  char name[MPI_MAX_OBJECT_NAME];
  int length = 0;
  MPI_Type_get_name(MPI_DOUBLE_INT, name, &length);
  CHECK(strcmp(name, "MPI_DOUBLE_INT") == 0);

  MPI_Datatype type, again;
  MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type);
  check_bounds(type, 16, 0, 16);
  MPI_Type_create_f90_real(10, MPI_UNDEFINED, &type);
  MPI_Type_create_f90_real(10, MPI_UNDEFINED, &again);
  CHECK(type == again);
  check_bounds(type, 8, 0, 8);
  MPI_Type_create_f90_integer(3, &type);
  check_bounds(type, 2, 0, 2);
}

static void decoding(void) {
  MPI_Datatype vector, whole, parts[2], element;
  MPI_Type_vector(3, 2, 5, MPI_INT, &vector);
  whole = pair_of(vector, 8, MPI_CHAR, 100);
  MPI_Type_free(&vector);
  CHECK(vector == MPI_DATATYPE_NULL);

  int integers = 0, addresses = 0, types = 0, combiner = 0, values[3];
  MPI_Aint offsets[2];
  MPI_Type_get_envelope(whole, &integers, &addresses, &types, &combiner);
  CHECK(integers == 3 && addresses == 2 && types == 2 && combiner == MPI_COMBINER_STRUCT);
  MPI_Type_get_contents(whole, 3, 2, 2, values, offsets, parts);
  CHECK(values[0] == 2 && values[2] == 1 && offsets[1] == 100 && parts[1] == MPI_CHAR);
  MPI_Type_free(&whole);

  MPI_Type_get_envelope(parts[0], &integers, &addresses, &types, &combiner);
  CHECK(integers == 3 && addresses == 0 && types == 1 && combiner == MPI_COMBINER_VECTOR);
  MPI_Type_get_contents(parts[0], 3, 0, 1, values, offsets, &element);
  CHECK(values[0] == 3 && values[1] == 2 && values[2] == 5 && element == MPI_INT);
  MPI_Type_free(&parts[0]);
  MPI_Type_get_envelope(MPI_2INT, &integers, &addresses, &types, &combiner);
  CHECK(types == 0 && combiner == MPI_COMBINER_NAMED);
}

static void partial_elements(void) {
  MPI_Datatype inner = pair_of(MPI_INT, 0, MPI_DOUBLE, 8);
  MPI_Datatype outer = pair_of(inner, 0, inner, 16);
  MPI_Datatype shorter = pair_of(inner, 0, MPI_INT, 16);
  double sent[4] = {0}, received[4];
  MPI_Status status;
  int count = 0;
  MPI_Sendrecv(sent, 1, shorter, 0, 0, received, 1, outer, 0, 0, MPI_COMM_SELF, &status);
  MPI_Get_count(&status, outer, &count);
  CHECK_EQ(count, MPI_UNDEFINED);
  MPI_Get_elements(&status, outer, &count);
  CHECK_EQ(count, 3);
  MPI_Status_set_elements(&status, outer, 8);
  MPI_Get_count(&status, outer, &count);
  if (on_onward()) CHECK_EQ(count, 2); /* MPICH takes the 8 for whole elements. */

  MPI_Count many = 0;
  MPI_Status_set_elements_x(&status, MPI_INT, 1LL << 33);
  MPI_Get_elements_x(&status, MPI_INT, &many);
  CHECK_EQ(many, 1LL << 33);
  MPI_Get_count(&status, MPI_INT, &count);
  CHECK_EQ(count, MPI_UNDEFINED);
  MPI_Type_free(&inner);
  MPI_Type_free(&outer);
  MPI_Type_free(&shorter);
}

static void absolute_addresses_and_early_free(void) {
  static double far;
  int near = world_rank == 0 ? 7 : 0;
  far = world_rank == 0 ? 2.5 : 0;
  MPI_Aint first, second;
  MPI_Get_address(&near, &first);
  MPI_Get_address(&far, &second);
  CHECK_EQ(MPI_Aint_add(first, MPI_Aint_diff(second, first)), second);
  MPI_Datatype type = pair_of(MPI_INT, first, MPI_DOUBLE, second);
  MPI_Request request;
  MPI_Ibcast(MPI_BOTTOM, 1, type, 0, MPI_COMM_WORLD, &request);
  MPI_Type_free(&type);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(near == 7 && far == 2.5);
}

static void empty_and_huge_types(void) {
  MPI_Datatype empty, row, huge;
  MPI_Type_vector(0, 3, 5, MPI_INT, &empty);
  check_bounds(empty, 0, 0, 0);
  MPI_Type_free(&empty);

  MPI_Count size = 0, lower = 0, extent = 0;
  MPI_Type_contiguous(1 << 20, MPI_DOUBLE, &row);
  MPI_Type_vector(1 << 20, 1, 2, row, &huge);
  MPI_Type_size_x(huge, &size);
  MPI_Type_get_extent_x(huge, &lower, &extent);
  CHECK(size == 1LL << 43 && extent == (1LL << 44) - (1LL << 23));
  check_bounds(huge, MPI_UNDEFINED, 0, extent);
  MPI_Type_free(&row);
  MPI_Type_free(&huge);
}

static void external32(void) {
  struct record {
    short small;
    long wide;
    double real;
  } in = {0x0102, -2, 1.0}, out = {0, 0, 0};
  MPI_Datatype type;
  MPI_Type_create_struct(
      3, (int[]){1, 1, 1},
      (MPI_Aint[]){0, offsetof(struct record, wide), offsetof(struct record, real)},
      (MPI_Datatype[]){MPI_SHORT, MPI_LONG, MPI_DOUBLE}, &type);
  MPI_Type_commit(&type);
  char bytes[16];
  MPI_Aint size = 0, position = 0;
  MPI_Pack_external_size("external32", 1, type, &size);
  CHECK_EQ(size, 14);
  MPI_Pack_external("external32", &in, 1, type, bytes, 16, &position);
  CHECK(position == 14 && memcmp(bytes, "\x01\x02\xff\xff\xff\xfe\x3f\xf0\0\0\0\0\0\0", 14) == 0);
  position = 0;
  MPI_Unpack_external("external32", bytes, 14, &position, &out, 1, type);
  CHECK(out.small == in.small && out.wide == -2 && out.real == 1.0);
  MPI_Type_free(&type);
}

static void extended_external32(void) {
  const long double third = -1.0L / 3;
  long double back = 0;
  char bytes[16];
  MPI_Aint position = 0;
  MPI_Pack_external("external32", &third, 1, MPI_LONG_DOUBLE, bytes, 16, &position);
  CHECK(memcmp(bytes, "\xbf\xfd\x55\x55\x55\x55\x55\x55\x55", 9) == 0);
  position = 0;
  MPI_Unpack_external("external32", bytes, 16, &position, &back, 1, MPI_LONG_DOUBLE);
  CHECK(back == third);
  position = 0;
  CHECK_ERROR(MPI_Pack_external("external32", &(long){LONG_MAX}, 1, MPI_LONG, bytes, 16, &position),
              MPI_ERR_CONVERSION);
}

/* Markers outlast further constructors, and switch the padding off. */
static void explicit_bounds(void) {
  MPI_Datatype resized, type;
  MPI_Type_create_resized(MPI_INT, -3, 9, &resized);
  type = pair_of(resized, 0, MPI_DOUBLE, 40);
  check_bounds(type, 12, -3, 9);
  MPI_Type_free(&type);
  MPI_Type_free(&resized);
#ifdef MPI_UB
  MPI_Datatype twice;
  MPI_Aint bound = 0;
  MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-3, 0, 6},
                  (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &type);
  MPI_Type_hvector(2, 1, 9, type, &twice);
  MPI_Type_lb(twice, &bound);
  CHECK_EQ(bound, -3);
  MPI_Type_ub(twice, &bound);
  CHECK_EQ(bound, 15);
  MPI_Type_extent(twice, &bound);
  CHECK_EQ(bound, 18);
  MPI_Type_free(&type);
  MPI_Type_free(&twice);
#endif
}

static void bad_input(void) {
  MPI_Datatype type = MPI_INT, row, stale;
  int values[4] = {0}, position = 0;
  CHECK_ERROR(MPI_Type_free(&type), MPI_ERR_TYPE);
  CHECK_ERROR(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
  CHECK_ERROR(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE);
  CHECK_ERROR(MPI_Type_vector(1, -1, 1, MPI_INT, &type), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Type_indexed(2, NULL, values, MPI_INT, &type), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Type_create_hvector(INT_MAX, 1, LONG_MAX / 4, MPI_INT, &type), MPI_ERR_ARG);
  CHECK_ERROR(
      MPI_Type_create_subarray(1, (int[]){4}, (int[]){3}, (int[]){2}, MPI_ORDER_C, MPI_INT, &type),
      MPI_ERR_ARG);
  CHECK_ERROR(MPI_Type_create_darray(4, 0, 1, (int[]){8}, (int[]){MPI_DISTRIBUTE_BLOCK}, (int[]){1},
                                     (int[]){4}, MPI_ORDER_C, MPI_INT, &type),
              MPI_ERR_ARG);
  CHECK_ERROR(MPI_Type_match_size(MPI_TYPECLASS_REAL, 3, &type), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Get_count(MPI_STATUS_IGNORE, MPI_INT, &position), MPI_ERR_ARG);
  CHECK(type == MPI_DATATYPE_NULL);

  MPI_Type_contiguous(2, MPI_INT, &row);
  CHECK_ERROR(MPI_Pack(values, 1, row, values + 2, 8, &position, MPI_COMM_SELF), MPI_ERR_TYPE);
  MPI_Type_commit(&row);
  CHECK_ERROR(MPI_Pack(values, 1, row, values + 2, 7, &position, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
  CHECK_ERROR(MPI_Unpack(values, 7, &position, values + 2, 1, row, MPI_COMM_SELF),
              MPI_ERR_TRUNCATE);
  CHECK_EQ(position, 0);
  CHECK_ERROR(MPI_Type_get_contents(row, 0, 0, 1, values, NULL, &type), MPI_ERR_ARG);
  stale = row;
  MPI_Type_free(&row);
  CHECK_ERROR(MPI_Type_size(stale, &position), MPI_ERR_TYPE);
}

int main(void) {
  test_begin();
  predefined_types();
  decoding();
  partial_elements();
  absolute_addresses_and_early_free();
  empty_and_huge_types();
  if (on_onward()) {
    test_return_errors();
    external32(); /* MPICH 5.0 crashes on a structure. */
    extended_external32();
    explicit_bounds();
    bad_input();
  }
  return test_end();
}
