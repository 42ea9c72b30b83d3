#include "diagnosis/capture.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "collectives/services.hpp"
#include "engine/access.hpp"
#include "observe/symbols.hpp"
#include "one_sided/part_wait.hpp"
#include "one_sided/requests.hpp"

namespace onward::detail::diagnosis {
namespace {

std::string name_site(const call_site& site) {
  if (site.line == 0) return site.text;
  return std::string(base_name(site.text)) + ':' + std::to_string(site.line);
}

/// Keeps a list short: of the items that the analysis cannot tell apart, it takes the first few.
template <class Key>
class abridger {
 public:
  /// The place of the item that stands for this one too, or none if it is to go at `next`.
  std::optional<std::size_t> stand_in(const Key& key, std::size_t next) {
    constexpr int kept = 4;
    auto& [count, last] = seen_[key];
    if (count == kept) return last;
    ++count;
    last = next;
    return std::nullopt;
  }

 private:
  std::map<Key, std::pair<int, std::size_t>> seen_;
};

class operation_list {
 public:
  explicit operation_list(std::vector<pending_operation>& items) : items_(items) {}

  void add(pending_operation op) {
    const auto index = short_.stand_in({op.kind, op.message.context, op.message.peer, op.moving,
                                        op.unlocks, op.unbuffered, op.out_of_credit},
                                       items_.size());
    if (index) {
      ++items_[*index].message.count;
    } else {
      items_.push_back(std::move(op));
    }
  }

 private:
  std::vector<pending_operation>& items_;
  abridger<std::tuple<operation_kind, std::uint64_t, int, bool, freedom, bool, bool>> short_;
};

class snapshot_builder {
 public:
  explicit snapshot_builder(communicator_table& table)
      : table_(table), engine_(table.owner()), messages_(table.owner().messages()) {}

  snapshot take(std::span<const blocked_wait* const> waits, bool running,
                std::chrono::steady_clock::time_point now) && {
    const job_map& map = table_.peers().job();
    shot_.rank = map.rank;
    shot_.host = map.host_names.at(map.host_of.at(map.rank));
    shot_.activity = activity_of(table_);
    shot_.running =
        running || waits.empty() || engine_.continuations_ready() || engine_.outside_waits != 0;
    add_peers();
    add_collectives();
    for (const blocked_wait* wait : waits) add_thread(*wait, now);
    add_other_operations();
    add_unmatched();
    return std::move(shot_);
  }

 private:
  int number(peer_id peer) {
    const directory& peers = table_.peers();
    if (!peers.in_job(peer)) {
      shot_.foreigners[index_of(peer)] = static_cast<int>(peers.name_of(peer).rank);
    }
    return index_of(peer);
  }

  void add_peers() {
    for (const auto& peer : messages_.peers().all()) {
      shot_.peers[number(peer->id)] = {std::string(peer->transport_name), peer->frames_sent,
                                       peer->frames_consumed,
                                       peer->congested() || !peer->uncommitted.empty(),
                                       peer->failed() ? peer->failure : peer->link->stall_reason()};
    }
    for (const peer_id dead : table_.news().failed()) shot_.failed.push_back(index_of(dead));
  }

  void add_collectives() {
    const auto add = [&](const collective_record& call, bool finished) {
      shot_.collectives.push_back({name_site(call.site), name_of(call.kind), call.context,
                                   call.sequence, call.size, call.root, finished});
      add_communicator(call.context, false);
    };
    const collective_log& log = table_.collectives->log;
    for (const pending_collective& call : log.pending) {
      collective_index_[call.owner] = static_cast<int>(shot_.collectives.size());
      add(call, false);
    }
    const std::size_t used = std::min<std::size_t>(log.finished_count, log.finished.size());
    for (const collective_record& call : std::span(log.finished).first(used)) add(call, true);
  }

  void add_thread(const blocked_wait& wait, std::chrono::steady_clock::time_point now) {
    blocked_thread& thread = shot_.threads.emplace_back();
    thread.call = name_site(wait.site);
    if (thread.call.empty()) thread.call = "a wait for tasks";
    thread.mode = wait.kind == wait_kind::all   ? wait_mode::all
                  : wait.kind == wait_kind::any ? wait_mode::any
                                                : wait_mode::finish;
    thread.milliseconds = (now - wait.since) / std::chrono::milliseconds(1);

    operation_list list(thread.operations);
    for (operation* op : wait.operations) {
      if (op == nullptr) continue;
      listed_.insert(op);
      if (thread.mode == wait_mode::finish) continue;
      if (!op->done()) list.add(describe(*op));
      shot_.running |= op->done() && thread.mode == wait_mode::any;
    }
    shot_.running |= thread.mode != wait_mode::finish && thread.operations.empty();
  }

  void add_other_operations() {
    operation_list list(shot_.others);
    const auto add = [&](operation& op) {
      if (listed_.insert(&op).second) list.add(describe(op));
    };
    messages_.posted().for_each(add);
    messages_.for_each_under_way(add);
    for (condition& op : engine_.conditions()) add(op);
    for (const pending_collective& call : table_.collectives->log.pending) {
      // One that is queued has no step in any list, yet something may hang on its completion.
      if (call.queued) add(*const_cast<operation*>(call.owner));
    }
  }

  void add_unmatched() {
    abridger<std::pair<std::uint64_t, int>> kinds;
    for (const arrival& held : messages_.unmatched().in_order()) {
      if (const auto index =
              kinds.stand_in({held.key.context, index_of(held.peer)}, shot_.unmatched.size())) {
        ++shot_.unmatched[*index].count;
        continue;
      }
      shot_.unmatched.push_back({held.key.context, index_of(held.peer), held.key.tag, held.size});
      add_communicator(held.key.context, false);
    }
  }

  void add_communicator(std::uint64_t context, bool with_members) {
    context = communicator_context(context);
    const auto comm = table_.find(context);
    if (!comm) return;
    communicator_facts& facts = shot_.communicators[context];
    facts.name = printable(comm->name);
    facts.first_member = number(peer_id{comm->addressed().members().front()});
    facts.size = comm->addressed().size();
    const process_group& all = comm->everyone;
    if (with_members && facts.members.empty() &&
        (all.size() != table_.peers().job().size || table_.spans_jobs(all))) {
      facts.members.assign(all.members().begin(), all.members().end());
    }
  }

  pending_operation describe(operation& op) {
    pending_operation facts;
    facts.kind = access::kind(op);
    switch (facts.kind) {
      case operation_kind::send:
        describe_send(static_cast<send_operation&>(op), facts);
        break;
      case operation_kind::receive:
        facts.message.size = access::size(static_cast<receive_operation&>(op));
        [[fallthrough]];
      case operation_kind::probe:
        describe_route(static_cast<match_operation&>(op), facts);
        facts.peer_in_communicator = access::key(static_cast<match_operation&>(op)).source;
        facts.moving = !protocol::is_posted(static_cast<match_operation&>(op));
        break;
      case operation_kind::condition:
        // A store to shared memory is no frame, so only a look shows that one has come.
        facts.moving = static_cast<condition&>(op).would_pass();
        facts.message.peer = index_of(static_cast<condition&>(op).peer());
        if (const auto* lock = dynamic_cast<const part_wait*>(&op)) describe_lock(*lock, facts);
        break;
      case operation_kind::routine:
      case operation_kind::composite:
      case operation_kind::event:
        break;
      case operation_kind::outside:
        facts.moving = true;
        break;
    }
    describe_consequences(op, facts);
    return facts;
  }

  template <class Operation>
  void describe_route(const Operation& op, pending_operation& facts) {
    facts.message.context = access::key(op).context;
    facts.message.tag = access::key(op).tag;
    facts.message.peer = number(access::peer(op));
    add_communicator(facts.message.context, facts.message.peer == any_source);
  }

  void describe_lock(const part_wait& lock, pending_operation& facts) {
    facts.message.context = lock.context();
    facts.peer_in_communicator = lock.part();  // Here, the rank in the job whose part it is.
    add_communicator(lock.context(), false);
  }

  void describe_send(const send_operation& op, pending_operation& facts) {
    describe_route(op, facts);
    facts.peer_in_communicator = access::destination(op);
    const std::size_t size = facts.message.size = access::size(op);
    const send_step step = protocol::step(op);
    const bool synchronous = protocol::level(op) == completion::matched;
    facts.moving =
        step != send_step::awaiting_match && !(step == send_step::awaiting_ack && synchronous);
    facts.unbuffered = step == send_step::awaiting_match && !synchronous;
    facts.out_of_credit = facts.unbuffered && messages_.eager_given_credit(access::peer(op), size);
    if (step == send_step::bulk) shot_.peers[facts.message.peer].backlog = true;
  }

  static bool awaits_an_origin(const pending_operation& op) noexcept {
    return op.kind == operation_kind::receive && is_window_traffic(op.message.context) &&
           (op.message.tag == hello_tag || op.message.tag == request_tag);
  }

  /// Follows the routines that are suspended on `op`, from the inside out.
  void describe_consequences(const operation& op, pending_operation& facts) const {
    const operation* whole = &op;
    for (const operation* part = &op; part != nullptr; part = access::suspended_routine(*part)) {
      whole = part;
      const auto found = collective_index_.find(part);
      if (found != collective_index_.end()) facts.collective = found->second;
    }
    facts.call = name_site(whole->site());
    if (access::has_continuation(*whole)) {
      facts.unlocks = freedom::anything;
    } else if (whole != &op && awaits_an_origin(facts)) {
      facts.unlocks = freedom::windows;
    } else if (whole != &op) {
      facts.unlocks = collective_index_.contains(whole) ? freedom::collectives : freedom::anything;
    }
  }

  communicator_table& table_;
  engine& engine_;
  protocol& messages_;
  snapshot shot_;
  std::unordered_map<const operation*, int> collective_index_;
  std::unordered_set<const operation*> listed_;
};

}  // namespace

std::uint64_t activity_of(communicator_table& table) {
  std::uint64_t sum = table.owner().completions() + table.news().failed().size();
  for (const auto& peer : table.owner().messages().peers().all()) {
    sum += peer->frames_sent + peer->frames_consumed;
  }
  return sum;
}

snapshot take_snapshot(communicator_table& table, std::span<const blocked_wait* const> waits,
                       bool running, std::chrono::steady_clock::time_point now) {
  return snapshot_builder(table).take(waits, running, now);
}

}  // namespace onward::detail::diagnosis
