#pragma once

// Checks of the arguments that one rank can judge alone. Each throws error (invalid_argument).

#include <cstddef>
#include <string>

#include <onward/communicator.hpp>
#include <onward/reduction.hpp>

#include "collectives/record.hpp"

namespace onward::detail {

[[noreturn]] void reject(collective_kind kind, const std::string& cause);

[[noreturn]] void reject_rank(collective_kind kind, const communicator& comm, int rank,
                              const char* role);
[[noreturn]] void reject_sizes(collective_kind kind, std::size_t in, std::size_t out);
[[noreturn]] void reject_block_count(collective_kind kind, int ranks, std::size_t count);
[[noreturn]] void reject_elements(collective_kind kind, const reduction& op, std::size_t size);

/// `role` is what the rank is to the call, such as "root".
inline void check_rank(collective_kind kind, const communicator& comm, int rank, const char* role) {
  if (rank < 0 || rank >= comm.size()) reject_rank(kind, comm, rank, role);
}
inline void check_same_size(collective_kind kind, std::size_t in, std::size_t out) {
  if (in != out) reject_sizes(kind, in, out);
}
/// Most reductions are of one element, and a division takes a tenth of their time.
inline std::size_t elements_in(std::size_t size, const reduction& op) noexcept {
  return size == op.element_size() ? 1 : size / op.element_size();
}
inline void check_elements(collective_kind kind, const reduction& op, std::size_t size) {
  if (!op || (size != 0 &&
              (op.element_size() == 0 || elements_in(size, op) * op.element_size() != size))) {
    reject_elements(kind, op, size);
  }
}
inline void check_block_count(collective_kind kind, int ranks, std::size_t count) {
  if (count != static_cast<std::size_t>(ranks)) reject_block_count(kind, ranks, count);
}
void check_equal_blocks(collective_kind kind, int ranks, const const_buffer& all);
inline void check_one_group(collective_kind kind, const communicator& comm) {
  if (comm.is_inter()) reject(kind, "it takes no intercommunicator; merge its groups first");
}

}  // namespace onward::detail
