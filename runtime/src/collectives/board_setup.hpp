#pragma once

#include "collectives/collective.hpp"

namespace onward::detail {

/// Gives the ranks of each host a board, if all of them can map theirs. It is one step of `call`.
routine set_up_boards(const communicator& comm, const collective& call, collective_state& state);

}  // namespace onward::detail
