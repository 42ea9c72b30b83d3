#pragma once

#include <vector>

#include "command.hpp"

namespace onward::tool {

command bench_command();
command doctor_command();
command settings_command();
command status_command();

/// The subcommands, in the order in which --help lists them.
inline std::vector<command> all_commands() {
  std::vector<command> commands;
  commands.push_back(status_command());
  commands.push_back(doctor_command());
  commands.push_back(settings_command());
  commands.push_back(bench_command());
  return commands;
}

}  // namespace onward::tool
