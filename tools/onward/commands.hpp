#pragma once

#include <vector>

#include "command.hpp"

namespace onward::tool {

command bench_command();

/// The subcommands, in the order in which --help lists them.
inline std::vector<command> all_commands() {
  std::vector<command> commands;
  commands.push_back(bench_command());
  return commands;
}

}  // namespace onward::tool
