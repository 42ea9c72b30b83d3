// The JSON form of results. Readers ignore members that they do not know, so the format's number
// rises only when a member changes its meaning or goes away.

#include <algorithm>
#include <set>
#include <stdexcept>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "files.hpp"
#include "results.hpp"
#include "text.hpp"

namespace onward::bench {
namespace {

using json = nlohmann::ordered_json;

constexpr int format_version = 1;
constexpr const char* format_key = "onward_bench_format";

constexpr const char* role_names[] = {"subject", "native", "peer", "floor"};
constexpr const char* outcome_names[] = {"measured", "failed", "hung", "wrong data", "unsupported"};

template <class Enum, std::size_t count>
Enum read_name(const json& value, const char* const (&names)[count]) {
  const std::string text = value.get<std::string>();
  const auto* found = std::ranges::find(names, text);
  if (found == std::end(names)) throw std::invalid_argument("'" + text + "' has no meaning");
  return static_cast<Enum>(found - names);
}

template <class Number>
Number read_number(const json& value) {
  constexpr double limit = std::is_same_v<Number, int> ? 2e9 : 1e18;
  if (const double number = value.get<double>(); number < 0 || number > limit) {
    throw std::invalid_argument(value.dump() + " is out of range");
  }
  return value.get<Number>();
}

const json::array_t& elements(const json& parent, const char* key) {
  return parent.at(key).get_ref<const json::array_t&>();
}

measurement read_measurement(const json& from) {
  measurement m;
  from.at("library").get_to(m.library);
  from.at("case").get_to(m.where.name);
  from.at("transport").get_to(m.where.transport);
  m.where.ranks = read_number<int>(from.at("ranks"));
  m.where.size = read_number<std::uint64_t>(from.at("size"));
  from.at("unit").get_to(m.unit);
  m.outcome = read_name<outcome>(from.at("outcome"), outcome_names);
  from.at("detail").get_to(m.detail);
  for (const json& s : elements(from, "samples")) {
    m.samples.push_back({read_number<int>(s.at(0)), read_number<double>(s.at(1)),
                         read_number<double>(s.at(2)), read_number<double>(s.at(3))});
  }
  return m;
}

results read_results(const json& from) {
  results run;
  for (const auto& [key, value] : from.at("machine").get_ref<const json::object_t&>()) {
    run.machine.emplace_back(key, value.get<std::string>());
  }
  run.far_above = read_number<double>(from.at("far_above_us"));
  std::set<std::string> names;
  for (const json& l : elements(from, "libraries")) {
    run.libraries.push_back({l.at("name").get<std::string>(),
                             read_name<role>(l.at("role"), role_names),
                             l.at("version").get<std::string>()});
    if (!names.insert(run.libraries.back().name).second) {
      throw std::invalid_argument("two libraries have one name");
    }
  }
  for (const json& m : elements(from, "measurements")) {
    run.measurements.push_back(read_measurement(m));
    if (const std::string& name = run.measurements.back().library; !names.contains(name)) {
      throw std::invalid_argument("a measurement names the unlisted library '" + name + "'");
    }
  }
  return run;
}

std::string dump(const json& value) {
  return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

/// One element to a line, which suits people and diff.
std::string dump_lines(const json& array) {
  std::string text = "[";
  for (const json& element : array) text += (text.size() > 1 ? ",\n  " : "\n  ") + dump(element);
  return text + "\n ]";
}

}  // namespace

const char* to_text(role value) { return role_names[static_cast<int>(value)]; }
const char* to_text(outcome value) { return outcome_names[static_cast<int>(value)]; }

std::string to_json(const results& run) {
  json machine = json::object();
  for (const auto& [key, value] : run.machine) machine[key] = value;
  json libraries = json::array();
  for (const library_info& l : run.libraries) {
    libraries.push_back({{"name", l.name}, {"role", to_text(l.role)}, {"version", l.version}});
  }
  json measurements = json::array();
  for (const measurement& m : run.measurements) {
    json samples = json::array();
    for (const sample& s : m.samples) {
      samples.push_back({s.round, s.value, s.line_before, s.line_after});
    }
    measurements.push_back({{"library", m.library},
                            {"case", m.where.name},
                            {"transport", m.where.transport},
                            {"ranks", m.where.ranks},
                            {"size", m.where.size},
                            {"unit", m.unit},
                            {"outcome", to_text(m.outcome)},
                            {"detail", m.detail},
                            {"samples", samples}});
  }
  return fmt::format(
      "{{\n \"{}\": {},\n \"machine\": {},\n \"far_above_us\": {},\n \"libraries\": {},\n"
      " \"measurements\": {}\n}}\n",
      format_key, format_version, dump(machine), run.far_above, dump_lines(libraries),
      dump_lines(measurements));
}

results load_results(const std::string& path) {
  const auto refusal = [&](const std::string& why) {
    return std::runtime_error(printable(path + " " + why));
  };
  const auto shallow = [](int depth, json::parse_event_t /*event*/, json& /*value*/) {
    if (depth > 32) throw std::invalid_argument("it is nested too deeply");
    return true;
  };
  try {
    const json file = json::parse(read_file(path), shallow);
    if (!file.is_object() || !file.contains(format_key)) {
      throw refusal("is not a result file; `onward bench --json FILE` writes one");
    }
    const int version = read_number<int>(file.at(format_key));
    if (version > format_version) {
      throw refusal(fmt::format("has format {}, and this Onward reads up to {}: use a newer one",
                                version, format_version));
    }
    return read_results(file);
  } catch (const json::exception& e) {
    const std::string_view text = e.what();  // It starts with an identifier in brackets.
    throw refusal(fmt::format("is damaged: {:.200}", text.substr(text.find(' ') + 1)));
  } catch (const std::invalid_argument& e) {
    throw refusal(fmt::format("is damaged: {}", e.what()));
  }
}

}  // namespace onward::bench
