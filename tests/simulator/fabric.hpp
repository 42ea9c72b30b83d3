#pragma once

#include <functional>
#include <string>
#include <vector>

#include "process/directory.hpp"
#include "transport/network.hpp"

namespace onward::simulator {

/// All that lies between the simulated ranks: their transports, and the wires and adapters that
/// go on working while a rank does not.
class fabric {
 public:
  virtual ~fabric() = default;

  /// The network of one rank, joined. It is asked for once for each rank, in order, before any
  /// rank runs, and must live as long as the fabric. `peers` lives as long as the cluster.
  virtual detail::network& join(const detail::directory& peers) = 0;

  /// Lets a little time pass. Returns whether anything moved, or will move given more time alone.
  virtual bool tick() = 0;

  /// Whether a rank that has found nothing to do needs no turn until on_work names it.
  [[nodiscard]] virtual bool lets_rest(int /*rank*/) const { return false; }
  std::function<void(int rank)> on_work = [](int /*rank*/) {};

  /// The ways in which the code above has broken the fabric's contract.
  [[nodiscard]] virtual std::vector<std::string> complaints() const { return {}; }
};

}  // namespace onward::simulator
