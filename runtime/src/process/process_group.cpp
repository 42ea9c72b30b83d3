#include <onward/process_group.hpp>

#include <algorithm>
#include <mutex>
#include <numeric>

namespace onward {

struct process_group::storage {
  std::vector<int> members;
  std::once_flag indexed;
  std::vector<int> ranks_by_member;  // Made when first needed, which for most groups is never.
};

process_group::process_group(std::vector<int> members) : storage_(std::make_shared<storage>()) {
  storage_->members = std::move(members);
  members_ = storage_->members;
}

int process_group::rank_of(int member) const {
  if (members_.empty()) return absent;
  const int guess = member - members_.front();
  if (guess >= 0 && guess < size() && members_[guess] == member) return guess;

  std::vector<int>& ranks = storage_->ranks_by_member;
  const auto member_at = [this](int rank) { return members_[rank]; };
  std::call_once(storage_->indexed, [&] {
    ranks.resize(members_.size());
    std::iota(ranks.begin(), ranks.end(), 0);
    std::ranges::sort(ranks, {}, member_at);
  });
  const auto found = std::ranges::lower_bound(ranks, member, {}, member_at);
  return found != ranks.end() && member_at(*found) == member ? *found : absent;
}

}  // namespace onward
