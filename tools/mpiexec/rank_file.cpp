#include "rank_file.hpp"

#include <map>

#include "failure.hpp"
#include "host_file.hpp"
#include "text_file.hpp"

namespace onward::mpiexec {
namespace {

// A comma before a socket starts a new range, as a semicolon does: "0:0-1,1:0-1".
std::vector<core_range> parse_slot(const std::string& text) {
  const auto reject = [&] {
    return failure("the slot " + quote(text) + " is not a list such as 0, 0-3,8, 1:0-3 or 1:*");
  };
  std::vector<core_range> ranges;
  for (const std::string& group : split(text, ";")) {
    int package = -1;
    for (std::string item : split(group, ",")) {
      if (const std::size_t colon = item.find(':'); colon != std::string::npos) {
        package = to_int(item.substr(0, colon)).value_or(-1);
        if (package < 0) throw reject();
        item.erase(0, colon + 1);
      }
      const auto cores = item == "*" ? std::vector<int>() : number_list(item);
      if (!cores) throw reject();
      ranges.push_back({package, *cores});
    }
  }
  if (ranges.empty()) throw reject();
  return ranges;
}

std::pair<int, rank_line> parse_rank_line(const std::string& text) {
  const words line = setting_words(text);
  const std::size_t equals = line.size() > 1 ? line[1].find('=') : std::string::npos;
  if (equals == std::string::npos || lower(line[0]) != "rank") {
    throw failure(quote(text) + " is not of the form rank 0=HOST slot=0");
  }
  const auto rank = to_int(line[1].substr(0, equals));
  if (!rank || *rank < 0 || *rank >= max_ranks) {
    throw failure(quote(line[1].substr(0, equals)) + " is not a rank; count from 0");
  }
  rank_line result{lower(line[1].substr(equals + 1)), {}};
  if (!result.host.starts_with("+n")) result.host = canonical_host(line[1].substr(equals + 1));
  if (line.size() == 2) return {*rank, result};

  const std::string key = lower(line[2].substr(0, line[2].find('=') + 1));
  if (key != "slot=" && key != "slots=") {
    throw failure(quote(line[2]) + " follows the host; only slot=CORES may");
  }
  std::string slot = line[2].substr(key.size());
  for (std::size_t i = 3; i < line.size(); ++i) {
    if (!slot.ends_with(',') && !slot.ends_with(';')) {
      throw failure(quote(line[i]) + " follows the slot; put commas between its cores");
    }
    slot += line[i];
  }
  result.slot = parse_slot(slot);
  return {*rank, result};
}

}  // namespace

std::vector<rank_line> parse_rank_file(std::string_view contents, std::string_view file_name) {
  std::map<int, rank_line> by_rank;
  for_each_line(contents, file_name, [&](const std::string& text) {
    const auto line = parse_rank_line(text);
    if (!by_rank.insert(line).second) {
      throw failure("rank " + std::to_string(line.first) + " has a line already; keep one");
    }
  });
  std::vector<rank_line> lines;
  while (auto next = by_rank.extract(static_cast<int>(lines.size()))) {
    lines.push_back(next.mapped());
  }
  if (lines.empty() || !by_rank.empty()) {
    throw failure(std::string(file_name) + ": rank " + std::to_string(lines.size()) +
                  " has no line; add one, as rank N=HOST slot=CORES");
  }
  return lines;
}

}  // namespace onward::mpiexec
