// The job's ways to new communicators: from groups, by ports and sockets, and by spawning.

#include <map>
#include <memory>
#include <stdexcept>

#include "instance/job_state.hpp"
#include "instance/meeting.hpp"
#include "support/hash.hpp"

namespace onward {
namespace {

detail::leader_link link_by_socket(detail::blocking_call call, detail::unique_fd socket) {
  return [call, held = std::make_shared<detail::unique_fd>(std::move(socket))](
             std::string_view ours) { return trade_on_socket(call, held->get(), ours); };
}

detail::peer_id remote_leader_in(const process_group& group, int rank) {
  if (rank < 0 || rank >= group.size()) {
    throw std::runtime_error("there is no rank " + std::to_string(rank) +
                             " to be the remote leader");
  }
  return detail::peer_id{group.members()[rank]};
}

constexpr const char* no_such_port =
    "this process has no open port of that name; only the one that opened a port can use it so";

template <class Request>
auto ask_launcher(const char* operation, Request request) try {
  return request();
} catch (const std::runtime_error& failure) {
  throw error(errc::invalid_argument, operation, error::no_peer, failure.what());
}

}  // namespace

communicator job::make_communicator(const process_group& group, std::string_view tag,
                                    call_site site) {
  return meet_members(state_->communicators(), group, tag, site);
}

communicator job::make_intercommunicator(const communicator& local, int leader,
                                         const communicator& peers, int remote_leader, int tag,
                                         call_site site) {
  const auto reach = [&] {
    if (!peers) throw std::runtime_error("the leader needs a communicator that holds the other");
    if (tag < 0) throw std::runtime_error("the tag is negative");
    const detail::communicator_state& shared = detail::state_of(peers);
    return link_by_messages(state_->communicators(),
                            remote_leader_in(shared.addressed(), remote_leader), shared.context,
                            tag, site);
  };
  return meet(state_->others(), local, leader, reach, "make_intercommunicator", site);
}

communicator job::make_intercommunicator(const process_group& local, int leader,
                                         const process_group& remote, int remote_leader,
                                         std::string_view tag, call_site site) {
  const communicator own = make_communicator(local, tag, site);
  if (!own) return {};
  const auto reach = [&] {
    return link_by_messages(state_->communicators(), remote_leader_in(remote, remote_leader),
                            detail::hash_of_text(tag), 0, site);
  };
  return meet(state_->others(), own, leader, reach, "make_intercommunicator", site);
}

std::string job::open_port() {
  const auto opened = std::make_shared<detail::port>();
  const detail::engine::guard hold(state_->engine());
  state_->ports.emplace(opened->name(), opened);
  return opened->name();
}

void job::close_port(const std::string& port) {
  const detail::engine::guard hold(state_->engine());
  if (state_->ports.erase(port) == 0) {
    throw error(errc::invalid_argument, "close_port", error::no_peer, no_such_port);
  }
}

communicator job::accept(const communicator& comm, int root, const std::string& port,
                         call_site site) {
  const detail::blocking_call call{state_->engine(), site};
  const auto find = [&] {
    const detail::engine::guard hold(call.owner);
    const auto found = state_->ports.find(port);
    if (found == state_->ports.end()) throw std::runtime_error(no_such_port);
    return found->second;
  };
  const auto reach = [&] { return link_by_socket(call, find()->accept(call)); };
  return meet(state_->others(), comm, root, reach, "accept", site);
}

communicator job::state::connect(const communicator& comm, int root, const std::string& port,
                                 std::optional<std::chrono::milliseconds> patience,
                                 call_site site) {
  const auto reach = [&] {
    const detail::blocking_call call{engine(), site};
    return link_by_socket(call, detail::port::connect(call, port, patience));
  };
  return meet(others(), comm, root, reach, "connect", site);
}

communicator job::connect(const communicator& comm, int root, const std::string& port,
                          std::optional<std::chrono::milliseconds> patience, call_site site) {
  return state_->connect(comm, root, port, patience, site);
}

communicator job::join(int socket, call_site site) {
  const auto reach = [&]() -> detail::leader_link {
    if (socket < 0) throw std::runtime_error("the descriptor is negative; pass a connected socket");
    return [&](std::string_view ours) {
      return detail::trade_on_socket({state_->engine(), site}, socket, ours);
    };
  };
  return meet(state_->others(), self(), 0, reach, "join", site);
}

communicator job::spawn(const communicator& comm, int root, const std::vector<program>& programs,
                        call_site site) {
  const auto reach = [&] {
    std::vector<detail::spawn_program> wanted;
    wanted.reserve(programs.size());
    for (const program& p : programs) {
      wanted.push_back(
          {p.command, p.arguments, p.count, p.directory, p.hosts, p.search_path, p.variables});
    }
    detail::port door;
    state_->launcher().spawn(std::move(wanted), door.name());
    const detail::blocking_call call{state_->engine(), site};
    return link_by_socket(call, door.accept(call));
  };
  return meet(state_->others(), comm, root, reach, "spawn", site);
}

const communicator& job::parent() const noexcept { return state_->parent(); }

bool job::publish(std::string_view service, std::string_view port) {
  return ask_launcher("publish", [&] { return state_->launcher().publish(service, port); });
}

std::optional<std::string> job::lookup(std::string_view service) {
  return ask_launcher("lookup", [&] { return state_->launcher().lookup(service); });
}

bool job::unpublish(std::string_view service) {
  return ask_launcher("unpublish", [&] { return state_->launcher().unpublish(service); });
}

}  // namespace onward
