#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "process/directory.hpp"
#include "transport/transport.hpp"

namespace onward::detail {

struct open_request {
  directory& peers;     ///< It outlives the transport.
  bool better_is_open;  ///< A transport between hosts that is preferred to this one has opened.
};

struct opening {
  std::unique_ptr<transport> opened;
  std::string problem = {};       ///< If nothing was opened: the cause and the cure.
  bool worth_mentioning = false;  ///< The host has hardware for it, or a setting asks for it.
};

/// A kind of transport. open() publishes an address, even an empty one if it fails; after the next
/// fence, transport::join() follows. A bad setting throws onward::error.
struct provider {
  /// As in ONWARD_TRANSPORTS.
  std::string_view name;
  /// If not, it opens before the job's map is known. If so, only if the job needs a network.
  bool between_hosts;
  opening (*open)(const open_request& request);
};

/// The best first. Defined in transports/providers.cpp.
std::span<const provider> all_providers() noexcept;

/// The transport for the processes of other jobs, which needs no fence. It stores where it listens
/// in `addresses`. Throws onward::error with the cause and the cure.
std::unique_ptr<transport> open_between_jobs(directory& peers, std::string& addresses);

}  // namespace onward::detail
