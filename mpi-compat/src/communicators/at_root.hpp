#pragma once

// For calls in which most arguments mean something only at one rank.

#include <array>
#include <cstdio>

#include "collectives/call.hpp"

namespace onward::mpi {

/// Runs `check` at the root alone. If it fails, every rank fails alike, and none is left waiting.
template <class Check>
void check_at_root(const comm_object& comm, int root, call_site site, Check check) {
  checked_root(one_group_of(comm), root);
  struct {
    int code = MPI_SUCCESS;
    std::array<char, 252> cause{};
  } verdict;
  try {
    if (comm.native.rank() == root) check();
  } catch (const failure& what) {
    verdict.code = what.code();
    std::snprintf(verdict.cause.data(), verdict.cause.size(), "%s", what.what());
  }
  blocking::broadcast(comm.native, {&verdict, sizeof verdict}, root, site);
  if (verdict.code != MPI_SUCCESS) throw failure(verdict.code, verdict.cause.data());
}

}  // namespace onward::mpi
