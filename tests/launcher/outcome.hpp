// What the tests of mpiexec's options share.
#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>

#include <fmt/format.h>

#include "failure.hpp"
#include "placement.hpp"

namespace onward::mpiexec {

/// All that a command line comes to, as text. Each host has two sockets of two cores of two
/// threads.
inline std::string outcome(const words& arguments, const words& environment) {
  try {
    options job = parse_options(arguments, environment);
    if (job.programs.empty()) return fmt::format("action={}", static_cast<int>(job.wanted));
    const job_plan plan = place_ranks(job, {{"a", 2}, {"localhost", 2}},
                                      assume_topology(synthetic_topology("pack:2 core:2 pu:2")));
    std::string text = "seats";
    for (const seat& each : plan.seats) {
      text += ' ' + plan.hosts[each.host] + describe_cpus(each.cpus);
    }
    text += "; without=" + join(job.ignored_allocations, ",");
    job.notes.insert(job.notes.end(), plan.notes.begin(), plan.notes.end());
    const output_style& style = job.output;
    const std::pair<const char*, bool> switches[] = {{"redirect", job.settings.redirect_mpi},
                                                     {"oversubscribe", job.may_oversubscribe},
                                                     {"map", job.show_map},
                                                     {"hosts", job.show_hosts},
                                                     {"bindings", job.show_bindings},
                                                     {"stacks", job.show_stacks},
                                                     {"stamps", style.time_stamps},
                                                     {"merge", style.merge_errors},
                                                     {"only", style.files_only}};
    for (const auto& [name, on] : switches) text += fmt::format("; {}={:d}", name, on);
    for (const program& what : plan.programs) {
      text += fmt::format("; runs {} in {} by {} with {}", join(what.arguments, " "),
                          what.directory, what.search_path, join(what.variables, " "));
    }
    return text + fmt::format(
                      "; action={}; prefix={}; universe={}; exported={}; interface={}; engine={}; "
                      "launcher={}; shell={}; ssh={}; srun={}; either={}; stdin={}; label={}; "
                      "out={}; err={}; timeout={}; notes={};",
                      static_cast<int>(job.wanted), job.settings.prefix,
                      job.universe_size.value_or(0), join(job.exported.value_or(words{"all"}), ","),
                      job.interface, job.engine, job.launcher, job.remote_shell,
                      join(job.shell_arguments, "|"), join(job.srun_arguments, "|"),
                      join(job.launcher_arguments, "|"), job.settings.stdin_rank, style.label,
                      style.out_file, style.err_file, job.timeout_seconds, join(job.notes, "|"));
  } catch (const failure& cause) {
    return cause.what();
  }
}

/// Runs a test in a directory of its own, with a file of each kind.
class with_files : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(::mkdtemp(scratch_.data()), nullptr);
    std::filesystem::current_path(scratch_);
    std::ofstream("programs") << "-n 1 p\n-n 1 q 1\n";
    std::ofstream("hosts") << "c\nb\nc\n";
    std::ofstream("ranks") << "rank 1=+n0 slot=0\nrank 0=c slot=1:1\n";
    std::ofstream("tuning") << "btl = tcp # no more\n-x A=1 --mca mpi_leave_pinned 0\n";
  }
  void TearDown() override {
    std::filesystem::current_path("/");
    std::filesystem::remove_all(scratch_);
  }

 private:
  std::string scratch_ = testing::TempDir() + "with_files.XXXXXX";
};

}  // namespace onward::mpiexec
