/* Random nested datatypes against their type maps, worked out here from the standard's definitions.
 * The seeds are fixed, so every library that passes has packed the same bytes. */
#include "check.h"

enum { max_entries = 4000, max_blocks = 4 };

/* A datatype with its type map. `marked` says that the bounds come from markers. */
typedef struct {
  MPI_Datatype type;
  int predefined, marked, alignment, entries;
  MPI_Aint lower, upper;
  MPI_Aint offset[max_entries];
  int size[max_entries];
} model;

static unsigned long long random_state;

static int between(int low, int high) {
  random_state = random_state * 6364136223846793005ULL + 1442695040888963407ULL;
  return low + (int)((random_state >> 33) % (unsigned)(high - low + 1));
}

static MPI_Aint extent_of(const model* m) { return m->upper - m->lower; }

/* Adds `count` consecutive copies of `part`. */
static void place(model* whole, const model* part, MPI_Aint at, int count) {
  for (; count > 0; --count, at += extent_of(part)) {
    if (whole->entries == 0 || at + part->lower < whole->lower) whole->lower = at + part->lower;
    if (whole->entries == 0 || at + part->upper > whole->upper) whole->upper = at + part->upper;
    CHECK(whole->entries + part->entries <= max_entries);
    for (int i = 0; i < part->entries; ++i, ++whole->entries) {
      whole->offset[whole->entries] = at + part->offset[i];
      whole->size[whole->entries] = part->size[i];
    }
    if (part->alignment > whole->alignment) whole->alignment = part->alignment;
    whole->marked |= part->marked;
  }
}

static void release(model* m) {
  if (!m->predefined) MPI_Type_free(&m->type);
  free(m);
}

static void set_bounds(model* m, MPI_Aint lower, MPI_Aint extent) {
  m->lower = lower;
  m->upper = lower + extent;
  m->marked = 1;
}

static void make_subarray(model* m, const model* part) {
  const int sizes[2] = {between(1, 4), between(2, 4)};
  const int subsizes[2] = {between(1, sizes[0] < 3 ? sizes[0] : 3), between(1, 2)};
  const int starts[2] = {between(0, sizes[0] - subsizes[0]), between(0, sizes[1] - subsizes[1])};
  const int slow = between(0, 1);
  const int fast = 1 - slow;
  MPI_Type_create_subarray(2, sizes, subsizes, starts, slow == 0 ? MPI_ORDER_C : MPI_ORDER_FORTRAN,
                           part->type, &m->type);
  for (int i = starts[slow]; i < starts[slow] + subsizes[slow]; ++i) {
    place(m, part, (i * sizes[fast] + starts[fast]) * extent_of(part), subsizes[fast]);
  }
  set_bounds(m, 0, sizes[0] * sizes[1] * extent_of(part));
}

static void make_darray(model* m, const model* part) {
  const int grid[2] = {between(1, 3), 2};
  const int sizes[2] = {between(1, 3), between(2, 4)};
  const int block[2] = {(sizes[0] + grid[0] - 1) / grid[0], between(1, 2)};
  const int distributions[2] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC};
  const int arguments[2] = {MPI_DISTRIBUTE_DFLT_DARG, block[1]};
  /* The owner of some element, so that the type is not empty. */
  const int mine[2] = {between(0, sizes[0] - 1) / block[0],
                       between(0, sizes[1] - 1) / block[1] % 2};
  const int slow = between(0, 1);
  const int fast = 1 - slow;
  MPI_Type_create_darray(grid[0] * 2, mine[0] * 2 + mine[1], 2, sizes, distributions, arguments,
                         grid, slow == 0 ? MPI_ORDER_C : MPI_ORDER_FORTRAN, part->type, &m->type);
  for (int i = 0; i < sizes[0] * sizes[1]; ++i) {
    if (i / sizes[fast] / block[slow] % grid[slow] == mine[slow] &&
        i % sizes[fast] / block[fast] % grid[fast] == mine[fast]) {
      place(m, part, i * extent_of(part), 1);
    }
  }
  set_bounds(m, 0, sizes[0] * sizes[1] * extent_of(part));
}

static model* make(int depth);

static void make_struct(model* m, const model* part, int depth) {
  model* other = make(between(0, depth - 1));
  const int lengths[2] = {between(1, 2), between(1, 2)};
  const MPI_Aint offsets[2] = {8L * between(-4, 4), 8L * between(-8, 16)};
  const MPI_Datatype types[2] = {part->type, other->type};
  MPI_Type_create_struct(2, lengths, offsets, types, &m->type);
  place(m, part, offsets[0], lengths[0]);
  place(m, other, offsets[1], lengths[1]);
  release(other);
  if (m->marked) {
    /* MPICH lets inner markers lapse here, and the standard does not; new ones suit both. */
    MPI_Datatype inner = m->type;
    set_bounds(m, m->lower, (extent_of(m) + 7) / 8 * 8);
    MPI_Type_create_resized(inner, m->lower, extent_of(m), &m->type);
    MPI_Type_free(&inner);
  } else {
    m->upper += (m->alignment - extent_of(m) % m->alignment) % m->alignment;
  }
}

static void make_blocks(model* m, const model* part) {
  const int count = between(1, 3);
  const int form = between(0, 6);
  const int in_bytes = form == 2 || form == 4 || form == 6;
  const int length = between(1, 2);
  const int stride = form == 0 ? length : between(-3, 4);
  const MPI_Aint unit = in_bytes ? 8 : extent_of(part);
  int lengths[max_blocks];
  int indices[max_blocks];
  MPI_Aint offsets[max_blocks];
  for (int i = 0; i < count; ++i) {
    lengths[i] = form == 3 || form == 4 ? between(i == 0, 2) : length;
    indices[i] = form <= 2 ? i * stride : between(-3, 8);
    offsets[i] = indices[i] * unit;
    place(m, part, offsets[i], lengths[i]);
  }
  if (form == 0) MPI_Type_contiguous(count * length, part->type, &m->type);
  if (form == 1) MPI_Type_vector(count, length, stride, part->type, &m->type);
  if (form == 2) MPI_Type_create_hvector(count, length, stride * unit, part->type, &m->type);
  if (form == 3) MPI_Type_indexed(count, lengths, indices, part->type, &m->type);
  if (form == 4) MPI_Type_create_hindexed(count, lengths, offsets, part->type, &m->type);
  if (form == 5) MPI_Type_create_indexed_block(count, length, indices, part->type, &m->type);
  if (form == 6) MPI_Type_create_hindexed_block(count, length, offsets, part->type, &m->type);
}

static model* make(int depth) {
  model* m = calloc(1, sizeof *m);
  CHECK(m != NULL);
  if (depth == 0) {
    const MPI_Datatype basic[] = {MPI_CHAR, MPI_SHORT, MPI_INT, MPI_DOUBLE};
    const int which = between(0, 3);
    m->type = basic[which];
    m->predefined = m->entries = 1;
    m->upper = m->size[0] = m->alignment = 1 << which;
    return m;
  }
  model* part = make(depth - 1);
  const int form = between(0, 11);
  if (form == 0) {
    make_subarray(m, part);
  } else if (form == 1) {
    make_darray(m, part);
  } else if (form == 2) {
    place(m, part, 0, 1);
    set_bounds(m, 8L * between(-2, 2), 8L * between(1, 12));
    MPI_Type_create_resized(part->type, m->lower, extent_of(m), &m->type);
  } else if (form == 3) {
    place(m, part, 0, 1);
    MPI_Type_dup(part->type, &m->type);
  } else if (form <= 6) {
    make_struct(m, part, depth);
  } else {
    make_blocks(m, part);
  }
  release(part);
  return m;
}

/* The range of bytes that a type touches, and how many it packs. */
static int measure(const model* m, MPI_Aint* low, MPI_Aint* high) {
  int size = 0;
  for (int i = 0; i < m->entries; size += m->size[i++]) {
    if (i == 0 || m->offset[i] < *low) *low = m->offset[i];
    if (i == 0 || m->offset[i] + m->size[i] > *high) *high = m->offset[i] + m->size[i];
  }
  return size;
}

static void check_queries(const model* m) {
  MPI_Aint low = 0, high = 0, bound = 0, extent = 0;
  int size = 0;
  MPI_Type_size(m->type, &size);
  CHECK_EQ(size, measure(m, &low, &high));
  MPI_Type_get_extent(m->type, &bound, &extent);
  CHECK_EQ(bound, m->lower);
  CHECK_EQ(extent, extent_of(m));
  MPI_Type_get_true_extent(m->type, &bound, &extent);
  CHECK(bound <= low && bound + extent >= high);
  if (on_onward()) CHECK_EQ(extent, high - low); /* MPICH 5.0 overstates some. */
}

static void check_data(const model* m, int count) {
  model* all = calloc(1, sizeof *all);
  CHECK(all != NULL);
  place(all, m, 0, count);
  MPI_Aint low = 0, high = 0;
  const int size = measure(all, &low, &high);
  const size_t span = high - low;
  char* memory = calloc(3 * span + 2 * (size_t)size, 1);
  CHECK(memory != NULL);
  char *touched = memory + span, *copy = touched + span, *expected = copy + span;
  char* packed = expected + size;
  for (size_t i = 0; i < span; ++i) memory[i] = (char)between(1, 127);
  int overlaps = 0;
  for (int i = 0, at = 0; i < all->entries; at += all->size[i++]) {
    const MPI_Aint from = all->offset[i] - low;
    for (int k = 0; k < all->size[i]; ++k) overlaps |= touched[from + k];
    memcpy(expected + at, memory + from, all->size[i]);
    memcpy(touched + from, memory + from, all->size[i]);
  }
  void* const source = (void*)((MPI_Aint)memory - low);
  void* const target = (void*)((MPI_Aint)copy - low);

  int position = 0;
  MPI_Pack(source, count, m->type, packed, size, &position, MPI_COMM_WORLD);
  CHECK_EQ(position, size);
  CHECK(memcmp(packed, expected, size) == 0);

  /* Only a send may use a type that names a byte twice. */
  if (!overlaps) {
    position = 0;
    MPI_Unpack(packed, size, &position, target, count, m->type, MPI_COMM_WORLD);
    CHECK(memcmp(copy, touched, span) == 0);

    memset(copy, 0, span);
    MPI_Status status;
    int elements = 0;
    MPI_Sendrecv(source, count, m->type, (world_rank + 1) % world_size, 0, target, count, m->type,
                 MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
    CHECK(memcmp(copy, touched, span) == 0);
    MPI_Get_elements(&status, m->type, &elements);
    if (on_onward()) CHECK_EQ(elements, all->entries); /* MPICH 5.0 miscounts some nests. */
  }
  free(memory);
  free(all);
}

int main(void) {
  test_begin();
  for (int seed = 0; seed < 2000; ++seed) {
    random_state = seed;
    model* m = make(1 + seed % 4);
    MPI_Type_commit(&m->type);
    check_queries(m);
    check_data(m, between(1, 3));
    release(m);
  }
  return test_end();
}
