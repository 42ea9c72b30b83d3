#pragma once

#include <vector>

#include "command.hpp"

namespace onward::tool {

/// The subcommands, in the order in which --help lists them.
inline std::vector<command> all_commands() {
  std::vector<command> commands;
  return commands;
}

}  // namespace onward::tool
