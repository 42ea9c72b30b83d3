#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "transport/host_memory.hpp"
#include "transport/transport.hpp"

namespace onward::detail {

class launcher;

/// Known to the job's ranks alone: they learn it through the launcher.
using job_secret = std::array<std::byte, 32>;

/// Who is where. Ranks are on one host if they share a kernel, a network namespace and a name.
struct job_map {
  int rank = 0;
  int size = 1;
  job_secret secret{};
  std::vector<int> host_of;  // For each rank. Hosts are numbered in the order of their first ranks.
  std::vector<std::string> host_names;
  bool crowded = false;  // This host's ranks outnumber the cores that they may use.
};

/// The transports of one rank, and the choice among them. Set-up has two halves, around the
/// launcher's fence: the first opens what this host offers and publishes its addresses.
class network {
 public:
  virtual ~network() = default;

  /// The second half. `map` outlives the network. `fence` is for set-up that needs another round;
  /// every rank must call it the same number of times.
  virtual void join(const job_map& map, const std::function<void()>& fence) = 0;

  /// After join: the transports in use.
  [[nodiscard]] virtual std::vector<transport*> transports() = 0;
  /// The one for another rank; both ends choose the same. Throws onward::error if there is none.
  virtual transport& transport_for(int peer) = 0;
  /// Null unless shared memory is in use.
  [[nodiscard]] virtual host_memory* shared_memory() noexcept = 0;
};

/// The first half. Defined in transports/select.cpp, the one place that knows every transport.
std::unique_ptr<network> open_network(launcher& launcher);

}  // namespace onward::detail
