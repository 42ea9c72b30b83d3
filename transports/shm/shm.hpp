#pragma once

#include "transport/provider.hpp"

namespace onward::detail {

/// Shared memory between the ranks of a job on one host.
opening open_shm(const open_request& request);

}  // namespace onward::detail
