#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "transport/network.hpp"
#include "transport/provider.hpp"

namespace onward::detail {

/// Opens the providers that ONWARD_TRANSPORTS allows and the job needs, and owns their transports.
class transport_set {
 public:
  /// Before the launcher's first fence. `peers` outlives it.
  explicit transport_set(directory& peers, int rank);

  /// Once the directory has the job's map. In a job of several ranks it calls `fence` once.
  void join(const std::function<void()>& fence);

  /// Adds one that was opened after start-up, as the last choice.
  transport& adopt(std::unique_ptr<transport> opened);

  network& choice() noexcept { return network_; }

 private:
  void open(bool between_hosts);
  void join_the_opened();
  [[nodiscard]] std::string allowed_names() const;
  void mention_fallback(std::string_view used, std::string_view instead_of,
                        const std::string& cause);

  directory& peers_;
  std::vector<provider> allowed_;
  bool speaks_for_host_ = false;
  std::vector<std::unique_ptr<transport>> opened_;
  network network_;
};

}  // namespace onward::detail
