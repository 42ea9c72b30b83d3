#include <onward/communicator.hpp>

#include <algorithm>
#include <string>

#include <onward/recovery.hpp>

#include "communicator/table.hpp"

namespace onward::detail {

engine& engine_of(const communicator& comm) noexcept { return *state_of(comm).owner; }

error communicator_state::breakage(const char* operation) const {
  return messages_of(*owner).explain(broken, operation, error::no_peer, culprit);
}

void throw_ragged_message(const status& message, std::size_t element_size) {
  throw error(errc::invalid_argument, "receive", message.source,
              "the message with tag " + std::to_string(message.tag) + " has " +
                  std::to_string(message.size) +
                  " bytes, which is no whole number of elements of " +
                  std::to_string(element_size) + "; receive it with the type that was sent");
}

void throw_bad_address(const char* operation, int rank, int size, int tag) {
  const std::string_view name = operation;
  const int lowest_tag = name == "receive" || name == "probe" ? any_tag : 0;
  throw error(errc::invalid_argument, operation, error::no_peer,
              tag < lowest_tag
                  ? "the tag is " + std::to_string(tag) + "; use one that is not negative"
                  : "there is no rank " + std::to_string(rank) +
                        " in this communicator; use one from 0 to " + std::to_string(size - 1));
}

void revoke_with(const communicator& part, const communicator& whole) {
  const engine::guard hold(engine_of(part));
  state_of(part).revoked_with = state_of(whole).context;
  if (is_revoked(whole)) revoke(part);
}

}  // namespace onward::detail

namespace onward {

const process_group& communicator::remote_group() const noexcept {
  return detail::state_of(*this).remote;
}

void communicator::set_name(std::string_view name) const {
  const detail::engine::guard hold(*state_->owner);
  detail::state_of(*this).name = name;
}

void revoke(const communicator& comm) {
  const detail::communicator_state& state = detail::state_of(comm);
  const detail::engine::guard hold(*state.owner);
  state.table->news().revoke(state.context, state.everyone);
}

bool is_revoked(const communicator& comm) {
  const detail::communicator_state& state = detail::state_of(comm);
  const detail::engine::guard hold(*state.owner);
  return state.broken == errc::revoked;
}

std::vector<int> failed_ranks(const communicator& comm) {
  const detail::communicator_state& state = detail::state_of(comm);
  const detail::engine::guard hold(*state.owner);
  const process_group& addressed = state.addressed();
  std::vector<int> ranks;
  ranks.reserve(state.failed.size());
  for (const detail::peer_id dead : state.failed)
    ranks.push_back(addressed.rank_of(index_of(dead)));
  return ranks;
}

int acknowledge_failures(const communicator& comm, int count) {
  detail::communicator_state& state = detail::state_of(comm);
  const detail::engine::guard hold(*state.owner);
  return static_cast<int>(state.table->acknowledge(state, std::max(count, 0)));
}

}  // namespace onward
