// InfiniBand, RoCE and iWARP: all that the rest of Onward sees of them.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "transport/network.hpp"

namespace onward::detail {

namespace verbs {
struct options;
}

class verbs_transport : public transport {
 public:
  /// What a rank has published.
  using directory = std::function<std::string(int rank)>;

  /// What this rank must publish. A rank without the transport publishes an empty string.
  [[nodiscard]] virtual std::string address() const = 0;
  /// Call once every address is published. `map` outlives the transport.
  virtual void join(const job_map& map, directory addresses) = 0;
  /// Why there is no path to `peer`, or nothing if there is one. Both ends agree.
  [[nodiscard]] virtual std::string obstacle(int peer) = 0;
};

struct verbs_opening {
  std::unique_ptr<verbs_transport> opened;
  std::string problem;            // If nothing was opened: the cause and the cure.
  bool worth_mentioning = false;  // There is a device, or the settings name one.
};

/// Opens the best port for a job of `ranks`. Throws onward::error for a bad setting.
verbs_opening open_verbs(int ranks);
verbs_opening open_verbs(int ranks, const verbs::options& settings);

}  // namespace onward::detail
