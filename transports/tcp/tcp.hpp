#pragma once

#include "transport/provider.hpp"

namespace onward::detail {

/// Starts listening, and publishes where. Throws onward::error with the cause and the cure.
opening open_tcp(const open_request& request);

}  // namespace onward::detail
