#include "runner.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <map>
#include <span>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "files.hpp"
#include "text.hpp"

namespace onward::bench {
namespace {

constexpr double compile_patience = 120;

/// What a library's program calls a point, or nothing if the point is not for it.
std::optional<std::string> case_argument(role who, const point& p, const placement& place) {
  std::string name = p.name;
  if (who == role::native && find_case(name)->mpi_only) return std::nullopt;
  if (who == role::floor) {
    if (p.name != "ping-pong" || p.ranks != 2 || !place.hosts.empty()) return std::nullopt;
    if (p.transport == "verbs" || p.transport == "ofi") return std::nullopt;
    if (p.transport == "tcp" && p.size == 0) return std::nullopt;
    name = p.transport == "tcp" ? "bare-socket" : "bare-memory";
  }
  return fmt::format("{}:{}", name, p.size);
}

std::string explain(const ending& end, double patience) {
  std::string text = end.hung ? fmt::format("no result in {} s", patience)
                              : fmt::format("exit status {}", end.status);
  int shown = 0;
  for (const std::string& line : split(end.output, '\n')) {
    const bool decoration = line.find_first_not_of("-=* ") == std::string::npos;
    if (!decoration && ++shown <= 3) text += fmt::format("; {:.200}", line);
  }
  return text;
}

/// One start of one library's program, and the measurements that it adds to.
struct job {
  std::size_t library;
  int round;
  std::vector<std::size_t> measurements;
};

class runner {
 public:
  runner(std::vector<library> libraries, const run_options& options, results& into)
      : libraries_(std::move(libraries)), options_(options), run_(into) {}
  ~runner() { show(""); }

  void measure_all(const std::vector<point>& points) {
    const std::vector<job> jobs = schedule_jobs(points);
    build_peers();
    for (const job& j : jobs) {
      percent_ = 100 * (&j - jobs.data()) / std::ssize(jobs);
      std::vector<measurement*> wanted;
      for (const std::size_t index : j.measurements) {
        measurement& m = run_.measurements[index];
        if (m.outcome == outcome::measured) wanted.push_back(&m);
      }
      // A case that fails takes its job with it. The cases after it get a new one.
      for (std::span rest(wanted); !rest.empty();) rest = rest.subspan(run_job(j, rest));
    }
  }

 private:
  std::vector<job> schedule_jobs(const std::vector<point>& points) {
    // Points share a job if they agree in transport and ranks, unless they must be alone.
    using job_key = std::tuple<std::string, int, const point*>;
    std::map<job_key, std::vector<std::vector<std::size_t>>> groups;
    for (const library& l : libraries_) run_.libraries.push_back(l.info);
    for (const point& p : points) {
      const case_info& info = *find_case(p.name);
      const bool alone = info.when == schedule::fresh_job || info.when == schedule::whole_job;
      auto& group = groups[{p.transport, p.ranks, alone ? &p : nullptr}];
      group.resize(libraries_.size());
      for (std::size_t l = 0; l < libraries_.size(); ++l) {
        if (!case_argument(libraries_[l].info.role, p, options_.place)) continue;
        group[l].push_back(run_.measurements.size());
        run_.measurements.push_back({libraries_[l].info.name, p, std::string(info.unit)});
      }
    }

    std::vector<job> jobs;
    for (int round = 0; round < options_.rounds; ++round) {
      for (const auto& [key, group] : groups) {
        for (std::size_t turn = 0; turn < group.size(); ++turn) {
          const std::size_t l = (turn + round) % group.size();  // Nobody is always first.
          job j{l, round, group[l]};
          std::erase_if(j.measurements, [&](std::size_t index) {
            return round > 0 && when(run_.measurements[index]) == schedule::once;
          });
          if (!j.measurements.empty()) jobs.push_back(std::move(j));
        }
      }
    }
    return jobs;
  }

  static schedule when(const measurement& m) { return find_case(m.where.name)->when; }

  void build_peers() {
    for (library& l : libraries_) {
      if (!l.program.empty()) continue;
      // Other hosts must see the program, and on a cluster they share the home folder.
      if (!programs_) {
        programs_.emplace(options_.place.hosts.empty() ? std::filesystem::temp_directory_path()
                                                       : cache_folder());
      }
      show("building for " + l.info.name);
      l.program = programs_->path() / std::to_string(&l - libraries_.data());
      const ending end = start(compile_command(l, l.program), compile_patience, {});
      if (end.succeeded()) continue;
      for (measurement& m : run_.measurements) {
        if (m.library != l.info.name) continue;
        m.outcome = outcome::failed;
        m.detail = "the benchmark did not build: " + explain(end, compile_patience);
      }
    }
  }

  /// What a job has reported so far.
  struct transcript {
    std::span<measurement* const> wanted;
    std::size_t finished = 0;
    int ranks = 0;  // As the program counts them; 0 until it has started.
    bool wrong_data = false;
  };

  /// Returns how many of the measurements it has dealt with, for good or ill.
  std::size_t run_job(const job& j, std::span<measurement* const> wanted) {
    const library& l = libraries_[j.library];
    const point& first = wanted[0]->where;
    const bool empty_job = when(*wanted[0]) == schedule::whole_job;
    auto command = launch_command(l, first.transport, first.ranks, options_.place);
    if (!command) return give_up(wanted, outcome::unsupported, "it has no such transport");
    if (!empty_job) {
      command->arguments.push_back(fmt::format("{}", options_.case_seconds));
      for (const measurement* m : wanted) {
        command->arguments.push_back(
            case_argument(l.info.role, m->where, options_.place).value_or(""));
      }
    }

    show(fmt::format("round {} of {}: {}, {}, {} ranks", j.round + 1, options_.rounds, l.info.name,
                     first.transport, first.ranks));
    transcript heard{wanted};
    const ending end = start(*command, options_.patience,
                             [&](std::string_view line) { return hear(line, j, heard); });

    const outcome fault = heard.wrong_data ? outcome::wrong_data
                          : end.hung       ? outcome::hung
                                           : outcome::failed;
    const std::string cause = explain(end, options_.patience);
    if (heard.ranks == 0) return give_up(wanted, fault, "the job did not start: " + cause);
    if (heard.ranks != first.ranks) {
      return give_up(wanted, fault, "mpiexec and the library do not belong together: " + cause);
    }
    if (empty_job && end.succeeded()) {
      wanted[heard.finished++]->samples.push_back({j.round, std::round(end.seconds * 1e6)});
    }
    if (heard.finished < wanted.size()) {
      return heard.finished + give_up(wanted.subspan(heard.finished, 1), fault, cause);
    }
    if (!end.succeeded()) give_up(wanted.last(1), fault, "on the way out: " + cause);
    return wanted.size();
  }

  /// Reads one line of the protocol that programs/driver.c describes.
  bool hear(std::string_view line, const job& j, transcript& heard) {
    constexpr std::string_view marker = "onward-bench ";
    const std::size_t at = line.find(marker);
    if (at == std::string_view::npos) return false;
    const std::string text(line.substr(at + marker.size()));
    const bool expected = heard.finished < heard.wanted.size();
    sample s{j.round};
    int length = 0;
    if (std::sscanf(text.c_str(), "library %d %n", &heard.ranks, &length) == 1) {
      const std::vector<std::string> words = split(printable(text.substr(length)), ' ');
      run_.libraries[j.library].version = fmt::format("{}", fmt::join(words, " "));
    } else if (expected && std::sscanf(text.c_str(), "sample %lf %lf %lf", &s.value, &s.line_before,
                                       &s.line_after) == 3) {
      heard.wanted[heard.finished]->samples.push_back(s);
    } else if (expected && text == "done") {
      ++heard.finished;
    } else if (text == "wrong-data") {
      heard.wrong_data = true;
    } else {
      return false;
    }
    return true;
  }

  static std::size_t give_up(std::span<measurement* const> lost, outcome how,
                             const std::string& why) {
    for (measurement* m : lost) {
      m->outcome = how;
      m->detail = why;
    }
    return lost.size();
  }

  ending start(const invocation& command, double patience,
               const supervisor::line_handler& handler) {
    if (options_.verbose) {
      fmt::print(stderr, "+ {}{}{}\n", fmt::join(command.environment, " "),
                 command.environment.empty() ? "" : " ", fmt::join(command.arguments, " "));
    }
    ending end = supervisor_.run(command, patience, handler);
    if (options_.verbose) std::fputs(end.output.c_str(), stderr);
    return end;
  }

  /// On a terminal, one line that changes. Elsewhere, a line for each step.
  void show(const std::string& step) const {
    const std::string line = step.empty() ? "" : printable(fmt::format("{:3}% {}", percent_, step));
    if (isatty(STDERR_FILENO) != 0 && !options_.verbose) {
      std::fprintf(stderr, "\r\033[K%.79s", line.c_str());
    } else if (!line.empty()) {
      std::fprintf(stderr, "%s\n", line.c_str());
    }
  }

  std::vector<library> libraries_;
  const run_options& options_;
  results& run_;
  supervisor supervisor_;
  std::optional<scratch_folder> programs_;
  long percent_ = 0;
};

}  // namespace

void measure(std::vector<library> libraries, const std::vector<point>& points,
             const run_options& options, results& into) {
  runner(std::move(libraries), options, into).measure_all(points);
}

}  // namespace onward::bench
