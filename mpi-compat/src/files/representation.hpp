#pragma once

#include <string>
#include <string_view>

#include "data/datatype.hpp"

namespace onward::mpi {

/// The program's side of an access: `count` elements of `type` at `base`, which `data` describes.
struct typed_data {
  const void* base;
  std::size_t count;
  const datatype_object& type;
  mutable_buffer data;
};

/// How a file holds numbers. This one holds them as memory does.
class representation {
 public:
  explicit representation(std::string_view called) : name(called) {}
  virtual ~representation() = default;

  /// Whether an access must go through encode() and decode().
  [[nodiscard]] virtual bool converts(bool /*reading*/) const noexcept { return false; }
  /// The size of one element in the file, and where its bytes lie if it describes the file.
  [[nodiscard]] virtual std::size_t size_of(const datatype_object& type) const {
    return type.shape.size();
  }
  [[nodiscard]] virtual layout shape_of(const datatype_object& type) const { return type.shape; }

  virtual void encode(const typed_data& /*from*/, std::byte* /*to*/) const {}
  /// Converts as many basic elements as `size` bytes hold, and returns their size in memory.
  virtual std::size_t decode(std::byte* /*from*/, std::size_t size,
                             const typed_data& /*to*/) const {
    return size;
  }

  const std::string name;
};

/// Fails if there is none. They last as long as the process.
const representation& representation_named(std::string_view name);

}  // namespace onward::mpi
