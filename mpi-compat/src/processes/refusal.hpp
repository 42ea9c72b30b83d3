#pragma once

#include <onward/error.hpp>

#include "collectives/call.hpp"

namespace onward::mpi {

/// Runs a call of the runtime, and gives `error_class` to what that refuses.
template <class Call>
auto refused_as(int error_class, Call call) try {
  return call();
} catch (const error& refusal) {
  if (refusal.code() != errc::invalid_argument) throw;
  throw failure(error_class, refusal.what());
}

/// Whether this rank is the root, at which alone most arguments mean anything.
inline bool speaks_for(const comm_object& comm, int root) {
  return checked_root(one_group_of(comm), root) == comm.native.rank();
}

}  // namespace onward::mpi
