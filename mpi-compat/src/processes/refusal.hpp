#pragma once

#include <onward/error.hpp>

#include "core/failure.hpp"

namespace onward::mpi {

/// Runs a call of the runtime, and gives `error_class` to what that refuses.
template <class Call>
auto refused_as(int error_class, Call call) try {
  return call();
} catch (const error& refusal) {
  if (refusal.code() != errc::invalid_argument) throw;
  throw failure(error_class, refusal.what());
}

}  // namespace onward::mpi
