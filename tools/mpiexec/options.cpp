#include "options.hpp"

#include <cstdlib>
#include <span>

#include "failure.hpp"
#include "system.hpp"

namespace onward::mpiexec {
namespace {

/// One use of a flag.
struct flag_use {
  options& job;
  program_request& part;
  const std::string& spelling;
  words values;

  [[noreturn]] void reject(const std::string& expected) const {
    throw failure(spelling + " takes " + expected + ", not " + quote(join(values, " ")));
  }
  [[nodiscard]] int count(std::string_view text) const {
    if (const auto value = to_count(text)) return *value;
    reject("a whole number from 1 to " + std::to_string(max_ranks));
  }
  [[nodiscard]] int count() const { return count(values[0]); }
  [[nodiscard]] std::string assignment() const {
    std::string text = join(values, "=");
    if (text.starts_with('=') || values[0].empty()) reject("the name of a variable");
    return text;
  }
  void ignore() const {
    job.notes.push_back("ignoring " + spelling + (values.empty() ? "" : " ") + join(values, " ") +
                        ", which has no meaning for Onward");
  }
};

void add_hosts(host_list& to, const host_list& more) {
  to.insert(to.end(), more.begin(), more.end());
  to = merge_repeats(to);
}

void export_variable(const flag_use& use) {
  const std::string text = use.assignment();
  if (text.find('=') != std::string::npos) {
    use.job.variables.push_back(text);
  } else if (const char* value = std::getenv(text.c_str())) {
    use.job.variables.push_back(text + '=' + value);
  } else if (!text.ends_with('*')) {
    use.job.notes.push_back("ignoring " + use.spelling + ' ' + text + ", which is not set");
  }
}

void set_binding(const flag_use& use) {
  const words parts = split(lower(use.values[0]), ":");
  const std::string unit = parts.empty() ? "" : parts[0];
  run_settings& settings = use.job.settings;
  if (unit == "none") {
    settings.bind_to = binding_unit::none;
  } else if (unit == "hwthread") {
    settings.bind_to = binding_unit::thread;
  } else if (is_one_of(unit, "core l1cache l2cache")) {
    settings.bind_to = binding_unit::core;
  } else if (unit == "numa") {
    settings.bind_to = binding_unit::numa;
  } else if (is_one_of(unit, "socket package l3cache")) {
    settings.bind_to = binding_unit::package;
  } else {
    use.reject("none, hwthread, core, numa or socket");
  }
  if (parts.size() > 1 && to_int(parts[1])) settings.units_per_rank = use.count(parts[1]);
}

void set_cores_per_rank(const flag_use& use, std::string_view count) {
  run_settings& settings = use.job.settings;
  settings.units_per_rank = use.count(count);
  if (settings.bind_to == binding_unit::share) settings.bind_to = binding_unit::core;
}

void set_mapping(const flag_use& use) {
  constexpr std::string_view within_host =
      "slot hwthread core l1cache l2cache l3cache numa socket package";
  const words parts = split(lower(use.values[0]), ":,");
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::string& part = parts[i];
    if (part == "ppr" && i + 2 < parts.size()) {
      // Hosts are taken to be like this one.
      const std::string& unit = parts[i + 2];
      const int each = use.count(parts[i + 1]);
      const auto per_host = [&](binding_unit of) {
        return std::min<long>(each * static_cast<long>(cpu_groups(of).size()), max_ranks);
      };
      use.job.ranks_per_host = unit == "node"                      ? each
                               : unit == "core"                    ? per_host(binding_unit::core)
                               : unit == "numa"                    ? per_host(binding_unit::numa)
                               : is_one_of(unit, "socket package") ? per_host(binding_unit::package)
                                                                   : 0;
      if (use.job.ranks_per_host == 0) use.reject("ppr:N: and node, socket, numa or core");
      i += 2;
    } else if (part == "node") {
      use.job.deal_by_host = true;
    } else if (part.starts_with("pe=")) {
      set_cores_per_rank(use, part.substr(3));
    } else if (is_one_of(part, "oversubscribe nooversubscribe")) {
      use.job.may_oversubscribe = part == "oversubscribe";
    } else if (!is_one_of(part, within_host) && !is_one_of(part, "span hwtcpus corecpus")) {
      use.reject("slot, node, core, socket, numa or ppr:N:node, with an optional :PE=N");
    }
  }
}

void set_stdin(const flag_use& use) {
  const auto rank = use.values[0] == "none" ? -1 : to_int(use.values[0]);
  if (!rank || *rank < -1 || *rank >= max_ranks) use.reject("a rank or none");
  use.job.settings.stdin_rank = *rank;
}

void set_engine(const flag_use& use) {
  if (!is_one_of(use.values[0], "ssh slurm hydra prrte")) use.reject("ssh, slurm, hydra or prrte");
  use.job.engine = use.values[0];
}

void set_timeout(const flag_use& use) {
  const auto seconds = to_int(use.values[0]);
  if (!seconds || *seconds < 0) use.reject("a whole number of seconds");
  use.job.timeout_seconds = *seconds;
}

void enable_recovery(const flag_use& use) {
  if (!use.values.empty() && !is_one_of(use.values[0], "ulfm mpi")) use.reject("ulfm or mpi");
  use.job.recovery = true;
  use.job.variables.emplace_back("ONWARD_RECOVERY=1");
}

struct flag {
  std::string_view names;   // Each takes one dash or two.
  std::string_view values;  // One word for each.
  std::string_view help;    // Empty for a flag that is only tolerated.
  void (*apply)(const flag_use&);
};

using use = const flag_use&;

// clang-format off
constexpr flag flags[] = {
    {"n np c", "N", "Start N ranks; by default, one for each slot",
     [](use u) { u.part.ranks = u.count(); }},
    {"hostfile machinefile f default-hostfile", "FILE", "Read hosts, as NAME:4 or NAME slots=4",
     [](use u) { add_hosts(u.job.hosts, read_host_file(u.values[0])); }},
    {"host H", "A,B:4", "Run this program on these hosts",
     [](use u) { add_hosts(u.part.hosts, parse_host_option(u.values[0])); }},
    {"hosts", "A,B:4", "Run the job on these hosts",
     [](use u) { add_hosts(u.job.hosts, parse_host_option(u.values[0])); }},
    {"ppn npernode N perhost", "N", "Give each host N slots",
     [](use u) { u.job.ranks_per_host = u.count(); }},
    {"pernode", "", "", [](use u) { u.job.ranks_per_host = 1; }},
    {"map-by", "HOW", "slot fills each host in turn; node deals ranks out; ppr:N:node", set_mapping},
    {"bynode rr", "", "", [](use u) { u.job.deal_by_host = true; }},
    {"nooversubscribe", "", "Refuse more ranks than slots",
     [](use u) { u.job.may_oversubscribe = false; }},
    {"bind-to", "UNIT", "none, hwthread, core, numa or socket; by default, an equal share", set_binding},
    {"bind-to-core", "", "", [](use u) { u.job.settings.bind_to = binding_unit::core; }},
    {"bind-to-none", "", "", [](use u) { u.job.settings.bind_to = binding_unit::none; }},
    {"cpus-per-proc cpus-per-rank", "N", "", [](use u) { set_cores_per_rank(u, u.values[0]); }},
    {"report-bindings", "", "Print each rank's CPUs",
     [](use u) { u.job.settings.report_bindings = true; }},
    {"wdir wd", "DIR", "Run this program in DIR", [](use u) { u.part.what.directory = u.values[0]; }},
    {"path", "DIRS", "Look for this program in DIRS before PATH",
     [](use u) { u.part.what.search_path = u.values[0]; }},
    {"x", "NAME[=VALUE]", "Set a variable for the job", export_variable},
    {"genv", "NAME VALUE", "Set a variable for the job",
     [](use u) { u.job.variables.push_back(u.assignment()); }},
    {"env", "NAME VALUE", "Set a variable for this program",
     [](use u) { u.part.what.variables.push_back(u.assignment()); }},
    {"mca gmca omca prtemca", "NAME VALUE", "Translate an Open MPI setting, such as btl tcp,self",
     [](use u) { apply_mca(u.job, u.values[0], u.values[1]); }},
    {"l prepend-rank tag-output", "", "Start each line of output with [RANK]",
     [](use u) { u.job.output.label = true; }},
    {"stdin", "RANK", "Give standard input to this rank, or none; by default, 0", set_stdin},
    {"timeout", "SECONDS", "End the job after this long, with status 124", set_timeout},
    {"with-ft", "ulfm", "Let the job outlive ranks that die", enable_recovery},
    {"enable-recovery disable-auto-cleanup", "", "The same", enable_recovery},
    {"usize", "N", "Set MPI_UNIVERSE_SIZE", [](use u) { u.job.universe_size = u.count(); }},
    {"prefix", "DIR", "Use the Onward that is installed in DIR on every host",
     [](use u) { u.job.settings.prefix = u.values[0]; }},
    {"no-redirect", "", "Let programs load the MPI library that they were linked with",
     [](use u) { u.job.settings.redirect_mpi = false; }},
    {"engine", "NAME", "Reach other hosts through ssh, slurm, hydra or prrte", set_engine},
    {"launcher bootstrap", "NAME", "Hydra's way to reach other hosts, such as ssh or rsh",
     [](use u) { u.job.launcher = u.values[0]; }},
    {"launcher-exec bootstrap-exec", "PROGRAM", "Run PROGRAM in place of ssh",
     [](use u) { u.job.remote_shell = u.values[0]; }},
    {"iface", "NAME", "Use this network interface",
     [](use u) {
       u.job.interface = u.values[0];
       u.job.variables.push_back("ONWARD_TCP_INTERFACES=" + u.values[0]);
     }},
    {"dry-run", "", "Print where each rank would run, and stop",
     [](use u) { u.job.wanted = options::action::dry_run; }},
    {"version V", "", "Print the version", [](use u) { u.job.wanted = options::action::version; }},
    {"help h", "", "Print this text", [](use u) { u.job.wanted = options::action::help; }},

    // These ask for what happens anyway.
    {"oversubscribe allow-run-as-root genvall envall byslot bycore q quiet", "", "", [](use) {}},
    {"genvlist envlist", "NAMES", "", [](use) {}},
    {"v verbose display-map display-allocation use-hwthread-cpus print-all-exitcodes "
     "noprefix enable-x disable-x", "", "", [](use u) { u.ignore(); }},
    {"rank-by localhost membind rmk", "VALUE", "", [](use u) { u.ignore(); }},
    {"pmixmca", "NAME VALUE", "", [](use u) { u.ignore(); }},
};
// clang-format on

const flag& find_flag(const std::string& spelling) {
  const std::string name = spelling.substr(spelling.starts_with("--") ? 2 : 1);
  for (const flag& each : flags) {
    if (each.names.find(name) != std::string_view::npos && is_one_of(name, each.names)) return each;
  }
  throw failure("unknown option " + quote(spelling) +
                "; see mpiexec --help. The program's own options go after its name");
}

// Takes one flag and its values from the front of `rest`.
void parse_flag(options& job, program_request& part, std::span<const std::string>& rest) {
  const std::string& word = rest.front();
  rest = rest.subspan(1);
  const std::size_t equals = word.find('=');
  const std::string spelling = word.substr(0, equals);
  const flag& found = find_flag(spelling);
  flag_use given{job, part, spelling, {}};
  if (equals != std::string::npos) given.values.push_back(word.substr(equals + 1));

  const std::size_t wanted = split(found.values, " ").size();
  if (given.values.size() > wanted) given.reject("no value");
  while (given.values.size() < wanted) {
    // Hydra takes NAME=VALUE as one word too.
    if (found.names.ends_with("env") && !given.values.empty() &&
        given.values[0].find('=') != std::string::npos) {
      break;
    }
    if (rest.empty()) throw failure(spelling + " must be followed by " + std::string(found.values));
    given.values.push_back(rest.front());
    rest = rest.subspan(1);
  }
  found.apply(given);
}

}  // namespace

options parse_options(const words& arguments) {
  options job;
  std::span<const std::string> rest = arguments;
  for (bool more = true; more;) {
    program_request part;
    while (!rest.empty() && rest.front().starts_with('-') && rest.front() != "--") {
      parse_flag(job, part, rest);
      if (job.wanted == options::action::help || job.wanted == options::action::version) return job;
    }
    if (!rest.empty() && rest.front() == "--") rest = rest.subspan(1);
    const auto end = std::ranges::find(rest, ":");
    part.what.arguments.assign(rest.begin(), end);
    if (part.what.arguments.empty()) {
      throw failure("no program to run; try mpiexec -n 4 ./program, or mpiexec --help");
    }
    job.programs.push_back(std::move(part));
    more = end != rest.end();
    if (more) rest = {end + 1, rest.end()};
  }
  return job;
}

host_list read_host_file(const std::string& path) {
  const auto contents = read_file(path);
  if (!contents) {
    throw failure("cannot read the host file " + quote(path) + ": " + std::strerror(errno));
  }
  return parse_host_file(*contents, path);
}

std::string help_text() {
  std::string text =
      "Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n"
      "Starts a parallel job. Every option takes one dash or two.\n\n";
  for (const flag& each : flags) {
    if (each.help.empty()) continue;
    text += "  -" + join(split(each.names, " "), ", -") + (each.values.empty() ? "" : " ");
    text.append(each.values).append("\n        ").append(each.help) += '\n';
  }
  return text;
}

}  // namespace onward::mpiexec
