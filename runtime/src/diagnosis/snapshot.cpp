#include "diagnosis/snapshot.hpp"

#include <algorithm>

#include "protocol/context.hpp"

namespace onward::detail::diagnosis {

bool is_window_traffic(std::uint64_t context) noexcept {
  return owner_of(context) == context_owner::window && !is_collective(context);
}

bool has_internal_tags(std::uint64_t context) noexcept {
  return is_collective(context) || is_window_traffic(context) ||
         (context & partition_data_bit) != 0;
}

std::vector<const pending_operation*> obstacles(const snapshot& rank,
                                                const blocked_thread& thread) {
  // The steps of a routine go by its call. Those of a task have their own.
  const auto is_step_of = [](const pending_operation& step, const pending_operation& op) {
    if (!op.has_steps() || step.unlocks == freedom::none) return false;
    return op.kind == operation_kind::composite ||
           (step.call == op.call && (op.collective < 0 || step.collective == op.collective));
  };
  std::vector<const pending_operation*> found;
  for (const pending_operation& op : thread.operations) {
    const auto belongs = [&](const pending_operation& step) { return is_step_of(step, op); };
    if (!op.has_steps() || std::ranges::none_of(rank.others, belongs)) found.push_back(&op);
  }
  for (const pending_operation& step : rank.others) {
    const auto owns = [&](const pending_operation& op) { return is_step_of(step, op); };
    if (std::ranges::any_of(thread.operations, owns)) found.push_back(&step);
  }
  return found;
}

const collective_call* collective_of(const snapshot& rank, const pending_operation& op) noexcept {
  const auto index = static_cast<std::size_t>(op.collective);
  return index < rank.collectives.size() ? &rank.collectives[index] : nullptr;
}

}  // namespace onward::detail::diagnosis
