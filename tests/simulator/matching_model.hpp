#pragma once

#include <string>
#include <vector>

#include "simulator/execution.hpp"

namespace onward::simulator {

/// Judges a run by MPI's rules of matching, the completion levels and the freeze rule, and returns
/// a line for each breach.
///
/// The model takes just two things from the run, where the rules leave a choice: which source a
/// wildcard got, and which cancellations came in time. The rest follows from one rule: in the order
/// in which they were posted, receives take the oldest matching message that is left.
std::vector<std::string> check_matching(const program& code, const history& run);

}  // namespace onward::simulator
