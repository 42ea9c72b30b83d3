#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <onward/communicator.hpp>

namespace onward {

struct job_options {
  /// Several threads may be inside Onward at once. Only then does a call take a real lock.
  bool concurrent_threads = false;
  /// For the MPI layer: asks for detail::second_order_of(), which is on only if every rank does.
  bool second_order = false;
};

/// One program of a job that is to be spawned. What is left empty, the launcher chooses.
struct program {
  std::string command;
  std::vector<std::string> arguments = {};
  int count = 1;
  std::string directory = {};
  std::string hosts = {};                   ///< As for mpiexec -host: "a,b:4".
  std::string search_path = {};             ///< Tried before PATH.
  std::vector<std::string> variables = {};  ///< NAME=VALUE.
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
  /// How many ranks the job's hosts have slots for. Empty if no launcher says.
  [[nodiscard]] std::optional<int> universe_size() const noexcept;

  // Communicators of processes that may have none in common. These calls block, and throw
  // onward::error. What a root or leader alone uses, the others may leave empty. A `tag` tells
  // apart calls that are under way together.

  /// The members of `group` call it. Any other process gets the null communicator.
  communicator make_communicator(const process_group& group, std::string_view tag,
                                 call_site site = call_site::here());
  /// Two disjoint groups call it. Their leaders share `peers`, where the other is `remote_leader`.
  communicator make_intercommunicator(const communicator& local, int leader,
                                      const communicator& peers, int remote_leader, int tag = 0,
                                      call_site site = call_site::here());
  communicator make_intercommunicator(const process_group& local, int leader,
                                      const process_group& remote, int remote_leader,
                                      std::string_view tag, call_site site = call_site::here());

  /// Starts a new job of the root's `programs`, and gives an intercommunicator with its world.
  communicator spawn(const communicator& comm, int root, const std::vector<program>& programs,
                     call_site site = call_site::here());
  /// In a spawned job, the other end of that intercommunicator. Otherwise null.
  [[nodiscard]] const communicator& parent() const noexcept;

  /// Returns the port's name. Whoever has it can connect, so keep it like a password.
  std::string open_port();
  void close_port(const std::string& port);
  /// An intercommunicator with the next group that connects to the root's port.
  communicator accept(const communicator& comm, int root, const std::string& port,
                      call_site site = call_site::here());
  /// With no `patience` it waits for as long as the port is open.
  communicator connect(const communicator& comm, int root, const std::string& port,
                       std::optional<std::chrono::milliseconds> patience = {},
                       call_site site = call_site::here());
  /// An intercommunicator with the process that calls this at the other end of a stream socket.
  communicator join(int socket, call_site site = call_site::here());

  /// Gives a port a name among the jobs of this mpiexec. Returns false if the name is taken.
  bool publish(std::string_view service, std::string_view port);
  std::optional<std::string> lookup(std::string_view service);
  /// Returns false if the name is not published.
  bool unpublish(std::string_view service);

  /// Advances every pending operation as far as it can go without waiting. A rank that keeps
  /// polling in vain yields its core when ranks outnumber cores.
  void poll() noexcept;

  /// Leaves the job, once every rank has come here.
  void finish(call_site site = call_site::here());
  /// Ends every rank of the job, with this exit status.
  [[noreturn]] void abort(int status, std::string_view reason) noexcept;

 private:
  class state;
  std::unique_ptr<state> state_;
};

}  // namespace onward
