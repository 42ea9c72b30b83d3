#pragma once

#include <memory>

#include "collectives/collective.hpp"

namespace onward::detail {

/// Gives every rank the same board, or none if any of them cannot map it. It uses `call`'s
/// messages.
routine set_up_board(const communicator& comm, const collective& call,
                     std::unique_ptr<board>& result);

}  // namespace onward::detail
