// A rank's link to whatever started it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace onward::detail {

/// One program of a new job. An empty hint leaves the choice to the launcher.
struct spawn_program {
  std::string command;
  std::vector<std::string> arguments;  // Those after the command.
  int count = 1;
  std::string directory;               // By default, and if relative, from the caller's.
  std::string hosts;                   // As for mpiexec -host: "a,b:4".
  std::string search_path;             // Tried before PATH.
  std::vector<std::string> variables;  // NAME=VALUE.

  auto fields() {
    return std::tie(command, arguments, count, directory, hosts, search_path, variables);
  }
};

/// Tells a rank who it is, and carries the few values that ranks need to find each other.
/// Failures throw std::runtime_error with the cause and the cure.
class launcher {
 public:
  launcher(const launcher&) = delete;
  launcher& operator=(const launcher&) = delete;
  virtual ~launcher() = default;

  int rank() const { return rank_; }
  int size() const { return size_; }
  /// Which of the job's programs this rank runs, if the launcher says.
  std::optional<int> program_index() const { return program_index_; }
  /// How many ranks the job's hosts have slots for, if the launcher says.
  std::optional<int> universe_size() const { return universe_size_; }
  /// In a spawned job, what the parent passed to spawn().
  const std::optional<std::string>& parent_port() const { return parent_port_; }

  /// "PMI-1", "PMIx" or "none".
  virtual std::string_view name() const = 0;

  /// Publishes any bytes under this rank's `key`. A key takes one value for the whole job.
  virtual void put(std::string_view key, std::string_view value) = 0;

  /// A barrier over the job that makes all earlier puts visible. Until it is over it calls
  /// `wait_readable(fd)`, with no lock held, so that the caller can serve its peers meanwhile.
  /// The callback may return early; it must not read from the descriptor.
  virtual void fence(const std::function<void(int fd)>& wait_readable) = 0;

  /// What `rank` put before an earlier fence. Safe from any thread, also during a later fence.
  virtual std::string get(int rank, std::string_view key) = 0;

  /// Says that start-up is over: from here on, a job in recovery mode outlives this rank.
  virtual void started() {}
  /// Whether, in recovery mode, a fence is sure to end without the dead.
  virtual bool fences_without_the_dead() const { return false; }

  // Only Onward's mpiexec serves the next five; under another launcher they throw. They block, and
  // are safe from any thread. Ports and service names are any bytes, up to pmi::longest_name.

  /// Starts one new job, whose ranks are numbered in the order of `programs`. It returns once they
  /// all run their programs, and does not wait for them to join their job.
  void spawn(std::vector<spawn_program> programs, std::string_view parent_port);
  /// Shows a name to all jobs of this mpiexec. Returns false if the name is taken.
  bool publish(std::string_view service, std::string_view port);
  std::optional<std::string> lookup(std::string_view service);
  /// Returns false if the name is not published.
  bool unpublish(std::string_view service);
  /// Carries the four above: returns the answer, or nothing for "no".
  virtual std::optional<std::string> ask_mpiexec(std::string_view command, std::string_view first,
                                                 std::string_view second);

  /// A socket that hangs up when the launcher dies, or -1. Watch it for POLLRDHUP alone: it may
  /// also carry replies. It may hang up at any time once finalize() has been called.
  virtual int lifeline() const = 0;

  /// Tells the launcher that this rank may now exit. It is not a barrier.
  virtual void finalize() = 0;

  /// Flushes the program's output, prints `message` as a line on standard error unless it is
  /// empty, and ends the whole job with `status`. Safe from any thread.
  [[noreturn]] virtual void abort(int status, std::string_view message);

 protected:
  launcher() = default;
  void set_identity(int rank, int size);
  /// Launchers say "none" with a negative number.
  void set_program_index(int index) {
    if (index >= 0) program_index_ = index;
  }
  void set_universe_size(int size) {
    if (size > 0) universe_size_ = size;
  }
  void set_parent_port(std::optional<std::string> port) { parent_port_ = std::move(port); }

 private:
  /// Asks the launcher to end the other ranks.
  virtual void request_abort(int status) noexcept = 0;

  int rank_ = 0;
  int size_ = 1;
  std::optional<int> program_index_;
  std::optional<int> universe_size_;
  std::optional<std::string> parent_port_;
};

/// Connects to the launcher that the environment names. With none, the job is this one rank.
std::unique_ptr<launcher> connect_launcher();

}  // namespace onward::detail
