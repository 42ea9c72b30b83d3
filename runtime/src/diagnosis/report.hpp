#pragma once

#include <span>
#include <string>
#include <vector>

#include "diagnosis/snapshot.hpp"

namespace onward::detail::diagnosis {

/// Who waits for whom, and the likely mistake. It fits a screen whatever the job's size.
std::string deadlock_report(const survey& still, std::span<const int> stuck, int job_size);

/// The same without a proof, and with what stands in its way. `answered` lacks the `silent` ranks.
std::string suspicion_report(survey answered, std::span<const int> silent, int job_size,
                             std::uint64_t milliseconds);

/// Where each of these ranks is and what it waits for, folded for those that agree.
std::string list_places(survey ranks, int job_size);

/// For a rank that has been blocked for long with nothing moving: a line for each of the runtime's
/// own resources that holds it up. There is none if it merely waits for its peers.
std::vector<std::string> stall_notes(const snapshot& rank);

}  // namespace onward::detail::diagnosis
