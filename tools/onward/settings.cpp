// `onward settings`: every setting, with the value that it has in this environment.

#include "observe/settings.hpp"

#include <cstdio>

#include "commands.hpp"
#include "support/notes.hpp"

namespace onward::tool {

command settings_command() {
  const auto list = [] {
    for (const std::string& warning : detail::check_settings()) detail::note(warning);
    for (const detail::setting& entry : detail::all_settings()) {
      const std::string name(entry.name);
      std::printf("%s=%s  (%s)\n    %s\n", name.c_str(), detail::setting_text(name).c_str(),
                  detail::accepted_values(entry).c_str(), std::string(entry.help).c_str());
    }
    return 0;
  };
  return {"settings", "List the ONWARD_* settings, and check those that are set", {}, list};
}

}  // namespace onward::tool
