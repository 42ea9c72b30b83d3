// The languages of --map-by, --rank-by, --bind-to and their relatives.
#include "failure.hpp"
#include "option_table.hpp"
#include "text_file.hpp"

namespace onward::mpiexec {
namespace {

std::optional<level> level_named(std::string_view word) {
  constexpr std::pair<std::string_view, level> names[] = {
      {"hwthread hwt thread", level::thread},
      {"core", level::core},
      {"l1cache l1 l1dcache l1ucache cache1", level::l1},
      {"l2cache l2 l2dcache l2ucache cache2", level::l2},
      {"l3cache l3 l3dcache l3ucache cache3 cache", level::l3},
      {"numa", level::numa},
      {"socket sock package pack pkg skt", level::package},
      {"node board machine", level::host},
  };
  for (const auto& [choices, depth] : names) {
    if (is_one_of(word, choices)) return depth;
  }
  return std::nullopt;
}

std::vector<int> cpus_in(const option_use& use, const std::string& text) {
  if (auto numbers = number_list(text)) return std::move(*numbers);
  use.reject("a list of CPUs, such as 0-3,8");
}

binding one_cpu_each(const std::vector<int>& cpus) {
  binding how{binding::way::lists};
  for (const int cpu : cpus) how.lists.push_back({cpu});
  return how;
}

// "55,aa" or "0x3:0xc": a hexadecimal mask of the kernel's CPUs for each rank of a host.
binding by_masks(const option_use& use, std::string_view masks) {
  constexpr std::string_view digits = "0123456789abcdef";
  binding how{binding::way::lists};
  for (std::string mask : split(masks, ",: ")) {
    if (mask.starts_with("0x")) mask.erase(0, 2);
    cpu_list& cpus = how.lists.emplace_back();
    for (std::size_t cpu = 0; cpu < 4 * mask.size(); ++cpu) {
      const std::size_t digit = digits.find(mask[mask.size() - 1 - cpu / 4]);
      if (digit == std::string_view::npos) use.reject("masks in hexadecimal");
      if (((digit >> (cpu % 4)) & 1) != 0) cpus.push_back(static_cast<int>(cpu));
    }
  }
  if (how.lists.empty() || std::ranges::count(how.lists, cpu_list{}) != 0) {
    use.reject("masks that each hold a CPU");
  }
  return how;
}

// Commas separate qualifiers as colons do, except within a list of CPUs or a file's name.
words directive_parts(const std::string& text) {
  words parts;
  for (const std::string& part : split(text, ":")) {
    const bool whole = lower(part).starts_with("pe-list=") || lower(part).starts_with("file=");
    for (const std::string& each : whole ? words{part} : split(part, ",")) parts.push_back(each);
  }
  return parts;
}

// Returns false if `word` is not a qualifier.
bool apply_map_qualifier(const option_use& use, const std::string& word) {
  if (word.starts_with("pe=")) {
    use.shape.cpus_per_rank = use.count(word.substr(3));
  } else if (word.starts_with("pe-list=")) {
    use.shape.cpu_set = cpus_in(use, word.substr(8));
  } else if (word == "ordered") {
    use.shape.follows_cpu_set = true;
  } else if (is_one_of(word, "oversubscribe nooversubscribe")) {
    use.job.may_oversubscribe = word == "oversubscribe";
  } else if (is_one_of(word, "hwtcpus corecpus")) {
    use.shape.threads_are_cpus = word == "hwtcpus";
  } else if (word == "nolocal") {
    use.job.skip_this_host |= use.is_flag() || !use.job.known.maps_by_flag;
  } else if (is_one_of(word, "display displaydevel")) {
    use.job.show_map = true;
  } else if (word == "displayalloc") {
    use.job.show_hosts = true;
  } else if (word == "donotlaunch") {
    use.job.wanted = options::action::dry_run;
  } else {
    return word == "noinherit";
  }
  return true;
}

// Intel's -binding "pin=1;cell=core" has a word for each of the I_MPI_PIN variables.
void set_intel_binding(const option_use& use) {
  const std::string all = lower(use.value());
  for (const std::string& item : split(all, "; ")) {
    const std::string name = item.substr(0, item.find('='));
    const std::string value = item.substr(std::min(name.size() + 1, item.size()));
    if (name == "pin") {
      set_pin_switch(use.with_value(value));
    } else if (name == "cell") {
      set_pin_cell(use.with_value(value));
    } else if (name == "order") {
      set_pin_order(use.with_value(value));
    } else if (name == "domain" || (name == "map" && value.starts_with('['))) {
      set_pin_domain(use.with_value(value == "cell" ? "1" : value));
    } else if (name == "map" && is_one_of(value, "spread scatter bunch")) {
      const bool by_thread = all.find("cell=unit") != std::string::npos;
      set_pin_list(use.with_value((by_thread ? "all:" : "allcores:") + item));
    } else if (name == "map") {
      set_pin_list(use.with_value(value));
    } else if (item != "offset=0") {
      use.reject("pin=, cell=, map=, domain= and order=, with semicolons between");
    }
  }
}

}  // namespace

void set_ranks_per_host(const option_use& use) {
  options& job = use.job;
  if (const std::string word = lower(use.value()); is_one_of(word, "all allcores")) {
    job.one_rank_for_each = word == "all" ? level::thread : level::core;
    return job.ranks_per_host.reset();
  }
  const bool own = !job.programs.empty() && job.ranks_per_host && use.is_flag();
  (own ? use.part.ranks_per_host : job.ranks_per_host) = use.count();
  job.one_rank_for_each.reset();
}

void set_mapping(const option_use& use) {
  using enum mapping::way;
  const words parts = directive_parts(use.value());
  std::optional<mapping> map;
  bool from_rank_file = false;
  std::string file;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::string word = lower(parts[i]);
    const auto object = level_named(word);
    if (word == "ppr" && i + 2 < parts.size() && level_named(lower(parts[i + 2]))) {
      map = {pattern, level_named(lower(parts[i + 2])).value_or(level::host),
             use.count(parts[i + 1])};
      i += 2;
    } else if (word == "node") {
      map = {node};
    } else if (word == "slot" || object) {
      map = {slot, object.value_or(level::host)};
    } else if (to_int(word) && map && map->by == slot && map->object != level::host) {
      map->group = use.count(word);
    } else if (word == "span") {
      if (map && map->by == slot) map->by = span;
    } else if (is_one_of(word, "seq sequential")) {
      map = {sequence};
    } else if (word == "cycle") {
      map = {cycle};
    } else if (word == "rankfile") {
      from_rank_file = true;
    } else if (word.starts_with("file=")) {
      file = parts[i].substr(5);
    } else if (!apply_map_qualifier(use, word)) {
      use.reject(
          "slot, node, seq, cycle, an object such as core, l3cache, numa or socket, or "
          "ppr:N:OBJECT, and then any of :PE=N, :span, :hwtcpus and :oversubscribe");
    }
  }
  if (from_rank_file && file.empty()) use.reject("rankfile:file=PATH");
  if (from_rank_file) return read_rank_file(use.with_value(file));
  if (!file.empty() && !use.is_flag()) use.job.default_host_file = file;
  if (!file.empty()) use.part.host_files.push_back(file);
  if (!map) return;
  use.job.known.maps_by_flag |= use.is_flag();
  // A mapping that replaces another does not take that one's PE=N.
  if (!use.job.programs.empty() || use.job.default_shape.map) {
    use.shape.cpus_per_rank = use.shape.cpus_per_rank.value_or(0);
  }
  use.shape.map = map;
}

void set_ranking(const option_use& use) {
  using enum ranking::way;
  const words parts = split(lower(use.value()), ":");
  const std::string qualifier = parts.size() == 2 ? parts[1] : "";
  const bool well_formed = parts.size() == 1 || is_one_of(qualifier, "span fill");
  const std::string word = well_formed ? parts[0] : "";
  const auto depth = level_named(word);
  if (word == "slot" || word == "node") {
    use.shape.rank = {word == "slot" ? slot : node};
  } else if (word == "span") {
    use.shape.rank = {span};
  } else if (word == "fill" || (depth && *depth <= level::core)) {
    use.shape.rank = {fill};
  } else if (depth) {
    use.shape.rank = {qualifier.empty() ? object : qualifier == "span" ? span : fill, *depth};
  } else {
    use.reject("slot, node, fill, span, or the object of --map-by");
  }
}

void set_binding(const option_use& use) {
  if (use.name == "binding" && use.value().find('=') != std::string::npos) {
    return set_intel_binding(use);
  }
  const words parts = split(lower(use.value()), ":");
  const std::string unit = parts.empty() ? "" : parts[0];
  binding how{binding::way::objects};
  if (unit == "user" && parts.size() == 2) {
    how.to = binding::way::lists;
    for (std::string cpus : split(parts[1], ",")) {
      std::ranges::replace(cpus, '+', ',');
      how.lists.push_back(cpus_in(use, cpus));
    }
    if (how.lists.empty()) use.reject("user:0+1,2+3");
    use.shape.bind = how;
    return;
  }
  if (unit == "none") {
    how.to = binding::way::none;
  } else if (const auto object = is_one_of(unit, "cpu-list cpulist slot") ? level::core
                                 : unit == "rr"                           ? level::thread
                                                                          : level_named(unit)) {
    how.object = *object;
  } else {
    use.reject("none, hwthread, core, l1cache, l2cache, l3cache, numa, socket or user:0+1,2+3");
  }
  for (const std::string& word : split(join({parts.begin() + 1, parts.end()}, ","), ",")) {
    if (to_int(word)) {
      how.count = use.count(word);
    } else if (is_one_of(word, "overload overload-allowed")) {
      how.may_overload = true;
    } else if (word == "report") {
      use.job.show_bindings = true;
    } else if (word == "ordered") {
      use.shape.follows_cpu_set = true;
    } else if (!is_one_of(word, "if-supported no-overload")) {
      use.reject("an object, and then :N, :overload-allowed or :if-supported");
    }
  }
  use.shape.bind = how;
}

void set_cpu_set(const option_use& use) { use.shape.cpu_set = cpus_in(use, use.value()); }

void set_pals_binding(const option_use& use) {
  std::string how = lower(use.value());
  if (how.starts_with("verbose")) {
    use.job.show_bindings = true;
    how.erase(0, std::strlen("verbose,"));
  }
  if (how.starts_with("list:") && how.size() > 5) {
    binding lists{binding::way::lists};
    for (const std::string& cpus : split(how.substr(5), ":")) {
      lists.lists.push_back(cpus_in(use, cpus));
    }
    if (lists.lists.empty()) use.reject("list:0-3:4-7");
    use.shape.bind = lists;
  } else if (how.starts_with("mask:")) {
    use.shape.bind = by_masks(use, how.substr(5));
  } else if (is_one_of(how, "none core thread depth numa socket")) {
    set_binding(use.with_value(how == "depth" ? "thread" : how));
  } else if (!how.empty()) {
    use.reject("none, core, thread, depth, numa, socket, list:0-3:4-7 or mask:f:f0");
  }
}

void set_pin_switch(const option_use& use) {
  if (!use.is_on(use.value())) use.shape.bind = {binding::way::none};
}

void set_pin_cell(const option_use& use) {
  if (!is_one_of(lower(use.value()), "core unit")) use.reject("core or unit");
  use.shape.threads_are_cpus = lower(use.value()) == "unit";
}

// I_MPI_PIN=0 outranks the other variables, and a domain outranks a list.
void set_pin_domain(const option_use& use) {
  if (use.shape.bind && use.shape.bind->to == binding::way::none) return;
  const words parts = split(lower(use.value()), ":");
  const std::string domain = parts.empty() ? "" : parts[0];
  const bool plain =
      parts.size() == 1 || (parts.size() == 2 && is_one_of(parts[1], "compact platform scatter"));
  if (const auto object = level_named(domain); object && plain) {
    use.shape.bind = {.to = binding::way::objects, .object = *object, .is_domain = true};
  } else if (parts.size() == 1 && domain.starts_with('[') && domain.ends_with(']')) {
    use.shape.bind = by_masks(use, domain.substr(1, domain.size() - 2));
  } else if (plain && domain == "auto") {
    use.shape.bind = binding{};
  } else if (plain && (domain == "omp" || to_count(domain))) {
    use.shape.bind = {binding::way::objects, level::thread, to_count(domain).value_or(0)};
    use.shape.bind->is_domain = true;
  } else {
    use.reject("auto, omp, a number, core, cache1 to cache3, numa, socket, node or [f,f0]");
  }
  // Intel's scatter makes each domain of distant CPUs, so that its threads share no cache.
  if (parts.back() == "scatter") {
    use.job.notes.push_back("ignoring :scatter in " + use.spelling +
                            "; a rank's CPUs are adjacent");
  }
}

void set_pin_list(const option_use& use) {
  if (use.shape.bind) return;
  const std::string list = lower(use.value());
  const std::size_t map = list.find(":map=");
  const std::string set = map == 0 ? "allcores" : list.substr(0, map);
  if (is_one_of(set, "all allcores allsocks")) {
    set_binding(use.with_value(set == "all" ? "thread" : set == "allcores" ? "core" : "socket"));
    if (map != std::string::npos) set_pin_order(use.with_value(list.substr(map + 5)));
  } else {
    use.shape.bind = one_cpu_each(cpus_in(use, list));
  }
}

void set_pin_order(const option_use& use) {
  const std::string order = lower(use.value());
  if (!is_one_of(order, "compact bunch range scatter spread")) {
    use.reject("compact, bunch, range, scatter or spread");
  }
  use.shape.order = order == "scatter"                 ? socket_order::scatter
                    : is_one_of(order, "bunch spread") ? socket_order::bunch
                                                       : socket_order::compact;
}

void read_rank_file(const option_use& use) {
  use.job.rank_file = parse_rank_file(contents_of(use.job, use.value(), "rank file"), use.value());
}

}  // namespace onward::mpiexec
