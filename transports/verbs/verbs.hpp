// InfiniBand, RoCE and iWARP: all that the rest of Onward sees of them.
#pragma once

#include "transport/provider.hpp"

namespace onward::detail {

namespace verbs {
struct options;
}

/// Opens the best ports.
opening open_verbs(const open_request& request);
opening open_verbs(directory& peers, const verbs::options& settings);

}  // namespace onward::detail
