#pragma once

#include <span>
#include <string>
#include <vector>

#include "diagnosis/snapshot.hpp"

namespace onward::detail::diagnosis {

/// The likely mistakes behind a deadlock, a sentence or two for each kind. These are guesses, where
/// the deadlock itself is proven.
std::vector<std::string> likely_causes(const survey& still, std::span<const int> stuck);

}  // namespace onward::detail::diagnosis
