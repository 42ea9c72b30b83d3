#include <onward/observe.hpp>

#include "observe/counters.hpp"
#include "observe/settings.hpp"

namespace onward {

constinit decltype(detail::counter_values) detail::counter_values{};

std::vector<setting_value> settings() {
  std::vector<setting_value> all;
  for (const detail::setting& each : detail::all_settings()) {
    all.push_back({each.name, each.help, detail::setting_text(each.name)});
  }
  return all;
}

std::vector<counter_value> counters() {
  std::vector<counter_value> all;
#define ONWARD_ROW(name, help) \
  all.push_back({#name, help, detail::counter_values[all.size()].load(std::memory_order_relaxed)});
  ONWARD_COUNTERS(ONWARD_ROW)
#undef ONWARD_ROW
  return all;
}

bool detail::setting_is_on(std::string_view name) noexcept {
  try {
    return setting_flag(name);
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace onward
