#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace onward::tool {

/// One flag, option or positional argument of a command.
struct option {
  /// As CLI11 spells them: "--json", "-n,--ranks", or "file" for a positional argument.
  std::string names;
  /// Where the value goes; what it holds beforehand is the default. A bool is a flag. A vector
  /// takes a value from each use of the option, or all remaining positional arguments.
  std::variant<bool*, int*, double*, std::string*, std::vector<std::string>*> target;
  std::string help;
  bool required = false;
};

/// A subcommand of `onward`, described as plain data so that only main.cpp compiles CLI11.
struct command {
  std::string name;
  std::string help;
  std::vector<option> options;
  /// Returns the exit status. The text of an exception is printed, and the status is then 1.
  /// The targets of `options` must live as long as this function: let it hold a shared_ptr.
  std::function<int()> run;
  std::vector<command> subcommands = {};
};

}  // namespace onward::tool
