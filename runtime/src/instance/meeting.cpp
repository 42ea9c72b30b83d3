// Two groups meet in two rounds. In each, the leaders trade what their groups have to say, and pass
// it on. The first gives the members' names. Only then does a rank know whether it needs a
// transport to other jobs, so the second gives their addresses, and a context.

#include "instance/meeting.hpp"

#include <algorithm>
#include <exception>
#include <tuple>
#include <vector>

#include <onward/collectives.hpp>

#include "support/encoding.hpp"
#include "support/failures.hpp"
#include "support/hash.hpp"

namespace onward::detail {
namespace {

struct introduction {
  errc failure{};
  std::string cause;
  std::uint64_t context = 0;
  std::vector<process_card> members;  // In the first round, with names alone.

  static auto fields(auto& i) { return std::tie(i.failure, i.cause, i.context, i.members); }

  [[nodiscard]] bool failed() const noexcept { return failure != errc{}; }
};

/// Runs a step. Its failure becomes what is passed on, so that nobody is left waiting.
introduction attempt(const std::function<introduction()>& step) {
  try {
    return step();
  } catch (const error& failure) {
    return {code_of(failure), failure.what(), 0, {}};
  } catch (const std::runtime_error& failure) {
    return {errc::invalid_argument, failure.what(), 0, {}};
  }
}

void complete_step(operation&& step, call_site site) {
  step.set_site(site);
  onward::run(step);
}

class meeting {
 public:
  meeting(other_jobs& others, const communicator& local, int leader, call_site site) noexcept
      : others_(others), table_(table_of(local)), local_(local), leader_(leader), site_(site) {}

  communicator hold(const std::function<leader_link()>& reach, const char* operation) {
    const bool leads = local_.rank() == leader_;
    leader_link link;
    introduction theirs;
    if (leads) {
      theirs = attempt([&] {
        link = reach();
        return trade(link, names());
      });
    }
    const bool linked = leads && !theirs.failed();

    process_group remote;
    const introduction ours = attempt([&] {
      const introduction first = spread(theirs);
      if (first.failed()) return introduction(first);
      remote = enter(first.members);
      return addresses(remote);
    });
    theirs = linked ? attempt([&] { return trade(link, ours); }) : ours;
    if (remote.size() != 0) theirs = spread(theirs);
    if (theirs.failed()) throw error(theirs.failure, operation, error::no_peer, theirs.cause);

    const engine::guard lock(table_.owner());
    enter(theirs.members);
    return table_.make(theirs.context, local_.group(), remote);
  }

 private:
  /// Both leaders get the same context, and a failure if either has one.
  static introduction trade(const leader_link& link, const introduction& ours) {
    auto theirs = decode<introduction>(link(encode(ours)));
    theirs.context = std::min(theirs.context, ours.context);
    return ours.failed() ? ours : theirs;
  }

  [[nodiscard]] introduction spread(const introduction& at_leader) const {
    std::string text = encode(at_leader);
    std::uint64_t size = text.size();
    blocking::broadcast(local_, buffer(size), leader_, site_);
    text.resize(size);
    blocking::broadcast(local_, buffer(text), leader_, site_);
    return decode<introduction>(text);
  }

  [[nodiscard]] introduction names() const {
    const engine::guard lock(table_.owner());
    introduction ours;
    for (const int member : local_.members()) {
      ours.members.push_back({table_.peers().name_of(peer_id{member}), {}, {}});
    }
    return ours;
  }

  process_group enter(const std::vector<process_card>& cards) {
    const engine::guard lock(table_.owner());
    std::vector<int> members;
    members.reserve(cards.size());
    for (const process_card& card : cards) members.push_back(index_of(table_.peers().add(card)));
    return process_group(std::move(members));
  }

  /// The result is the leader's.
  introduction addresses(const process_group& remote) {
    std::vector<int> both(local_.members().begin(), local_.members().end());
    for (const int member : remote.members()) {
      if (local_.group().rank_of(member) != process_group::absent) {
        throw std::runtime_error("the two groups have a process in common; they must be disjoint");
      }
      both.push_back(member);
    }
    const process_group everyone_met(std::move(both));
    introduction ours;
    {
      const engine::guard lock(table_.owner());
      ours.context = table_.new_context(everyone_met);
      if (!table_.spans_jobs(everyone_met)) return ours;
    }
    const introduction own = attempt([&] { return introduction{{}, {}, 0, {others_.own_card()}}; });
    for (const std::string& text : gather_texts(encode(own))) {
      auto one = decode<introduction>(text);
      if (one.failed()) return one;
      ours.members.push_back(std::move(one.members.at(0)));
    }
    return ours;
  }

  [[nodiscard]] std::vector<std::string> gather_texts(const std::string& own) const {
    const std::uint64_t size = own.size();
    std::vector<std::uint64_t> sizes(local_.rank() == leader_ ? local_.size() : 0);
    complete_step(gather(local_, buffer(size), buffer(sizes), leader_), site_);
    std::vector<std::string> texts(sizes.size());
    std::vector<mutable_buffer> places;
    for (std::size_t i = 0; i < texts.size(); ++i) {
      texts[i].resize(sizes[i]);
      places.push_back(buffer(texts[i]));
    }
    complete_step(gather(local_, buffer(own), std::move(places), leader_), site_);
    return texts;
  }

  other_jobs& others_;
  communicator_table& table_;
  const communicator& local_;
  int leader_;
  call_site site_;
};

std::uint64_t mix_name(std::uint64_t hash, const process_name& name) noexcept {
  return mix(mix(hash, name.job), static_cast<std::uint64_t>(name.rank));
}

}  // namespace

// On a context of its own, so that no receive of the program's can take these messages.
leader_link link_by_messages(communicator_table& table, peer_id other, std::uint64_t occasion,
                             int tag, call_site site) {
  const engine::guard lock(table.owner());
  const directory& peers = table.peers();
  const std::uint64_t pair =
      mix_name(occasion, peers.name_of(peers.self())) + mix_name(occasion, peers.name_of(other));
  const route path{
      &table.owner(), {drawn_context(context_owner::application, pair), 0, tag}, 0, other};
  return [path, site](std::string_view ours) {
    send_operation sending(path, buffer(ours), completion::committed, site);
    sending.start();
    probe_operation found(path, probe_mode::claim, site);
    std::string theirs(onward::run(found).size, '\0');
    complete_step(receive_operation(found.take(), buffer(theirs)), site);
    onward::run(sending);
    return theirs;
  };
}

communicator meet(other_jobs& others, const communicator& local, int leader,
                  const std::function<leader_link()>& reach, const char* operation,
                  call_site site) {
  if (local.is_inter() || leader < 0 || leader >= local.size()) {
    throw error(errc::invalid_argument, operation, error::no_peer,
                local.is_inter() ? "it takes no intercommunicator; merge its groups first"
                                 : "the communicator has no rank " + std::to_string(leader));
  }
  communicator made = meeting(others, local, leader, site).hold(reach, operation);
  // This connects the leaders, by which each group would learn of the death of the other's job.
  blocking::barrier(made, site);
  return made;
}

communicator meet_members(communicator_table& table, const process_group& group,
                          std::string_view tag, call_site site) {
  communicator provisional;
  {
    const engine::guard lock(table.owner());
    if (group.rank_of(index_of(table.peers().self())) == process_group::absent) return {};
    std::uint64_t hash = hash_of_text(tag);
    for (const int member : group.members()) {
      if (member < 0 || member >= table.peers().size()) {
        throw error(errc::invalid_argument, "make_communicator", error::no_peer,
                    "there is no process " + std::to_string(member) +
                        "; take a group's members from communicators");
      }
      hash = mix_name(hash, table.peers().name_of(peer_id{member}));
    }
    provisional = table.make(drawn_context(context_owner::application, hash), group);
  }
  communicator made;
  complete_step(duplicate(provisional, made), site);
  return made;
}

}  // namespace onward::detail
