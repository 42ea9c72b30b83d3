#include "host_file.hpp"

#include <arpa/inet.h>

#include <map>

#include "failure.hpp"
#include "text_file.hpp"

namespace onward::mpiexec {
namespace {

// Blanks before a count carry no meaning: "node1 : 4".
words line_words(std::string_view line) {
  words result;
  for (const std::string& word : setting_words(line)) {
    const bool open = result.size() == 1 && result[0].ends_with(':') && !result[0].ends_with("::");
    if (open || (result.size() == 1 && word.starts_with(':'))) {
      result.back() += word;
    } else {
      result.push_back(word);
    }
  }
  return result;
}

bool is_ipv6(std::string_view text) {
  in6_addr address{};
  return ::inet_pton(AF_INET6, std::string(text.substr(0, text.find('%'))).c_str(), &address) == 1;
}

int slot_count(std::string_view text) {
  if (const auto count = text == "0" ? 0 : to_count(text)) return *count;
  throw failure("the slot count " + quote(text) + " is not a whole number from 0 to " +
                std::to_string(max_ranks));
}

struct host_word {
  std::string name;
  std::optional<int> slots;
};

// A host with no slots is to get no ranks, even when the others are full.
host_entry entry_for(std::string name, int slots, std::optional<int> max_slots, bool bare) {
  return {std::move(name), slots, max_slots.value_or(slots == 0 ? 0 : max_ranks), bare};
}

host_word parse_host_word(std::string_view word, bool count_follows) {
  if (const std::size_t close = word.find(']');
      word.starts_with('[') && close != std::string_view::npos) {
    const std::string_view rest = word.substr(close + 1);
    if (rest.empty()) return {canonical_host(word.substr(1, close - 1)), {}};
    if (rest.starts_with(':')) {
      return {canonical_host(word.substr(1, close - 1)), slot_count(rest.substr(1))};
    }
  }
  const std::size_t colon = word.rfind(':');
  if (colon == std::string_view::npos) return {canonical_host(word), {}};
  const std::string head(word.substr(0, colon));
  const std::string tail(word.substr(colon + 1));
  if (!is_ipv6(word) || (word.find('%') < colon)) return {canonical_host(head), slot_count(tail)};
  if (!count_follows && is_ipv6(head) && to_count(tail)) {
    throw failure(quote(word) + " may be an address, or an address and a slot count; write [" +
                  std::string(word) + "] or [" + head + "]:" + tail);
  }
  return {canonical_host(word), {}};
}

host_entry parse_line(const words& line, int default_slots) {
  std::optional<int> slots;
  std::optional<int> max_slots;
  std::string user;
  const auto set_once = [](std::optional<int>& field, int value, const char* what) {
    if (field && *field != value) {
      throw failure(std::string(what) + " is given as both " + std::to_string(*field) + " and " +
                    std::to_string(value) + "; keep one");
    }
    field = value;
  };
  for (std::size_t i = 1; i < line.size(); ++i) {
    const std::size_t equals = line[i].find('=');
    if (equals == std::string::npos) {
      throw failure(quote(line[i]) + " follows the host " + quote(line[0]) +
                    "; give each host its own line, and a count as NAME:4 or NAME slots=4");
    }
    const std::string key = lower(line[i].substr(0, equals));
    const std::string value = line[i].substr(equals + 1);
    if (is_one_of(key, "slots cpu count")) {
      set_once(slots, slot_count(value), "the slot count");
    } else if (is_one_of(key, "max_slots max-slots")) {
      set_once(max_slots, slot_count(value), "max_slots");
    } else if (is_one_of(key, "user username")) {
      user += value + '@';
    } else {
      throw failure(quote(key) +
                    " is not known; a host takes slots=N, max_slots=N and user=NAME. " +
                    "Give a port with --mca plm_rsh_args, and a binding with --bind-to");
    }
  }
  const host_word host = parse_host_word(line[0], slots.has_value());
  if (host.slots) set_once(slots, *host.slots, "the slot count");
  if (slots && max_slots && *slots > *max_slots) {
    throw failure("slots=" + std::to_string(*slots) +
                  " is more than max_slots=" + std::to_string(*max_slots) + "; change one");
  }
  return entry_for(canonical_host(user + host.name),
                   slots.value_or(max_slots.value_or(default_slots)), max_slots, false);
}

}  // namespace

// Names reach an ssh command line, so they must not look like options or hold shell syntax.
std::string canonical_host(std::string_view name) {
  const auto is_plain = [](std::string_view part) {
    return !part.empty() && part.front() != '-' &&
           lower(part).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") ==
               std::string::npos;
  };
  const std::size_t start = name.find('@') + 1;  // 0 without a user.
  const std::string_view user = name.substr(0, start);
  const std::string_view host = name.substr(start, name.find('%', start) - start);
  const std::string_view zone = name.substr(start + host.size());
  const bool valid = is_ipv6(host) && host.find('\0') == std::string_view::npos
                         ? zone.empty() || is_plain(zone.substr(1))
                         : zone.empty() && is_plain(host);
  if (!valid || (!user.empty() && !is_plain(user.substr(0, start - 1)))) {
    throw failure(quote(name) + " is not a host name or address; name one host at a time, as " +
                  "NAME, NAME:4 or [IPV6]:4");
  }
  return std::string(user) + lower(host) + std::string(zone);
}

host_list merge_repeats(const host_list& hosts) {
  host_list merged;
  std::map<std::string_view, std::size_t> index;
  for (const host_entry& host : hosts) {
    const auto [found, is_new] = index.emplace(host.name, merged.size());
    if (is_new) {
      merged.push_back(host);
      continue;
    }
    host_entry& first = merged[found->second];
    first.slots = std::min(first.slots + host.slots, max_ranks);
    first.max_slots = std::min(first.max_slots + host.max_slots, max_ranks);
    first.bare = false;
  }
  return merged;
}

host_list parse_host_lines(std::string_view contents, std::string_view file_name,
                           int default_slots) {
  host_list hosts;
  for_each_line(contents, file_name, [&](const std::string& line) {
    hosts.push_back(parse_line(line_words(line), default_slots));
  });
  if (hosts.empty()) {
    throw failure(std::string(file_name) + ": no hosts; list one on each line, as NAME or NAME:4");
  }
  return hosts;
}

host_list parse_host_file(std::string_view contents, std::string_view file_name) {
  return merge_repeats(parse_host_lines(contents, file_name, 1));
}

host_list parse_grid_engine_hosts(std::string_view contents, std::string_view file_name) {
  host_list hosts;
  for_each_line(contents, file_name, [&](const std::string& text) {
    const words line = setting_words(text);
    if (line.size() < 2) throw failure(quote(text) + " is not of the form HOST SLOTS QUEUE");
    hosts.push_back(entry_for(canonical_host(line[0]), slot_count(line[1]), {}, false));
  });
  if (hosts.empty()) throw failure(std::string(file_name) + ": no hosts; name them with -host");
  return merge_repeats(hosts);
}

host_list parse_host_option(std::string_view text) {
  host_list hosts;
  for (const std::string& word : split(text, ", \t\r\n")) {
    const host_word host = parse_host_word(word, false);
    hosts.push_back(entry_for(host.name, host.slots.value_or(1), {}, !host.slots));
  }
  if (hosts.empty()) throw failure("the list of hosts is empty; write it as a,b or a:4,b:4");
  return hosts;
}

host_list parse_slurm_hosts(const words& names, std::string_view tasks_per_node) {
  host_list hosts;
  bool fits = true;
  for (const std::string& group : split(tasks_per_node, ",")) {
    const words numbers = split(group, "(x)");
    const auto slots = numbers.empty() ? std::nullopt : to_count(numbers[0]);
    const auto repeats = numbers.size() == 2 ? to_count(numbers[1]) : 1;
    fits = slots && repeats && numbers.size() <= 2 &&
           hosts.size() + static_cast<std::size_t>(*repeats) <= names.size();
    if (!fits) break;
    for (int i = 0; i < *repeats; ++i) hosts.push_back({names[hosts.size()], *slots});
  }
  if (!fits || hosts.empty() || hosts.size() != names.size()) {
    throw failure("Slurm's task counts " + quote(tasks_per_node) + " do not fit its " +
                  std::to_string(names.size()) + " nodes; name the hosts with -host");
  }
  return hosts;
}

}  // namespace onward::mpiexec
