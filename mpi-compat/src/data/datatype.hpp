#pragma once

#include <cstddef>

#include <onward/layout.hpp>

#include "core/object.hpp"

namespace onward::mpi {

class datatype_object final : public annotated {
 public:
  using handle_type = MPI_Datatype;
  static constexpr handle_kind kind = handle_kind::datatype;

  layout shape;
  bool committed = false;
};

/// MPI_Init calls it.
void define_predefined_datatypes();

/// A datatype that is fit for communication.
inline const datatype_object& committed_type(MPI_Datatype handle) {
  const auto& type = lookup<datatype_object>(handle);
  if (!type.committed) fail(MPI_ERR_TYPE, "the datatype is not committed; call MPI_Type_commit");
  return type;
}

/// The checked form of a (buffer, count, datatype) triple. If the result has a shape, then `type`
/// must outlive its use: keep a ref to it.
inline mutable_buffer buffer_of(const void* base, MPI_Count count, const datatype_object& type) {
  const mutable_buffer buffer = type.shape.view(const_cast<void*>(base), checked_count(count));
  if (base == MPI_IN_PLACE) fail(MPI_ERR_BUFFER, "MPI_IN_PLACE is not allowed for this buffer");
  if (base == nullptr && buffer.size != 0 && type.shape.true_lower_bound() == 0) {
    fail(MPI_ERR_BUFFER, "the buffer is a null pointer, but the count is not 0");
  }
  return buffer;
}

}  // namespace onward::mpi
