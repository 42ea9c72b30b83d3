#include <algorithm>
#include <climits>

#include "core/entry.hpp"
#include "core/status.hpp"
#include "data/type_maps.hpp"

namespace onward::mpi {

namespace {

int int_or_undefined(MPI_Count value) {
  return value <= INT_MAX ? static_cast<int>(value) : MPI_UNDEFINED;
}

/// Measures a prefix of an array of `type` in one unit, given its length in another. Empty if it
/// ends inside a basic element.
template <class From, class To>
std::optional<std::size_t> convert_prefix(const datatype_object& type, std::size_t length,
                                          From from, To to) {
  std::size_t converted = 0;
  for (const datatype_object* level = &type; length != 0;) {
    if (from(*level) == 0) return std::nullopt;
    converted += length / from(*level) * to(*level);
    length %= from(*level);
    if (length != 0 && level->members.empty()) return std::nullopt;
    for (const auto& [part, count] : level->members) {
      if (length < count * from(*part)) {
        level = part.get();
        break;
      }
      length -= count * from(*part);
      converted += count * to(*part);
    }
  }
  return converted;
}

std::size_t in_packed_bytes(const datatype_object& type) { return type.shape.size(); }
std::size_t in_basic_elements(const datatype_object& type) { return type.basic_elements; }

MPI_Count elements_received(const MPI_Status* status, MPI_Datatype type) {
  const auto elements = convert_prefix(type_of(type), abi::byte_count(real_status(status)),
                                       in_packed_bytes, in_basic_elements);
  return elements ? static_cast<MPI_Count>(*elements) : MPI_UNDEFINED;
}

void set_elements(MPI_Status* status, MPI_Datatype type, MPI_Count count) {
  MPI_Status& target = real_status(status);
  const auto bytes =
      convert_prefix(type_of(type), checked_count(count), in_basic_elements, in_packed_bytes);
  if (!bytes) fail(MPI_ERR_COUNT, "the datatype has no elements, so the count must be 0");
  abi::store(target, *bytes, abi::cancelled(target));
}

template <class T>
void get_bounds(MPI_Datatype type, T* lower_bound, T* extent) {
  const layout& shape = type_of(type).shape;
  required(lower_bound, "lb") = shape.lower_bound();
  required(extent, "extent") = shape.extent();
}

template <class T>
void get_true_bounds(MPI_Datatype type, T* lower_bound, T* extent) {
  const layout& shape = type_of(type).shape;
  required(lower_bound, "true_lb") = shape.true_lower_bound();
  required(extent, "true_extent") = shape.true_extent();
}

void need_room(const void* array, int room, std::size_t needed, const char* name) {
  if (needed == 0) return;
  if (array == nullptr || std::cmp_less(room, needed)) {
    fail(MPI_ERR_ARG, "%s needs room for %zu; ask MPI_Type_get_envelope", name, needed);
  }
}

}  // namespace

ONWARD_MPI(Type_size, MPI_Datatype type, int* size) {
  return guarded([&] { required(size, "size") = int_or_undefined(type_of(type).shape.size()); });
}

ONWARD_MPI(Type_size_x, MPI_Datatype type, MPI_Count* size) {
  return guarded([&] { required(size, "size") = type_of(type).shape.size(); });
}

ONWARD_MPI(Type_get_extent, MPI_Datatype type, MPI_Aint* lower_bound, MPI_Aint* extent) {
  return guarded([&] { get_bounds(type, lower_bound, extent); });
}

ONWARD_MPI(Type_get_extent_x, MPI_Datatype type, MPI_Count* lower_bound, MPI_Count* extent) {
  return guarded([&] { get_bounds(type, lower_bound, extent); });
}

ONWARD_MPI(Type_get_true_extent, MPI_Datatype type, MPI_Aint* lower_bound, MPI_Aint* extent) {
  return guarded([&] { get_true_bounds(type, lower_bound, extent); });
}

ONWARD_MPI(Type_get_true_extent_x, MPI_Datatype type, MPI_Count* lower_bound, MPI_Count* extent) {
  return guarded([&] { get_true_bounds(type, lower_bound, extent); });
}

ONWARD_MPI(Type_get_envelope, MPI_Datatype type, int* integers, int* addresses, int* types,
           int* combiner) {
  return guarded([&] {
    const type_recipe& recipe = type_of(type).recipe;
    required(integers, "num_integers") = static_cast<int>(recipe.integers.size());
    required(addresses, "num_addresses") = static_cast<int>(recipe.addresses.size());
    required(types, "num_datatypes") = static_cast<int>(recipe.types.size());
    required(combiner, "combiner") = recipe.combiner;
  });
}

ONWARD_MPI(Type_get_contents, MPI_Datatype type, int max_integers, int max_addresses, int max_types,
           int* integers, MPI_Aint* addresses, MPI_Datatype* types) {
  return guarded([&] {
    const type_recipe& recipe = type_of(type).recipe;
    if (recipe.combiner == MPI_COMBINER_NAMED) {
      fail(MPI_ERR_TYPE, "a named datatype has no contents");
    }
    need_room(integers, max_integers, recipe.integers.size(), "array_of_integers");
    need_room(addresses, max_addresses, recipe.addresses.size(), "array_of_addresses");
    need_room(types, max_types, recipe.types.size(), "array_of_datatypes");
    std::ranges::copy(recipe.integers, integers);
    std::ranges::copy(recipe.addresses, addresses);
    for (const ref<datatype_object>& part : recipe.types) *types++ = share_type(*part);
  });
}

ONWARD_MPI(Get_count, const MPI_Status* status, MPI_Datatype type, int* count) {
  return guarded([&] {
    const std::size_t bytes = abi::byte_count(real_status(status));
    const std::size_t size = type_of(type).shape.size();
    if (size == 0) {
      required(count, "count") = bytes == 0 ? 0 : MPI_UNDEFINED;
    } else {
      required(count, "count") = bytes % size == 0 ? int_or_undefined(bytes / size) : MPI_UNDEFINED;
    }
  });
}

ONWARD_MPI(Get_elements, const MPI_Status* status, MPI_Datatype type, int* count) {
  return guarded(
      [&] { required(count, "count") = int_or_undefined(elements_received(status, type)); });
}

ONWARD_MPI(Get_elements_x, const MPI_Status* status, MPI_Datatype type, MPI_Count* count) {
  return guarded([&] { required(count, "count") = elements_received(status, type); });
}

ONWARD_MPI(Status_set_elements, MPI_Status* status, MPI_Datatype type, int count) {
  return guarded([&] { set_elements(status, type, count); });
}

ONWARD_MPI(Status_set_elements_x, MPI_Status* status, MPI_Datatype type, MPI_Count count) {
  return guarded([&] { set_elements(status, type, count); });
}

ONWARD_MPI(Get_address, const void* location, MPI_Aint* address) {
  return guarded([&] { required(address, "address") = reinterpret_cast<MPI_Aint>(location); });
}

ONWARD_MPI_RETURNING(MPI_Aint, Aint_add, MPI_Aint base, MPI_Aint displacement) {
  return static_cast<MPI_Aint>(static_cast<std::uintptr_t>(base) + displacement);
}

ONWARD_MPI_RETURNING(MPI_Aint, Aint_diff, MPI_Aint first, MPI_Aint second) {
  return static_cast<MPI_Aint>(static_cast<std::uintptr_t>(first) - second);
}

// MPI 3.0 removed these, but programs still call them.

ONWARD_MPI(Address, const void* location, MPI_Aint* address) {
  return guarded([&] { required(address, "address") = reinterpret_cast<MPI_Aint>(location); });
}

ONWARD_MPI(Type_extent, MPI_Datatype type, MPI_Aint* extent) {
  return guarded([&] { required(extent, "extent") = type_of(type).shape.extent(); });
}

ONWARD_MPI(Type_lb, MPI_Datatype type, MPI_Aint* displacement) {
  return guarded(
      [&] { required(displacement, "displacement") = type_of(type).shape.lower_bound(); });
}

ONWARD_MPI(Type_ub, MPI_Datatype type, MPI_Aint* displacement) {
  return guarded([&] {
    const layout& shape = type_of(type).shape;
    required(displacement, "displacement") = shape.lower_bound() + shape.extent();
  });
}

}  // namespace onward::mpi
