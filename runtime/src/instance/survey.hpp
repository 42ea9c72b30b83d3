#pragma once

#include <functional>

#include "process/job_map.hpp"

namespace onward::detail {

class launcher;

/// Publishes where this rank runs, and its vote for job_map::second_order, before the first fence.
void publish_place(launcher& link, bool second_order);

/// After that fence: who is where. It may call `fence` again, equally often on every rank.
job_map survey_job(launcher& link, const std::function<void()>& fence);

}  // namespace onward::detail
