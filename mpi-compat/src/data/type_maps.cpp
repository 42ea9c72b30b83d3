#include "data/type_maps.hpp"

#include <algorithm>

namespace onward::mpi {

namespace {

/// A type with neither data nor markers has no bounds, and no effect on those of another.
bool has_bounds(const type_map& map) {
  return map.shape.size() != 0 || map.explicit_lower || map.explicit_upper;
}

void add_member(type_map& map, const datatype_object& type, std::size_t count) {
  map.explicit_lower = map.explicit_lower || type.explicit_lower;
  map.explicit_upper = map.explicit_upper || type.explicit_upper;
  if (type.shape.size() == 0) return;
  if (map.members.empty()) map.scalar = type.scalar;
  if (map.scalar != type.scalar) map.scalar.reset();
  map.alignment = std::max(map.alignment, type.alignment);
  map.basic_elements += count * type.basic_elements;
  map.external_size += count * type.external_size;
  map.external_size_differs = map.external_size_differs || type.external_size_differs;
  // An array of an array is one array.
  const type_map::member added =
      type.members.size() == 1
          ? type_map::member{type.members[0].type, count * type.members[0].count}
          : type_map::member{ref(type), count};
  if (!map.members.empty() && map.members.back().type.get() == added.type.get()) {
    map.members.back().count += added.count;
  } else {
    map.members.push_back(added);
  }
}

std::ptrdiff_t within_63_bits(bool overflowed, const std::ptrdiff_t& result) {
  if (overflowed) fail(MPI_ERR_ARG, "the datatype's extent does not fit in 63 bits");
  return result;
}

std::ptrdiff_t moved(std::ptrdiff_t offset, std::ptrdiff_t by) {
  std::ptrdiff_t result = 0;
  return within_63_bits(__builtin_add_overflow(offset, by, &result), result);
}

}  // namespace

std::ptrdiff_t scaled(std::ptrdiff_t count, std::ptrdiff_t extent) {
  std::ptrdiff_t result = 0;
  return within_63_bits(__builtin_mul_overflow(count, extent, &result), result);
}

type_map copies_of(const datatype_object& element, layout shape) {
  type_map map;
  const std::size_t size = element.shape.size();
  // Copies of bare markers leave only their bounds to show that there were any.
  const bool any = size != 0 ? shape.size() != 0 : shape.lower_bound() != 0 || shape.extent() != 0;
  if (!any || !has_bounds(element)) return map;
  add_member(map, element, size != 0 ? shape.size() / size : 0);
  map.shape = std::move(shape);
  return map;
}

type_map structure_of(std::span<const type_field> fields) {
  std::vector<layout::field> parts;
  parts.reserve(fields.size());
  type_map map;
  for (const type_field& field : fields) {
    if (field.count == 0 || !has_bounds(*field.type)) continue;
    parts.push_back({field.offset, field.count, &field.type->shape});
    add_member(map, *field.type, field.count);
  }
  if (parts.empty()) return map;
  const layout whole = layout::concatenated(parts);

  std::ptrdiff_t lower = map.explicit_lower ? PTRDIFF_MAX : whole.lower_bound();
  std::ptrdiff_t upper = map.explicit_upper ? PTRDIFF_MIN : whole.lower_bound() + whole.extent();
  for (const type_field& field : fields) {
    const datatype_object& type = *field.type;
    if (field.count == 0 || !(type.explicit_lower || type.explicit_upper)) continue;
    const layout block = layout::array(type.shape, field.count);
    const std::ptrdiff_t begin = moved(field.offset, block.lower_bound());
    if (type.explicit_lower) lower = std::min(lower, begin);
    if (type.explicit_upper) upper = std::max(upper, moved(begin, block.extent()));
  }
  std::ptrdiff_t extent = moved(upper, scaled(lower, -1));
  const auto alignment = static_cast<std::ptrdiff_t>(map.alignment);
  if (!map.explicit_upper) extent = moved(extent, (alignment - extent % alignment) % alignment);
  map.shape = whole.resized(lower, extent);
  return map;
}

type_map with_bounds(type_map map, std::ptrdiff_t lower_bound, std::ptrdiff_t extent) {
  map.shape = map.shape.resized(lower_bound, extent);
  map.explicit_lower = map.explicit_upper = true;
  return map;
}

}  // namespace onward::mpi
