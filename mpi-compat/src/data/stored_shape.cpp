#include "data/stored_shape.hpp"

#include <map>

#include "data/type_maps.hpp"

namespace onward::mpi {
namespace {

/// A constructor's numbers, in the order in which it was given them.
std::vector<MPI_Count> arguments_of(const type_recipe& recipe) {
  std::vector<MPI_Count> all(recipe.integers.begin(), recipe.integers.end());
  all.insert(all.end(), recipe.addresses.begin(), recipe.addresses.end());
  const int before = recipe.combiner == MPI_COMBINER_DARRAY     ? 3
                     : recipe.combiner == MPI_COMBINER_SUBARRAY ? 1
                                                                : 0;
  all.insert(all.begin() + before, recipe.large_counts.begin(), recipe.large_counts.end());
  return all;
}

/// Calls a type's constructor again, on other parts.
MPI_Datatype replay(const type_recipe& recipe, std::span<const MPI_Datatype> parts) {
  const std::vector<MPI_Count> all = arguments_of(recipe);
  const std::vector<int> small(all.begin(), all.end());
  const MPI_Count* const a = all.data();
  datatype_object& old = type_of(parts.front());
  MPI_Datatype made = MPI_DATATYPE_NULL;
  switch (recipe.combiner) {
    case MPI_COMBINER_DUP:
      return share_type(old);
    case MPI_COMBINER_CONTIGUOUS:
      mpi_type_contiguous(true, a[0], old, made);
      break;
    case MPI_COMBINER_VECTOR:
      mpi_type_vector(true, a[0], a[1], a[2], old, made);
      break;
    case MPI_COMBINER_HVECTOR:
      mpi_type_create_hvector(true, a[0], a[1], a[2], old, made);
      break;
    case MPI_COMBINER_INDEXED:
      mpi_type_indexed(true, a[0], a + 1, a + 1 + a[0], old, made);
      break;
    case MPI_COMBINER_HINDEXED:
      mpi_type_create_hindexed(true, a[0], a + 1, a + 1 + a[0], old, made);
      break;
    case MPI_COMBINER_INDEXED_BLOCK:
      mpi_type_create_indexed_block(true, a[0], a[1], a + 2, old, made);
      break;
    case MPI_COMBINER_HINDEXED_BLOCK:
      mpi_type_create_hindexed_block(true, a[0], a[1], a + 2, old, made);
      break;
    case MPI_COMBINER_STRUCT:
      mpi_type_create_struct(true, a[0], a + 1, a + 1 + a[0], parts.data(), made);
      break;
    case MPI_COMBINER_RESIZED:
      mpi_type_create_resized(true, old, a[0], a[1], made);
      break;
    case MPI_COMBINER_SUBARRAY:
      mpi_type_create_subarray(true, small[0], a + 1, a + 1 + a[0], a + 1 + 2 * a[0], small.back(),
                               old, made);
      break;
    default: {
      const int* const spread = &small[3 + a[2]];
      mpi_type_create_darray(true, small[0], small[1], small[2], a + 3, spread, spread + a[2],
                             spread + 2 * a[2], small.back(), old, made);
    }
  }
  return made;
}

/// The twin of each type, made of bytes. Their handles end with it.
class twin_types {
 public:
  explicit twin_types(const basic_size& size_of) : size_of_(size_of) {}
  twin_types(const twin_types&) = delete;
  ~twin_types() {
    for (auto& [type, twin] : twins_) unshare_type(twin);
  }

  MPI_Datatype of(const datatype_object& whole) {
    for (std::vector<const datatype_object*> stack{&whole}; !stack.empty();) {
      const datatype_object* const type = stack.back();
      std::vector<MPI_Datatype> parts;
      for (const ref<datatype_object>& part : type->recipe.types) {
        const auto known = twins_.find(part.get());
        known != twins_.end() ? parts.push_back(known->second) : stack.push_back(part.get());
      }
      if (parts.size() != type->recipe.types.size()) continue;
      stack.pop_back();
      if (!twins_.contains(type))
        twins_.emplace(type, parts.empty() ? of_leaf(*type) : replay(type->recipe, parts));
    }
    return twins_.at(&whole);
  }

 private:
  MPI_Datatype of_leaf(const datatype_object& type) {
    std::size_t size = 0;
    walk_signature(type, 1, [&](const datatype_object& basic, std::size_t copies) {
      size += copies * size_of_(basic);
      return true;
    });
    type_map map = copies_of(type_of(MPI_BYTE), layout::bytes(size));
    map.explicit_lower = type.explicit_lower;
    map.explicit_upper = type.explicit_upper;
    return publish_type(std::move(map), {MPI_COMBINER_STRUCT});
  }

  const basic_size& size_of_;
  std::map<const datatype_object*, MPI_Datatype> twins_;
};

}  // namespace

layout stored_shape(const datatype_object& type, const basic_size& size_of) {
  twin_types twins(size_of);
  return type_of(twins.of(type)).shape;
}

}  // namespace onward::mpi
