#include <onward/communicator.hpp>

#include <string>

#include "engine/access.hpp"
#include "engine/engine.hpp"

namespace onward::detail {

communicator make_communicator(engine& owner, std::uint64_t context,
                               std::shared_ptr<const std::vector<int>> group, int rank) {
  auto state = std::make_shared<communicator_state>();
  static_cast<communicator_view&>(*state) = {&owner, context, group->data(), rank,
                                             static_cast<int>(group->size())};
  state->group = std::move(group);
  const engine::guard hold(owner);
  owner.remember(state);
  return communicator(std::move(state));
}

engine& engine_of(const communicator& comm) noexcept { return *access::state(comm).owner; }

void throw_ragged_message(const status& message, std::size_t element_size) {
  throw error(errc::invalid_argument, "receive", message.source,
              "the message with tag " + std::to_string(message.tag) + " has " +
                  std::to_string(message.size) +
                  " bytes, which is no whole number of elements of " +
                  std::to_string(element_size) + "; receive it with the type that was sent");
}

void throw_bad_address(const char* operation, int rank, int size, int tag) {
  const bool sends = std::string_view(operation) == "send";
  const bool rank_is_good = (rank >= 0 && rank < size) || (rank == any_source && !sends);
  throw error(errc::invalid_argument, operation, error::no_peer,
              rank_is_good
                  ? "the tag is " + std::to_string(tag) + "; use one that is not negative"
                  : "there is no rank " + std::to_string(rank) +
                        " in this communicator; use one from 0 to " + std::to_string(size - 1));
}

}  // namespace onward::detail
