#pragma once

// Checks of the arguments that one rank can judge alone. Each throws error (invalid_argument).

#include <cstddef>
#include <string>

#include <onward/communicator.hpp>
#include <onward/reduction.hpp>

#include "collectives/record.hpp"

namespace onward::detail {

[[noreturn]] void reject(collective_kind kind, const std::string& cause);

/// `role` is what the rank is to the call, such as "root".
void check_rank(collective_kind kind, const communicator& comm, int rank, const char* role);
void check_block_count(collective_kind kind, const communicator& comm, std::size_t count);
void check_equal_blocks(collective_kind kind, const communicator& comm, const const_buffer& all);
void check_same_size(collective_kind kind, std::size_t in, std::size_t out);
void check_elements(collective_kind kind, const reduction& op, std::size_t size);

}  // namespace onward::detail
