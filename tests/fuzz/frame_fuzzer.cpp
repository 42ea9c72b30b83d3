// One real engine, with sends and receives under way, whose peers send whatever they like. It may
// end the job, but it must stay within its buffers, and complete everything once the peers die.
#include <fuzzer/FuzzedDataProvider.h>

#include <deque>

#include "collectives/services.hpp"
#include "require.hpp"

using namespace onward;
using namespace onward::detail;

namespace {

constexpr int job_size = 3;
constexpr std::size_t largest_body = 32;

// It answers as the input says, and reads all that it is given.
class scripted_channel final : public channel {
 public:
  scripted_channel() { max_body = chunk_size = largest_body; }

  send_result try_send(bytes head, const frame_body& body, urgency /*when*/) noexcept override {
    require(head.size() <= max_head_size && body.size <= max_body, "a frame fits the channel");
    std::array<std::byte, largest_body> copied{};
    body.copy_to(copied.data());
    if (answer == send_result::full) return answer;
    note_transfer(head);
    if (answer == send_result::committed && queued == 0) return answer;
    ++queued;
    return send_result::queued;
  }
  std::optional<region_token> expose(std::uint64_t /*transfer*/,
                                     std::span<std::byte> /*destination*/) noexcept override {
    return takes_bulk ? std::optional(region_token{}) : std::nullopt;
  }
  bool start_bulk(std::uint64_t local, std::uint64_t /*remote*/, const region_token& /*token*/,
                  bytes source) noexcept override {
    const std::vector<std::byte> copied(source.begin(), source.end());
    if (takes_bulk) bulk_sends.push_back(local);
    return takes_bulk;
  }

  send_result answer = send_result::committed;
  bool takes_bulk = false;
  std::size_t queued = 0;
  std::vector<std::uint64_t> bulk_sends;
  std::vector<std::uint64_t> send_ids;  // The transfers that the engine has named to this peer.
  std::vector<std::uint64_t> receive_ids;

 private:
  void note_transfer(bytes head) {
    if (message_head message{}; head.size() == sizeof message) {
      std::memcpy(&message, head.data(), sizeof message);
      send_ids.push_back(message.transfer);
    } else if (go_head go{}; head.size() == sizeof go) {
      std::memcpy(&go, head.data(), sizeof go);
      receive_ids.push_back(go.destination);
    }
  }
};

class scripted_transport final : public transport {
 public:
  [[nodiscard]] std::string_view name() const noexcept override { return "scripted"; }
  scripted_channel& channel_to(peer_id peer) override { return link_to(index_of(peer)); }
  scripted_channel& link_to(int peer) { return channels_.at(peer); }
  bool poll() noexcept override { return false; }
  [[nodiscard]] int descriptor() const noexcept override { return -1; }
  frame_sink& sink() { return *sink_; }

 private:
  std::array<scripted_channel, job_size> channels_;
};

class victim {
 public:
  explicit victim(FuzzedDataProvider& input) : input_(input) {
    engine_.on_fatal = [this](const std::string&) { ended_ = true; };
    start_collectives(table_);
    table_.news().on_expelled = engine_.on_fatal;
  }

  void run() {
    for (int peer = 1; peer < job_size; ++peer) open_transfers(peer);
    while (input_.remaining_bytes() > 0 && !ended_) {
      step(pick(1, job_size - 1));
      engine_.progress();
    }
    for (int peer = 1; peer < job_size; ++peer) {
      const engine::guard hold(engine_);
      net_.sink().on_failure(peer_id{peer}, "the input has ended");
    }
    engine_.progress();
    for (const operation* op : started_) require(op->done(), "nothing waits for a dead peer");
  }

 private:
  int pick(int lowest, int highest) { return input_.ConsumeIntegralInRange(lowest, highest); }

  // Usually a number that could be right, so that the fuzzer gets past the first check.
  std::uint64_t plausible(std::uint64_t likely) {
    return pick(0, 63) == 63 ? input_.ConsumeIntegral<std::uint64_t>() : likely;
  }
  std::uint64_t recent(const std::vector<std::uint64_t>& ids) {
    const auto age = static_cast<std::size_t>(pick(0, 1));
    return plausible(ids.empty() ? 0 : ids[ids.size() - 1 - age % ids.size()]);
  }

  // A short run would seldom get as far as a rendezvous by itself.
  void open_transfers(int peer) {
    const communicator& world = table_.world();
    net_.link_to(peer).takes_bulk = peer == 1;
    start(sends_.emplace_back(world.send(new_buffer(largest_body + 1), peer, 0)));
    start(receives_.emplace_back(world.receive(new_buffer(1), peer, 0)));
    const match_key key{state_of(world).context, peer, 0};
    const message_head envelope{{frame_kind::envelope}, key, 1, 2 * largest_body};
    const engine::guard hold(engine_);
    net_.sink().on_frame(peer_id{peer}, bytes_of(envelope), {});
  }

  mutable_buffer new_buffer(int least = 0) {
    std::vector<std::byte>& memory = buffers_.emplace_back(pick(least, 3 * largest_body));
    return {memory.data(), memory.size()};
  }
  void start(operation& op) {
    started_.push_back(&op);
    op.start();
  }

  void step(int peer) {
    const communicator& world = table_.world();
    const int tag = pick(0, 1);
    scripted_channel& link = net_.link_to(peer);
    switch (pick(0, 15)) {
      case 0:
        return start(sends_.emplace_back(
            world.send(new_buffer(), peer, tag, static_cast<completion>(pick(0, 2)))));
      case 1:
        return start(receives_.emplace_back(
            world.receive(new_buffer(), input_.ConsumeBool() ? peer : any_source, tag - 1)));
      case 2:
        if (!started_.empty()) started_[pick(0, static_cast<int>(started_.size()) - 1)]->cancel();
        return;
      case 3:
        link.answer = static_cast<send_result>(pick(0, 2));
        link.takes_bulk = input_.ConsumeBool();
        return;
      case 4:
        return report_commitments(peer, link);
      case 5:
        return deliver_bulk(peer);
      case 6:
        if (pick(0, 7) != 0) return;
        return deliver(peer, input_.ConsumeBytes<std::byte>(pick(0, max_head_size)), 0);
      default:
        return deliver_likely_frame(peer, tag, link);
    }
  }

  // A frame that is nearly right, since the first wrong one ends the run.
  void deliver_likely_frame(int peer, int tag, const scripted_channel& link) {
    const int kind = pick(1, static_cast<int>(frame_kind::reclaimed));
    const frame_prefix prefix{static_cast<frame_kind>(kind), static_cast<completion>(pick(0, 2)),
                              static_cast<std::uint8_t>(pick(0, 7) / 7),
                              static_cast<std::uint8_t>(pick(0, 1)),
                              static_cast<std::uint32_t>(plausible(0))};
    const match_key key{plausible(state_of(table_.world()).context), peer, tag};
    const std::uint64_t size = plausible(pick(0, largest_body));
    const std::uint64_t own_id = pick(0, 1);
    switch (prefix.kind) {
      case frame_kind::eager:
        if (prefix.level == completion::committed) {
          return deliver(peer, bytes_of(short_head{prefix, key}), size);
        }
        return deliver(peer, bytes_of(message_head{prefix, key, own_id, size}), size);
      case frame_kind::envelope:
        return deliver(peer, bytes_of(message_head{prefix, key, own_id, 3 * size}),
                       input_.ConsumeBool() ? sizeof(source_token) : 0);
      case frame_kind::retract:
      case frame_kind::reclaim:
        return deliver(peer, bytes_of(message_head{prefix, key, own_id, 3 * size}), 0);
      case frame_kind::recall:
      case frame_kind::refund:
      case frame_kind::detour:
        return deliver(peer, bytes_of(number_head{prefix, plausible(own_id)}), 0);
      case frame_kind::go:
        if (link.send_ids.empty()) return;
        return deliver(peer, bytes_of(go_head{prefix, recent(link.send_ids), own_id, size, {}}), 0);
      case frame_kind::data:
        if (link.receive_ids.empty()) return;
        return deliver(peer, bytes_of(transfer_head{prefix, recent(link.receive_ids)}), size);
      default:
        if (link.send_ids.empty()) return;
        return deliver(peer, bytes_of(transfer_head{prefix, recent(link.send_ids)}), 0);
    }
  }

  // Each part gets an allocation of its exact size, so that a read beyond it is caught.
  void deliver(int peer, bytes head, std::uint64_t body_size) {
    const std::vector<std::byte> exact_head(head.begin(), head.end());
    const std::vector<std::byte> body(plausible(body_size) % (largest_body + 1));
    const engine::guard hold(engine_);
    net_.sink().on_frame(peer_id{peer}, exact_head, body);
  }

  void deliver_bulk(int peer) {
    const std::uint64_t id = recent(net_.link_to(peer).receive_ids);
    const engine::guard hold(engine_);
    std::ranges::fill(net_.sink().bulk_destination(peer_id{peer}, id), std::byte{1});
    net_.sink().on_bulk_received(peer_id{peer}, id);
  }

  void report_commitments(int peer, scripted_channel& link) {
    const engine::guard hold(engine_);
    net_.sink().on_committed(peer_id{peer}, std::exchange(link.queued, 0));
    for (const std::uint64_t id : std::exchange(link.bulk_sends, {})) {
      net_.sink().on_bulk_sent(peer_id{peer}, id);
    }
  }

  FuzzedDataProvider& input_;
  directory peers_{job_map{.size = job_size, .host_of = {0, 0, 0}, .host_names = {"here"}}};
  scripted_transport net_;
  network choice_{net_};
  message_engine engine_{peers_, choice_, {.eager_memory = 1024, .max_unmatched = 16}};
  communicator_table table_{engine_};
  std::deque<std::vector<std::byte>> buffers_;
  std::deque<send_operation> sends_;
  std::deque<receive_operation> receives_;
  std::vector<operation*> started_;
  bool ended_ = false;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input(data, size);
  victim(input).run();
  return 0;
}
