#pragma once

// The standard's portable representation: packed, big-endian, with fixed sizes.

#include <cstddef>

#include "data/datatype.hpp"

namespace onward::mpi {

/// Writes count * type.external_size bytes for the `count` elements that `from` holds. An integer
/// that is too large for its external size fails with MPI_ERR_CONVERSION.
void to_external32(const const_buffer& from, std::size_t count, const datatype_object& type,
                   std::byte* to);

/// The reverse, for as many basic elements as `size` bytes hold. Returns their packed size.
std::size_t from_external32(const std::byte* from, std::size_t size, const datatype_object& type,
                            const mutable_buffer& to);

}  // namespace onward::mpi
