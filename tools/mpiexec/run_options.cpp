// The options with a language of their own that concern the network, output and the job's end.
#include <fmt/format.h>

#include "failure.hpp"
#include "observe/settings.hpp"
#include "option_table.hpp"

namespace onward::mpiexec {
namespace {

words known_transports() {
  const auto all = detail::all_settings();
  return split(std::ranges::find(all, "ONWARD_TRANSPORTS", &detail::setting::name)->choices, ",");
}

std::string transport_for_btl(const std::string& btl) {
  if (is_one_of(btl, "sm vader smcuda")) return "shm";
  if (is_one_of(btl, "openib mvapi")) return "verbs";
  return std::ranges::count(known_transports(), btl) != 0 ? btl : "";
}

// To name libfabric is to ask for it, so it stays out of a list of all that is not excluded.
void allow_all_but(const option_use& use, const words& excluded) {
  words allowed = known_transports();
  std::erase_if(allowed, [&](const std::string& each) {
    return each == "ofi" || std::ranges::count(excluded, each) != 0;
  });
  // The first reading may not have come to the pml yet.
  if (allowed.empty() && use.job.known.complete) {
    throw failure(use.spelling + ' ' + use.value() +
                  " excludes every transport; leave sm, tcp or openib");
  }
  use.set("ONWARD_TRANSPORTS", join(allowed, ","));
}

// A path becomes part of a pattern, where '%' is special.
std::string literal(const std::string& path) {
  std::string pattern;
  for (const char c : path) pattern.append(c == '%' ? 2 : 1, c);
  return pattern;
}

// Takes qualifiers, such as :nocopy, off the end of `item`.
std::string without_qualifiers(const option_use& use, std::string item) {
  for (std::size_t colon = 0; (colon = item.rfind(':')) != std::string::npos; item.erase(colon)) {
    const words list = split(lower(item.substr(colon + 1)), ",");
    const auto is_known = [](const auto& word) {
      return is_one_of(word, "nocopy copy raw nojobid");
    };
    if (list.empty() || !std::ranges::all_of(list, is_known)) break;
    if (std::ranges::count(list, "nocopy") != 0) use.job.output.files_only = true;
  }
  return item;
}

// "90", or "1:30" and so on up to days.
int seconds_in(const option_use& use, const std::string& text) {
  const words parts = split(text, ":");
  constexpr long units[] = {1, 60, 3600, 86400};
  long total = parts.empty() || parts.size() > std::size(units) ? -1 : 0;
  for (std::size_t i = 0; i < parts.size() && total >= 0; ++i) {
    const int number = to_int(parts[parts.size() - 1 - i]).value_or(-1);
    total = number < 0 ? -1 : total + number * units[i];
  }
  if (total < 0 || total > std::numeric_limits<int>::max()) use.reject("a whole number of seconds");
  return static_cast<int>(total);
}

}  // namespace

// Only ob1 sends through the btls. Beside another pml, a btl setting keeps those out of its way.
void set_pml(const option_use& use) {
  const std::string list = lower(use.value());
  const bool names_ob1 = std::ranges::count(split(list, "^,"), "ob1") != 0;
  if (!use.job.known.complete) {
    use.job.known.pml = names_ob1 == list.starts_with('^') ? use.value() : "";
  }
  use.ignore("; Onward has one protocol for every network");
}

void set_interfaces(const option_use& use) {
  const std::string setting = "ONWARD_TCP_INTERFACES";
  const bool exclude = use.name.ends_with("exclude");
  for (const std::string& earlier : use.job.variables) {
    if (earlier.starts_with(setting + '=') && earlier.starts_with(setting + "=^") != exclude) {
      use.job.notes.push_back(use.spelling + " replaces " + earlier +
                              "; include or exclude, not both");
    }
  }
  use.set(setting, exclude ? '^' + use.value() : use.value());
}

void set_netmask(const option_use& use) {
  words list = split(use.value(), ":");
  for (std::string& each : list) each += is_one_of(each, "ib eth") ? "*" : "";
  use.set("ONWARD_TCP_INTERFACES", join(list, ","));
}

// Open MPI's key is decimal unless it says otherwise, and 0 leaves the choice open.
void set_partition(const option_use& use) {
  const auto decimal = to_int(use.value());
  if (decimal == 0) return;
  use.set("ONWARD_VERBS_PKEY", decimal ? fmt::format("{:#x}", *decimal) : use.value());
}

void set_btl(const option_use& use) {
  if (!use.job.known.pml.empty()) {
    return use.ignore(", which does not choose the network under pml " + use.job.known.pml);
  }
  const bool exclude = use.value().starts_with('^');
  words named;
  words foreign;
  for (const std::string& btl : split(lower(use.value()).substr(exclude ? 1 : 0), ", ")) {
    if (btl.find('^') != std::string::npos) {
      throw failure("in " + use.spelling + ' ' + quote(use.value()) +
                    ", '^' may only come first: it excludes the whole list");
    }
    const std::string transport = transport_for_btl(btl);
    if (!transport.empty()) named.push_back(transport);
    if (transport.empty() && btl != "self") foreign.push_back(btl);
  }
  if (exclude) return allow_all_but(use, named);
  if (!foreign.empty()) {
    use.job.notes.push_back(
        fmt::format("ignoring {} in {} {}; Onward has sm, vader, tcp, openib and ofi",
                    join(foreign, ","), use.spelling, use.value()));
  }
  words allowed = known_transports();
  std::erase_if(allowed,
                [&](const std::string& each) { return std::ranges::count(named, each) == 0; });
  if (!allowed.empty()) return use.set("ONWARD_TRANSPORTS", join(allowed, ","));
  if (foreign.empty()) use.ignore(", which names no transport between ranks");
}

// Intel's ofi stands for whatever network there is.
void set_fabrics(const option_use& use) {
  const words parts = split(lower(use.value()), ":");
  const auto is_network = [](const std::string& word) {
    return is_one_of(word, "ofi ofa dapl tmi");
  };
  const auto is_known = [&](const std::string& word) {
    return is_network(word) || is_one_of(word, "shm tcp");
  };
  if (parts.empty() || parts.size() > 2 || !std::ranges::all_of(parts, is_known)) {
    use.reject("shm, ofi, tcp, shm:ofi or shm:tcp");
  }
  if (std::ranges::none_of(parts, is_network)) {
    return use.set("ONWARD_TRANSPORTS", join(parts, ","));
  }
  if (parts.back() == "ofi") use.set("ONWARD_PREFER_OFI", "1");
  // With tcp beside it, ofi is used only for an adapter.
  if (parts[0] != "shm") use.set("ONWARD_TRANSPORTS", "tcp,verbs,ofi");
}

// Intel MPI always goes through libfabric, so its provider chooses the network.
void set_intel_provider(const option_use& use) {
  use.set("FI_PROVIDER", use.value());
  const words provider = split(lower(use.value()), ";");
  if (!provider.empty() && is_one_of(provider[0], "tcp sockets")) {
    return use.set("ONWARD_TRANSPORTS", "shm,tcp");
  }
  use.set("ONWARD_PREFER_OFI", "1");
}

void add_port_range(const option_use& use) {
  std::string range = use.value();
  std::ranges::replace(range, ':', '-');
  if (range != "0-0" && !use.yields_to("ONWARD_TCP_PORTS", range))
    use.job.port_ranges.push_back(range);
}

void set_output_directory(const option_use& use) {
  const std::string path = without_qualifiers(use, use.value());
  const bool by_job = lower(use.value()).find("nojobid", path.size()) == std::string::npos;
  const std::string directory = literal(path) + (by_job ? "/%j" : "") + "/rank.%R/";
  use.job.output.out_file = directory + "stdout";
  use.job.output.err_file = directory + "stderr";
}

void set_output(const option_use& use) {
  output_style& style = use.job.output;
  for (const std::string& whole : split(use.value(), ",")) {
    const std::string item = without_qualifiers(use, whole);
    const std::string word = lower(item.substr(0, item.find('=')));
    const std::string path = item.substr(std::min(word.size() + 1, item.size()));
    if (is_one_of(word, "tag rank tag-fullname")) {
      style.label = "[%l] ";
    } else if (word == "tag-detailed") {
      style.label = "[%l][%h] ";
    } else if (is_one_of(word, "timestamp time")) {
      style.time_stamps = true;
    } else if (is_one_of(word, "merge-stderr-to-stdout merge")) {
      style.merge_errors = true;
    } else if (is_one_of(word, "dir directory") && !path.empty()) {
      set_output_directory(use.with_value(whole.substr(word.size() + 1)));
    } else if (is_one_of(word, "file filename") && !path.empty()) {
      style.out_file = literal(path) + ".%j.%R.out";
      style.err_file = literal(path) + ".%j.%R.err";
    } else if (!word.empty()) {
      use.reject("tag, tag-detailed, timestamp, merge-stderr-to-stdout, dir=DIR or file=NAME");
    }
  }
}

void set_display(const option_use& use) {
  for (const std::string& item : split(lower(use.value()), ",")) {
    const std::string word = item.substr(0, item.find_first_of(":="));
    if (is_one_of(word, "map map-devel")) {
      use.job.show_map = true;
    } else if (is_one_of(word, "allocation alloc")) {
      use.job.show_hosts = true;
    } else if (is_one_of(word, "bindings bind")) {
      use.job.show_bindings = true;
    } else if (is_one_of(word, "topo cpus")) {
      use.job.notes.push_back("ignoring " + word + " in " + use.spelling + "; lstopo shows that");
    } else {
      use.reject("map, allocation or bindings");
    }
  }
}

void set_runtime_options(const option_use& use) {
  for (const std::string& item : split(lower(use.value()), ",")) {
    const std::string word = item.substr(0, item.find('='));
    const std::string value = word == item ? "1" : item.substr(word.size() + 1);
    if (word == "timeout") {
      use.job.timeout_seconds = seconds_in(use, word == item ? "" : value);
    } else if (word == "recoverable") {
      use.job.recovery = use.is_on(value);
    } else if (is_one_of(word, "get-stack-traces report-state-on-timeout")) {
      use.job.show_stacks = use.is_on(value);
    } else if (word == "donotlaunch") {
      use.job.wanted = options::action::dry_run;
    } else if (is_one_of(word, "show-progress notifyerrors output-proctable")) {
      use.job.notes.push_back("ignoring " + item + " in " + use.spelling +
                              ", which has no meaning for Onward");
    } else if (!is_one_of(word, "error-nonzero-status abort-nonzero-status") || !use.is_on(value)) {
      use.reject("recoverable, donotlaunch, timeout=H:M:S or get-stack-traces");
    }
  }
}

// Hydra says "no limit" with -1.
void set_timeout(const option_use& use) {
  use.job.timeout_seconds = use.value() == "-1" ? 0 : seconds_in(use, use.value());
}

void set_stdin(const option_use& use) {
  const auto rank = use.value() == "none" ? -1 : to_int(use.value());
  if (!rank || *rank < -1 || *rank >= max_ranks) {
    use.reject("one rank or none (for input to all, let each open a file)");
  }
  use.job.settings.stdin_rank = *rank;
}

void set_launcher(const option_use& use) {
  std::string name = lower(use.value());
  if (use.name == "plm") {
    // Open MPI's rsh is ssh, and a list leaves the choice open.
    if (name == "rsh" || (name.starts_with('^') && name.find("slurm") != std::string::npos)) {
      name = "ssh";
    }
    if (name.starts_with('^') || name.find(',') != std::string::npos) return;
  }
  use.job.launcher = name == "srun"       ? "slurm"
                     : name == "qrsh"     ? "sge"
                     : name == "blaunch"  ? "lsf"
                     : name == "tm"       ? "pbs"
                     : name == "isolated" ? "fork"
                                          : name;
}

void set_recovery(const option_use& use) {
  const std::string kind = use.values.empty() ? "ulfm" : lower(use.value());
  if (!is_one_of(kind, "ulfm mpi yes no")) use.reject("ulfm or mpi");
  use.job.recovery = kind != "no";
}

}  // namespace onward::mpiexec
