#include <algorithm>
#include <type_traits>

#include "core/entry.hpp"
#include "core/status.hpp"
#include "data/type_maps.hpp"

namespace onward::mpi {

namespace {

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

template <class T, class From>
void copy_contents(const std::vector<From>& values, T* array, MPI_Count room, const char* name) {
  if (values.empty()) return;
  if (array == nullptr || std::cmp_less(room, values.size())) {
    fail(MPI_ERR_ARG, "%s needs room for %zu; ask MPI_Type_get_envelope", name, values.size());
  }
  if constexpr (std::is_same_v<From, ref<datatype_object>>) {
    for (const From& part : values) *array++ = share_type(*part);
  } else {
    std::ranges::copy(values, array);
  }
}

void need_small_counts(const datatype_object& type) {
  if (type.recipe.large_counts.empty()) return;
  fail(MPI_ERR_TYPE,
       "a _c constructor made the datatype, so only this call's _c form can decode it");
}

}  // namespace

void mpi_type_size(const datatype_object& type, MPI_Count& size) { size = type.shape.size(); }

void mpi_type_get_extent(const datatype_object& type, MPI_Count& lower_bound, MPI_Count& extent) {
  lower_bound = type.shape.lower_bound();
  extent = type.shape.extent();
}

void mpi_type_get_true_extent(const datatype_object& type, MPI_Count& lower_bound,
                              MPI_Count& extent) {
  lower_bound = type.shape.true_lower_bound();
  extent = type.shape.true_extent();
}

void mpi_type_get_envelope_c(const datatype_object& type, MPI_Count& integers, MPI_Count& addresses,
                             MPI_Count& large_counts, MPI_Count& types, int& combiner) {
  integers = std::ssize(type.recipe.integers);
  addresses = std::ssize(type.recipe.addresses);
  large_counts = std::ssize(type.recipe.large_counts);
  types = std::ssize(type.recipe.types);
  combiner = type.recipe.combiner;
}

void mpi_type_get_envelope(const datatype_object& type, int& integers, int& addresses, int& types,
                           int& combiner) {
  need_small_counts(type);
  integers = static_cast<int>(type.recipe.integers.size());
  addresses = static_cast<int>(type.recipe.addresses.size());
  types = static_cast<int>(type.recipe.types.size());
  combiner = type.recipe.combiner;
}

void mpi_type_get_contents_c(const datatype_object& type, MPI_Count max_integers,
                             MPI_Count max_addresses, MPI_Count max_large_counts,
                             MPI_Count max_types, int* integers, MPI_Aint* addresses,
                             MPI_Count* large_counts, MPI_Datatype* types) {
  const type_recipe& recipe = type.recipe;
  if (recipe.combiner == MPI_COMBINER_NAMED) fail(MPI_ERR_TYPE, "a named datatype has no contents");
  copy_contents(recipe.integers, integers, max_integers, "array_of_integers");
  copy_contents(recipe.addresses, addresses, max_addresses, "array_of_addresses");
  copy_contents(recipe.large_counts, large_counts, max_large_counts, "array_of_large_counts");
  copy_contents(recipe.types, types, max_types, "array_of_datatypes");
}

void mpi_type_get_contents(const datatype_object& type, int max_integers, int max_addresses,
                           int max_types, int* integers, MPI_Aint* addresses, MPI_Datatype* types) {
  need_small_counts(type);
  mpi_type_get_contents_c(type, max_integers, max_addresses, 0, max_types, integers, addresses,
                          nullptr, types);
}

void mpi_get_count(const MPI_Status* status, const datatype_object& type, MPI_Count& count) {
  const std::size_t bytes = abi::byte_count(real_status(status));
  const std::size_t size = type.shape.size();
  if (size == 0) {
    count = bytes == 0 ? 0 : MPI_UNDEFINED;
  } else {
    count = bytes % size == 0 ? static_cast<MPI_Count>(bytes / size) : MPI_UNDEFINED;
  }
}

void mpi_get_elements(const MPI_Status* status, const datatype_object& type, MPI_Count& count) {
  const auto elements = convert_prefix(type, abi::byte_count(real_status(status)), in_packed_bytes,
                                       in_basic_elements);
  count = elements ? static_cast<MPI_Count>(*elements) : MPI_UNDEFINED;
}

void mpi_status_set_elements(MPI_Status* status, const datatype_object& type, MPI_Count count) {
  MPI_Status& target = real_status(status);
  const auto bytes = convert_prefix(type, checked_count(count), in_basic_elements, in_packed_bytes);
  if (!bytes) fail(MPI_ERR_COUNT, "the datatype has no elements, so the count must be 0");
  abi::store(target, *bytes, abi::cancelled(target));
}

void mpi_get_address(const void* location, MPI_Aint& address) {
  address = reinterpret_cast<MPI_Aint>(location);
}

MPI_Aint mpi_aint_add(MPI_Aint base, MPI_Aint displacement) {
  return static_cast<MPI_Aint>(static_cast<std::uintptr_t>(base) + displacement);
}

MPI_Aint mpi_aint_diff(MPI_Aint first, MPI_Aint second) {
  return static_cast<MPI_Aint>(static_cast<std::uintptr_t>(first) - second);
}

// MPI 3.0 removed these, but programs still call them.

void mpi_type_extent(const datatype_object& type, MPI_Aint& extent) {
  extent = type.shape.extent();
}

void mpi_type_lb(const datatype_object& type, MPI_Aint& displacement) {
  displacement = type.shape.lower_bound();
}

void mpi_type_ub(const datatype_object& type, MPI_Aint& displacement) {
  const layout& shape = type.shape;
  displacement = shape.lower_bound() + shape.extent();
}

}  // namespace onward::mpi
