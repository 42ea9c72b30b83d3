#pragma once

#include <memory>
#include <optional>
#include <string_view>

#include <onward/communicator.hpp>

namespace onward {

struct job_options {
  /// Several threads may be inside Onward at once. Only then does a call take a real lock.
  bool concurrent_threads = false;
};

/// This process's membership of the job that its launcher started; with no launcher, a job of one
/// rank. There is one for each process, and it must outlive all communicators and operations.
class ONWARD_API job {
 public:
  /// Joins the job. Throws onward::error, with the cause and the cure, if it cannot.
  explicit job(job_options options = {});
  /// Calls finish(), unless an exception is on its way out: then the whole job is aborted.
  ~job();
  job(const job&) = delete;
  job& operator=(const job&) = delete;

  [[nodiscard]] const communicator& world() const noexcept;
  /// A communicator of this rank alone.
  [[nodiscard]] const communicator& self() const noexcept;
  /// Which program of `mpiexec a : b` this rank runs, from 0. Empty if no launcher says.
  [[nodiscard]] std::optional<int> program_index() const noexcept;
  /// Whether the launcher lets the job go on after a rank has failed.
  [[nodiscard]] bool outlives_ranks() const noexcept;

  /// Advances every pending operation as far as it can go without waiting. A rank that keeps
  /// polling in vain yields its core when ranks outnumber cores.
  void poll() noexcept;

  /// Leaves the job, once every rank has come here.
  void finish(call_site site = call_site::here());
  /// Ends every rank of the job, with this exit status.
  [[noreturn]] void abort(int status, std::string_view reason) noexcept;

 private:
  friend struct detail::access;

  class state;
  std::unique_ptr<state> state_;
};

}  // namespace onward
