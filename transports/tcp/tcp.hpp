#pragma once

#include <memory>

#include "transport/network.hpp"

namespace onward::detail {

/// Starts listening, and publishes where. Peers may be asked for after the next fence. Both
/// arguments must outlive the transport. Throws onward::error with the cause and the cure.
std::unique_ptr<transport> open_tcp(launcher& launcher, const job_map& map);

}  // namespace onward::detail
