#pragma once

// Takes the place of the product's header. Each command but a registration is a fence.

#include <linux/membarrier.h>

#include "explorer.hpp"

namespace onward::detail {

inline bool membarrier(membarrier_cmd command, const char* caller = __builtin_FUNCTION()) {
  if (command == MEMBARRIER_CMD_PRIVATE_EXPEDITED || command == MEMBARRIER_CMD_GLOBAL_EXPEDITED) {
    memory_model::fence(memory_model::access::membarrier, caller);
  }
  return true;
}

}  // namespace onward::detail
