// A rank's link to whatever started it.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace onward::detail {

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

 private:
  /// Asks the launcher to end the other ranks.
  virtual void request_abort(int status) noexcept = 0;

  int rank_ = 0;
  int size_ = 1;
  std::optional<int> program_index_;
};

/// Connects to the launcher that the environment names. With none, the job is this one rank.
std::unique_ptr<launcher> connect_launcher();

}  // namespace onward::detail
