#pragma once

// The proof of a deadlock. It has no clock: time decides when to look, never what is found.
//
// Take one survey, and when it is complete, another. The ranks that did not change between the two
// were all in that state at one instant. Assume that every other rank may do anything, and spread
// that freedom along the operations that it could complete. A rank that it never reaches is stuck.

#include <vector>

#include "diagnosis/snapshot.hpp"

namespace onward::detail::diagnosis {

/// The part of `second` that is blocked just as it was in `first`.
survey unchanged(const survey& first, survey second);

/// The ranks that can never return from their calls, in order, leaving out those that are only
/// waiting for the job to end. It is a proof only if `still` comes from unchanged().
std::vector<int> stuck_ranks(const survey& still, int job_size);

}  // namespace onward::detail::diagnosis
