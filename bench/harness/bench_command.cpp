// `onward bench`, and its subcommands `report` and `compare`.

#include <algorithm>
#include <charconv>
#include <cstdio>
#include <memory>
#include <set>

#include <fmt/core.h>

#include "commands.hpp"
#include "files.hpp"
#include "machine.hpp"
#include "observe/settings.hpp"
#include "report.hpp"
#include "runner.hpp"
#include "text.hpp"

namespace onward::bench {
namespace {

using strings = std::vector<std::string>;

/// Where results go besides the terminal. An empty path is one that was not asked for.
struct outputs {
  std::string json;
  std::string csv;
  std::string html;
  std::string plot_folder;
};

struct arguments {
  strings cases;
  strings transports;
  strings ranks;
  strings interfaces;
  strings peers;
  strings hosts;
  bool usual_peers = false;
  bool list = false;
  double far_above = 0.15;
  run_options run;
  outputs out;
  std::string files[2];
};

void require(bool condition, const std::string& otherwise) {
  if (!condition) throw std::runtime_error(otherwise);
}

/// An option may be repeated, or hold several values with commas between.
strings values_of(const strings& uses) {
  strings values;
  for (const std::string& use : uses) {
    for (std::string& value : split(use, ',')) values.push_back(std::move(value));
  }
  return values;
}

strings choices_of(const strings& uses, const char* option, std::string_view allowed) {
  strings values = values_of(uses);
  for (const std::string& value : values) {
    require(std::ranges::count(split(allowed, ' '), value) > 0,
            fmt::format("{} has no value '{}'; choose among: {}", option, value, allowed));
  }
  return values;
}

std::vector<point> wanted_points(const arguments& a) {
  selection wanted{a.cases, choices_of(a.transports, "--transport", "shm tcp verbs ofi auto"), {}};
  for (const std::string& text : values_of(a.ranks)) {
    int ranks = 0;
    const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), ranks);
    require(failure == std::errc{} && *end == '\0' && ranks >= 2,
            fmt::format("--ranks takes numbers from 2 up, not '{}'", text));
    wanted.ranks.push_back(ranks);
  }
  if (!a.hosts.empty()) return plan(wanted, {"auto"});

  strings usual = {"shm", "tcp"};
  if (has_rdma_device()) usual.emplace_back("verbs");
  return plan(wanted, usual);
}

std::vector<library> wanted_libraries(const arguments& a) {
  strings peers = values_of(a.peers);
  if (a.usual_peers) peers.insert(peers.begin(), std::begin(usual_peers), std::end(usual_peers));
  strings interfaces = choices_of(a.interfaces, "--api", "mpi native");
  if (interfaces.empty()) interfaces = split(peers.empty() ? "mpi native" : "mpi", ' ');

  std::vector<library> libraries;
  if (std::ranges::count(interfaces, "mpi") > 0) libraries.push_back(own_library(role::subject));
  if (std::ranges::count(interfaces, "native") > 0) libraries.push_back(own_library(role::native));
  for (const std::string& peer : peers) libraries.push_back(find_peer(peer));
  libraries.push_back(own_library(role::floor));

  std::set<std::string> names;
  for (const library& l : libraries) {
    require(
        names.insert(l.info.name).second,
        fmt::format("the name '{}' is taken; give the peer another, as NAME=PREFIX", l.info.name));
  }
  return libraries;
}

void check_outputs(const outputs& out) {
  if (!out.plot_folder.empty()) std::filesystem::create_directories(out.plot_folder);
  std::set<std::filesystem::path> taken;
  for (const std::string* path : {&out.json, &out.csv, &out.html}) {
    if (path->empty()) continue;
    require_writable(*path);
    require(taken.insert(weakly_canonical(std::filesystem::absolute(*path))).second,
            fmt::format("two outputs would overwrite each other in {}; give each a name", *path));
  }
}

/// The raw samples go first, because all the rest can be made again from them.
void present(const results& run, const outputs& out) {
  if (!out.json.empty()) write_file(out.json, to_json(run));
  const std::vector<row> rows = summarise(run);
  const table figures = result_table(run, rows);
  std::fputs(to_text(figures).c_str(), stdout);
  std::fflush(stdout);
  if (!out.csv.empty()) write_file(out.csv, to_csv(run, rows));
  if (out.html.empty() && out.plot_folder.empty()) return;
  const std::vector<plot> plots = draw_plots(run, rows);
  if (!out.html.empty()) write_file(out.html, to_html(run, figures, plots));
  if (out.plot_folder.empty()) return;
  for (const plot& p : plots) write_file(out.plot_folder + "/" + p.file_name, p.svg);
}

/// A peer's failure is a result. Onward's own is an error.
bool onward_failed(const results& run) {
  return std::ranges::any_of(run.measurements, [&](const measurement& m) {
    return m.outcome != outcome::measured &&
           std::ranges::find(run.libraries, m.library, &library_info::name)->role != role::peer;
  });
}

int run_bench(const arguments& a) {
  if (a.list) {
    std::fputs(describe_catalog().c_str(), stdout);
    return 0;
  }
  run_options options = a.run;
  require(options.rounds >= 1 && options.rounds <= 1000, "--rounds must be from 1 to 1000");
  require(options.case_seconds > 0, "--seconds must be above 0");
  require(options.patience > 2 * options.case_seconds, "--timeout must be over twice --seconds");
  require(a.far_above > 0 && a.far_above < 1e6, "--far-above must be a time above 0");
  const std::vector<point> points = wanted_points(a);
  std::vector<library> libraries = wanted_libraries(a);
  check_outputs(a.out);
  for (const std::string& warning : detail::check_settings()) {
    fmt::print(stderr, "onward: {}\n", warning);
  }

  placement& place = options.place;
  place = {values_of(a.hosts), usable_cores(), a.hosts.empty() && supervisor::can_isolate()};
  results run{describe_machine(), a.far_above, {}, {}};
  std::string network = "between the hosts";
  for (const std::string& host : place.hosts) network += " " + host;
  if (place.hosts.empty()) {
    network = place.isolated ? "a namespace with only loopback" : "the host's";
  }
  run.machine.emplace_back("network", network);

  if (const int busy = competing_threads(); busy > 0 && busy + 2 > place.cores) {
    fmt::print(stderr, "onward: other threads keep the cores busy, so expect noisy figures\n");
  }

  int stop_signal = 0;
  try {
    measure(std::move(libraries), points, options, run);
  } catch (const interrupted& stop) {
    std::fputs("onward: interrupted; this much was measured:\n", stderr);
    stop_signal = stop.signal;
  }
  present(run, a.out);
  return stop_signal != 0 ? 128 + stop_signal : onward_failed(run) ? 1 : 0;
}

int run_report(const arguments& a) {
  const results run = load_results(a.files[0]);
  for (const std::string* path : {&a.out.csv, &a.out.html}) {
    std::error_code absent;
    require(!std::filesystem::equivalent(*path, a.files[0], absent),
            fmt::format("writing {} would destroy the results; choose another name", *path));
  }
  check_outputs(a.out);
  present(run, a.out);
  return 0;
}

int run_compare(const arguments& a) {
  const results before = load_results(a.files[0]);
  std::fputs(to_text(change_table(before, load_results(a.files[1]))).c_str(), stdout);
  return 0;
}

}  // namespace
}  // namespace onward::bench

onward::tool::command onward::tool::bench_command() {
  const auto a = std::make_shared<bench::arguments>();
  const option csv{"--csv", &a->out.csv, "Write the medians and ratios to this file"};
  const option html{"--html", &a->out.html, "Write a report with plots to this file"};
  const option plots{"--plots", &a->out.plot_folder, "Write each plot to this folder, as SVG"};
  const command report{"report",
                       "Show saved results again, in any form",
                       {{"file", &a->files[0], "What --json wrote", true}, csv, html, plots},
                       [a] { return bench::run_report(*a); }};
  const command compare{"compare",
                        "Show how Onward's figures changed between two saved runs",
                        {{"before", &a->files[0], "What --json wrote", true},
                         {"after", &a->files[1], "The same, from the other run", true}},
                        [a] { return bench::run_compare(*a); }};
  return {"bench",
          "Measure Onward, alone or beside other MPI libraries",
          {
              {"cases", &a->cases, "Suites, or cases such as ping-pong:8,4M or stream:1K..1M"},
              {"--list", &a->list, "Show the cases and suites"},
              {"-t,--transport", &a->transports,
               "shm, tcp, verbs, ofi or auto; by default each usable but ofi"},
              {"-n,--ranks", &a->ranks, "Job sizes, such as 2,4,16"},
              {"--api", &a->interfaces, "mpi or native; by default both, or mpi beside peers"},
              {"--hosts", &a->hosts, "Spread the ranks over these hosts"},
              {"--peer", &a->peers, "openmpi, openmpi-ucx, mpich, intel, or NAME=PREFIX"},
              {"--peers", &a->usual_peers, "All four peers that scripts/install-peers installs"},
              {"--rounds", &a->run.rounds, "How many turns each library gets"},
              {"--seconds", &a->run.case_seconds, "The time for each case in each round"},
              {"--timeout", &a->run.patience, "The seconds after which a case counts as hung"},
              {"--far-above", &a->far_above, "Microseconds for a cache line that mean far cores"},
              {"--json", &a->out.json, "Write every sample to this file"},
              csv,
              html,
              plots,
              {"-v,--verbose", &a->run.verbose, "Show each command, and what it printed"},
          },
          [a] { return bench::run_bench(*a); },
          {report, compare}};
}
