#pragma once

// What one rank says about itself: plain data, with no pointer into the rank. Ranks are numbered
// as in the job. Each record lists its fields in `fields`, for support/encoding.hpp.

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include <onward/detail/source.hpp>
#include <onward/message.hpp>

namespace onward::detail::diagnosis {

/// What a rank may still do. Each level includes the one before.
enum class freedom : std::uint8_t {
  none,
  windows,      ///< Its application stays blocked, but it may serve other ranks' one-sided access.
  collectives,  ///< Its pending collectives may take a step too.
  anything,
};

struct envelope {
  std::uint64_t context = 0;
  int peer = any_source;
  int tag = any_tag;
  std::uint64_t size = 0;
  /// Long queues are cut short: an entry also stands for later ones that differ in tag and size.
  std::uint64_t count = 1;

  static auto fields(auto& e) { return std::tie(e.context, e.peer, e.tag, e.size, e.count); }
};

struct pending_operation {
  operation_kind kind{};
  std::string call;
  envelope message;
  int peer_in_communicator = any_source;
  /// It needs no peer to call anything: its data is on the way, or it awaits an outside event.
  bool moving = false;
  /// What its rank may do once it is done, whether or not anybody waits for it.
  freedom unlocks = freedom::none;
  /// A send that waits for its receive although the application did not ask for that.
  bool unbuffered = false;
  /// The same, and only because the peer's memory for unmatched messages is used up.
  bool out_of_credit = false;
  /// Its place in snapshot::collectives, if it is a collective.
  int collective = -1;

  /// It waits for no peer itself. Its steps, which do, are operations of their own.
  [[nodiscard]] bool has_steps() const noexcept {
    return kind == operation_kind::routine || kind == operation_kind::composite;
  }

  static auto fields(auto& o) {
    return std::tie(o.kind, o.call, o.message, o.peer_in_communicator, o.moving, o.unlocks,
                    o.unbuffered, o.out_of_credit, o.collective);
  }
};

enum class wait_mode : std::uint8_t {
  all,
  any,
  finish,  ///< For every rank to leave the job. This thread will start nothing more.
};

struct blocked_thread {
  std::string call;
  wait_mode mode{};
  std::uint64_t milliseconds = 0;
  std::vector<pending_operation> operations;
  std::vector<source_frame> frames;  // Only if they were asked for.

  static auto fields(auto& t) {
    return std::tie(t.call, t.mode, t.milliseconds, t.operations, t.frames);
  }
};

struct collective_call {
  std::string call;
  std::string name;  // Of the native function, which ranks must agree on.
  std::uint64_t context = 0;
  std::uint64_t sequence = 0;
  std::uint64_t size = 0;
  int root = -1;
  bool finished = false;

  static auto fields(auto& c) {
    return std::tie(c.call, c.name, c.context, c.sequence, c.size, c.root, c.finished);
  }
};

struct communicator_facts {
  int first_member = 0;
  int size = 0;
  /// Only where a wildcard needs them, and they are not the whole job. Those of an
  /// intercommunicator are of both its groups, as the proof takes one rank's list for all.
  std::vector<int> members;
  std::string name;

  static auto fields(auto& c) { return std::tie(c.first_member, c.size, c.members, c.name); }
};

struct peer_traffic {
  std::string transport;
  std::uint64_t frames_sent = 0;
  std::uint64_t frames_consumed = 0;
  bool backlog = false;  // Frames or bulk data for this peer are not committed yet.
  std::string stall_reason;

  static auto fields(auto& p) {
    return std::tie(p.transport, p.frames_sent, p.frames_consumed, p.backlog, p.stall_reason);
  }
};

struct snapshot {
  int rank = 0;
  std::string host;
  int pid = 0;
  /// While a rank stays blocked, nothing that the analysis reads changes unless this grows.
  std::uint64_t activity = 0;
  /// Whether the application can act without any operation completing first.
  bool running = true;
  /// While it runs: roughly how long it has stayed out of Onward.
  std::uint64_t milliseconds_away = 0;

  std::vector<blocked_thread> threads;
  std::vector<pending_operation> others;  // Those that no thread waits for directly.
  std::vector<envelope> unmatched;
  std::vector<collective_call> collectives;
  std::map<std::uint64_t, communicator_facts> communicators;  // By context; freed ones are missing.
  std::map<int, peer_traffic> peers;
  std::vector<int> failed;  // The ranks that it knows to have failed.
  /// The processes of other jobs that it names, which are numbered after its own job: for each, its
  /// rank in its job.
  std::map<int, int> foreigners;

  /// How many threads outside Onward may call in, as far as they can be counted.
  int free_threads = 0;
  /// Whether it has lately done nothing but test or probe in vain.
  bool polls = false;
  /// Where it polls, or is outside Onward; only if that was asked for, and is known.
  std::vector<source_frame> frames;

  [[nodiscard]] bool finishing() const noexcept {
    return threads.size() == 1 && threads.front().mode == wait_mode::finish;
  }

  static auto fields(auto& s) {
    return std::tie(s.rank, s.host, s.pid, s.activity, s.running, s.milliseconds_away, s.threads,
                    s.others, s.unmatched, s.collectives, s.communicators, s.peers, s.failed,
                    s.foreigners, s.free_threads, s.polls, s.frames);
  }
};

/// Whether the tags on this context are the runtime's own, which mean nothing to the user.
bool has_internal_tags(std::uint64_t context) noexcept;
/// Whether it carries one-sided access and epochs, and not a window's collectives.
bool is_window_traffic(std::uint64_t context) noexcept;

/// What a thread is held up by. An operation of several steps comes as those that it is on.
std::vector<const pending_operation*> obstacles(const snapshot& rank, const blocked_thread& thread);

/// The collective that `op` is, or is a step of; or null.
const collective_call* collective_of(const snapshot& rank, const pending_operation& op) noexcept;

/// Snapshots of some of a job's ranks, by rank.
using survey = std::map<int, snapshot>;

/// What `onward status` is told.
struct job_status {
  int size = 0;
  survey ranks;  // Those that answered.
  std::vector<int> failed;

  static auto fields(auto& s) { return std::tie(s.size, s.ranks, s.failed); }
};

}  // namespace onward::detail::diagnosis
