#pragma once

#include <functional>

#include "data/datatype.hpp"

namespace onward::mpi {

using basic_size = std::function<std::size_t(const datatype_object& basic)>;

/// The layout that `type` would have if its basic types had other sizes, as they may in a file.
/// Displacements that were given in elements scale with them, and those in bytes do not.
layout stored_shape(const datatype_object& type, const basic_size& size_of);

}  // namespace onward::mpi
