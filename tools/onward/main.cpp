// The `onward` command: parses the command line and hands it to a subcommand.

#include <cstdio>
#include <exception>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "commands.hpp"

namespace onward::tool {
namespace {

constexpr int usage_status = 2;

CLI::Option* declare(CLI::App& app, const option& o, bool* target) {
  return app.add_flag(o.names, *target, o.help);
}

CLI::Option* declare(CLI::App& app, const option& o, std::vector<std::string>* target) {
  // A named option takes one value at a time, so that it cannot swallow what follows it.
  return app.add_option(o.names, *target, o.help)->allow_extra_args(!o.names.starts_with('-'));
}

template <class Value>
CLI::Option* declare(CLI::App& app, const option& o, Value* target) {
  CLI::Option* declared = app.add_option(o.names, *target, o.help);
  return *target == Value{} ? declared : declared->capture_default_str();
}

void declare(CLI::App& parent, const std::vector<command>& commands) {
  for (const command& c : commands) {
    CLI::App& app = *parent.add_subcommand(c.name, c.help);
    app.require_subcommand(0, 1);
    for (const option& o : c.options) {
      std::visit([&](auto* target) { declare(app, o, target)->required(o.required); }, o.target);
    }
    declare(app, c.subcommands);
  }
}

/// The innermost of `commands` that the command line named, or null.
const command* chosen(const CLI::App& parent, const std::vector<command>& commands) {
  for (const command& c : commands) {
    if (!parent.got_subcommand(c.name)) continue;
    const command* inner = chosen(*parent.get_subcommand(c.name), c.subcommands);
    return inner != nullptr ? inner : &c;
  }
  return nullptr;
}

int run(int argc, char** argv) {
  const std::vector<command> commands = all_commands();
  CLI::App app{"Tools for the Onward message-passing runtime.", "onward"};
  app.set_version_flag("--version", "Onward " ONWARD_VERSION);
  app.require_subcommand(0, 1);
  declare(app, commands);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& e) {
    return app.exit(e) == 0 ? 0 : usage_status;
  }
  if (const command* c = chosen(app, commands)) return c->run();
  std::fputs(app.help().c_str(), stderr);
  return usage_status;
}

}  // namespace
}  // namespace onward::tool

int main(int argc, char** argv) {
  try {
    return onward::tool::run(argc, argv);
  } catch (const std::exception& e) {
    std::fprintf(stderr, "onward: %s\n", e.what());
    return 1;
  }
}
