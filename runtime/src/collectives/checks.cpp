#include "collectives/checks.hpp"

#include <onward/layout.hpp>

namespace onward::detail {

void reject(collective_kind kind, const std::string& cause) {
  throw error(errc::invalid_argument, name_of(kind), error::no_peer, cause);
}

void reject_rank(collective_kind kind, const communicator& comm, int rank, const char* role) {
  reject(kind, std::string(role) + " " + std::to_string(rank) +
                   " is not in the communicator, whose ranks are 0 to " +
                   std::to_string(comm.size() - 1));
}

void reject_block_count(collective_kind kind, int ranks, std::size_t count) {
  reject(kind, "got " + std::to_string(count) + " blocks, but needs one for each of " +
                   std::to_string(ranks) + " ranks");
}

void check_equal_blocks(collective_kind kind, int ranks, const const_buffer& all) {
  const std::size_t element = all.shape != nullptr ? all.shape->size() : 1;
  if (all.size == 0 || all.size % (element * ranks) == 0) return;
  reject(kind, "a buffer of " + std::to_string(all.size / element) +
                   (all.shape != nullptr ? " elements" : " bytes") + " does not divide among " +
                   std::to_string(ranks) + " ranks");
}

void reject_sizes(collective_kind kind, std::size_t in, std::size_t out) {
  reject(kind, "this rank's input has " + std::to_string(in) + " bytes where its output has " +
                   std::to_string(out) + "; they must be the same");
}

void reject_elements(collective_kind kind, const reduction& op, std::size_t size) {
  if (!op) reject(kind, "the reduction is empty");
  reject(kind, std::to_string(size) + " bytes are not a whole number of the reduction's " +
                   std::to_string(op.element_size()) + "-byte elements");
}

}  // namespace onward::detail
