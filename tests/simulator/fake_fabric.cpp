#include "simulator/fake_fabric.hpp"

#include <algorithm>
#include <array>
#include <list>
#include <map>

namespace onward::simulator {

using detail::bytes;
using detail::frame_body;
using detail::peer_id;
using detail::region_token;
using detail::send_result;

fake_options fake_options::random(dice& choose) {
  fake_options o;
  o.max_body = choose.one_of<std::size_t>({64, 256, 1024});
  o.chunk_size = o.max_body / choose.one_of<std::size_t>({1, 2});
  o.wire_frames = choose.one_of<std::size_t>({1, 1, 2, 4, 64});
  o.queue_frames = choose.one_of<std::size_t>({0, 0, 1, 3, 64});
  o.max_delay = choose.one_of({0, 1, 3, 12});
  o.max_connect_delay = choose.one_of({0, 5, 30});
  o.expose_chance = choose.one_of({0, 50, 100});
  o.bulk_chance = choose.one_of({50, 100});
  o.short_limit = choose.one_of<std::size_t>({0, 33});
  o.severing_is_heard = choose.percent(50);
  return o;
}

/// One direction between two ranks.
class fake_fabric::link final : public detail::channel {
 public:
  link(fake_fabric& owner, node& from, node& to)
      : fabric_(owner),
        from_(from),
        to_(to),
        connected_at_(owner.schedule(owner.options_.max_connect_delay)) {
    max_body = owner.options_.max_body;
    chunk_size = owner.options_.chunk_size;
    short_limit = owner.options_.short_limit;
  }

  send_result try_send(bytes head, const frame_body& body, detail::urgency when) noexcept override;
  bool try_send_short(std::uint64_t first, std::uint64_t second, std::uint64_t third,
                      const void* body, std::size_t size) noexcept override;
  void sever() noexcept override;
  std::optional<region_token> expose(std::uint64_t transfer,
                                     std::span<std::byte> destination) noexcept override;
  void conceal(std::uint64_t transfer, const region_token& token) noexcept override;
  bool start_bulk(std::uint64_t local, std::uint64_t remote, const region_token& token,
                  bytes source) noexcept override;
  [[nodiscard]] std::string stall_reason() const override {
    return fabric_.connections_held_ ? "the connection has not come up" : "";
  }

  /// The sender's share of the work, and the receiver's.
  bool commit(detail::frame_sink& sink);
  bool deliver(detail::frame_sink& sink);
  [[nodiscard]] bool has_uncommitted() const { return !queue_.empty() || !bulk_queue_.empty(); }
  [[nodiscard]] bool has_undelivered() const { return !wire_.empty() || !bulk_wire_.empty(); }

  void cut() {
    dead_ = true;
    queue_.clear();
    wire_.clear();
    bulk_queue_.clear();
    bulk_wire_.clear();
  }

  bool severed = false;
  bool listed_for_sender = false;
  bool listed_for_receiver = false;

 private:
  struct frame {
    std::vector<std::byte> head;
    frame_body source;  // Read as late as the contract allows, to catch a buffer freed early.
    std::vector<std::byte> body = {};
    std::uint64_t due = 0;

    void read_source() {
      if (source.size == 0) return;
      body.resize(source.size);
      source.copy_to(body.data());
      source = {};
    }
  };
  struct bulk {
    std::uint64_t local;
    std::uint64_t remote;
    region_token token;
    bytes source;
    std::uint64_t due;
    std::vector<std::byte> data = {};
  };

  [[nodiscard]] bool has_room() const { return wire_.size() < fabric_.options_.wire_frames; }
  send_result refuse();
  void put_on_wire(frame sent);
  void land(const bulk& transfer, detail::frame_sink& sink);

  fake_fabric& fabric_;
  node& from_;
  node& to_;
  std::uint64_t connected_at_;
  bool dead_ = false;
  // Lists, because an empty deque allocates and a large job has many idle links.
  std::list<frame> queue_;
  std::list<frame> wire_;
  std::list<bulk> bulk_queue_;
  std::list<bulk> bulk_wire_;
};

/// One rank's transport, which is also its whole network.
class fake_fabric::node final : public detail::transport {
 public:
  node(fake_fabric& owner, int own_rank) : rank(own_rank), fabric_(owner) {}

  [[nodiscard]] std::string_view name() const noexcept override { return "fake"; }
  [[nodiscard]] int descriptor() const noexcept override { return -1; }
  link& channel_to(peer_id peer) override { return link_to(index_of(peer)); }
  link& link_to(int peer) {
    fabric_.require(peer != rank, "a rank asked for a channel to itself");
    return links_.try_emplace(peer, fabric_, *this, *fabric_.nodes_.at(peer)).first->second;
  }

  bool poll() noexcept override {
    found_full = false;
    bool moved = report_deaths();
    // By index: the sink may send, which lengthens the lists.
    for (std::size_t i = 0; i < sending_.size(); ++i) moved |= sending_[i]->commit(*sink_);
    fabric_.dice_.shuffle(receiving_);
    for (std::size_t i = 0; i < receiving_.size(); ++i) moved |= receiving_[i]->deliver(*sink_);
    std::erase_if(sending_, [](link* l) { return !(l->listed_for_sender = l->has_uncommitted()); });
    std::erase_if(receiving_,
                  [](link* l) { return !(l->listed_for_receiver = l->has_undelivered()); });
    return moved;
  }

  void note_uncommitted(link& out) {
    if (!std::exchange(out.listed_for_sender, true)) sending_.push_back(&out);
  }
  void note_undelivered(link& in) {
    if (!std::exchange(in.listed_for_receiver, true)) receiving_.push_back(&in);
    fabric_.on_work(rank);
  }
  [[nodiscard]] bool is_idle() const {
    return !found_full && sending_.empty() && receiving_.empty() && deaths.empty();
  }

  const int rank;
  bool found_full = false;  // A link has refused a frame since the last poll.
  detail::network network{*this};
  std::map<region_token, std::span<std::byte>> exposed;
  std::map<int, std::uint64_t> deaths;  // When this rank learns of each.

 private:
  bool report_deaths() {
    const auto known = std::ranges::find_if(deaths, [&](const auto& death) {
      if (death.second > fabric_.now_ || !links_.contains(death.first)) return false;
      // A peer that closes a link in good order is heard out first.
      const link& inbound = fabric_.nodes_[death.first]->link_to(rank);
      return !inbound.severed || !inbound.has_undelivered();
    });
    if (known == deaths.end()) return false;
    const int peer = known->first;
    deaths.erase(known);
    link_to(peer).cut();
    fabric_.nodes_[peer]->link_to(rank).cut();
    sink_->on_failure(peer_id{peer}, "it was killed");
    return true;
  }

  fake_fabric& fabric_;
  std::map<int, link> links_;
  std::vector<link*> sending_;
  std::vector<link*> receiving_;
};

send_result fake_fabric::link::try_send(bytes head, const frame_body& body,
                                        detail::urgency when) noexcept {
  fabric_.require(head.size() % 8 == 0 && head.size() <= detail::max_head_size,
                  "a head is a multiple of 8 bytes, up to max_head_size");
  fabric_.require(body.size <= max_body, "a body is at most max_body");
  if (dead_) return send_result::failed;
  if (fabric_.now_ < connected_at_ || fabric_.connections_held_) return refuse();

  const fake_options& options = fabric_.options_;
  const bool may_queue = queue_.size() < options.queue_frames;
  const bool dawdles = may_queue && (when == detail::urgency::burst || fabric_.dice_.percent(25));
  const bool at_once = queue_.empty() && has_room() && !dawdles;
  if (!at_once && !may_queue) return refuse();

  frame taken{{head.begin(), head.end()}, body};
  if (at_once) {
    put_on_wire(std::move(taken));
    return send_result::committed;
  }
  if (options.lies) taken.read_source();
  queue_.push_back(std::move(taken));
  from_.note_uncommitted(*this);
  fabric_.schedule(0);
  return options.lies ? send_result::committed : send_result::queued;
}

bool fake_fabric::link::try_send_short(std::uint64_t first, std::uint64_t second,
                                       std::uint64_t third, const void* body,
                                       std::size_t size) noexcept {
  fabric_.require(size < short_limit, "a short body is shorter than short_limit");
  const bool connected = fabric_.now_ >= connected_at_ && !fabric_.connections_held_;
  if (dead_ || !connected || !queue_.empty() || !has_room()) return false;
  const std::array words{first, second, third};
  const bytes head = std::as_bytes(std::span(words));
  put_on_wire({{head.begin(), head.end()}, {{body, size}, 0, size}});
  return true;
}

void fake_fabric::link::sever() noexcept {
  severed = dead_ = true;
  queue_.clear();
  bulk_queue_.clear();
  // What the peer has queued is dropped only once it learns, so that it is never reported sent.
  link& inbound = to_.link_to(from_.rank);
  inbound.dead_ = true;
  inbound.wire_.clear();
  inbound.bulk_wire_.clear();
  if (fabric_.options_.severing_is_heard) {
    to_.deaths.emplace(from_.rank, fabric_.schedule(fabric_.options_.max_delay));
  }
}

send_result fake_fabric::link::refuse() {
  from_.found_full = true;
  return send_result::full;
}

void fake_fabric::link::put_on_wire(frame sent) {
  sent.read_source();
  sent.due = fabric_.schedule(fabric_.options_.max_delay);
  wire_.push_back(std::move(sent));
  to_.note_undelivered(*this);
}

std::optional<region_token> fake_fabric::link::expose(std::uint64_t transfer,
                                                      std::span<std::byte> destination) noexcept {
  if (!fabric_.dice_.percent(fabric_.options_.expose_chance)) return std::nullopt;
  const region_token token{transfer, fabric_.dice_.next()};
  from_.exposed.emplace(token, destination);
  return token;
}

void fake_fabric::link::conceal(std::uint64_t transfer, const region_token& token) noexcept {
  fabric_.require(token[0] == transfer && from_.exposed.erase(token) == 1,
                  "only an exposed region is concealed, and once");
}

bool fake_fabric::link::start_bulk(std::uint64_t local, std::uint64_t remote,
                                   const region_token& token, bytes source) noexcept {
  if (dead_ || !fabric_.dice_.percent(fabric_.options_.bulk_chance)) return false;
  bulk_queue_.push_back(
      {local, remote, token, source, fabric_.schedule(fabric_.options_.max_delay)});
  from_.note_uncommitted(*this);
  return true;
}

bool fake_fabric::link::commit(detail::frame_sink& sink) {
  if (dead_) return false;
  std::size_t count = 0;
  for (; !queue_.empty() && has_room(); ++count) {
    put_on_wire(std::move(queue_.front()));
    queue_.pop_front();
  }
  if (count != 0 && !fabric_.options_.lies) sink.on_committed(peer_id{to_.rank}, count);

  const auto due = [&](const bulk& transfer) { return transfer.due <= fabric_.now_; };
  const auto leaving = std::ranges::find_if(bulk_queue_, due);
  if (leaving == bulk_queue_.end()) return count != 0;
  if (!fabric_.dice_.percent(fabric_.options_.bulk_chance)) {
    const std::uint64_t refused = leaving->local;
    bulk_queue_.erase(leaving);
    sink.on_bulk_refused(peer_id{to_.rank}, refused);
    return true;
  }
  leaving->data.assign(leaving->source.begin(), leaving->source.end());
  leaving->due = fabric_.schedule(2 * fabric_.options_.max_delay);
  bulk_wire_.splice(bulk_wire_.end(), bulk_queue_, leaving);
  to_.note_undelivered(*this);
  sink.on_bulk_sent(peer_id{to_.rank}, leaving->local);
  return true;
}

bool fake_fabric::link::deliver(detail::frame_sink& sink) {
  bool moved = false;
  while (!wire_.empty() && wire_.front().due <= fabric_.now_) {
    const frame arrived = std::move(wire_.front());
    wire_.pop_front();
    sink.on_frame(peer_id{from_.rank}, arrived.head, arrived.body);
    moved = true;
    if (fabric_.dice_.percent(30)) break;
  }
  const auto due = [&](const bulk& transfer) { return transfer.due <= fabric_.now_; };
  const auto landing = std::ranges::find_if(bulk_wire_, due);
  if (landing == bulk_wire_.end()) return moved;
  const bulk transfer = std::move(*landing);
  bulk_wire_.erase(landing);
  land(transfer, sink);
  return true;
}

void fake_fabric::link::land(const bulk& transfer, detail::frame_sink& sink) {
  const auto region = to_.exposed.find(transfer.token);
  const std::span<std::byte> named = sink.bulk_destination(peer_id{from_.rank}, transfer.remote);
  const bool valid = region != to_.exposed.end() && region->second.data() == named.data() &&
                     transfer.data.size() == region->second.size();
  fabric_.require(valid, "a bulk transfer fills a region that is still exposed");
  if (!valid) return;
  std::ranges::copy(transfer.data, named.begin());
  sink.on_bulk_received(peer_id{from_.rank}, transfer.remote);
}

fake_fabric::fake_fabric(std::uint64_t seed, const fake_options& options)
    : options_(options), dice_(seed) {}

fake_fabric::~fake_fabric() = default;

detail::network& fake_fabric::join(const detail::directory& peers) {
  return nodes_.emplace_back(std::make_unique<node>(*this, peers.job().rank))->network;
}

bool fake_fabric::lets_rest(int rank) const { return nodes_[rank]->is_idle(); }

void fake_fabric::kill(int rank) {
  for (const auto& survivor : nodes_) {
    if (survivor->rank != rank) survivor->deaths[rank] = schedule(4 * options_.max_delay);
  }
}

void fake_fabric::cut(int one, int other) {
  for (const auto& [here, there] : {std::pair(one, other), std::pair(other, one)}) {
    nodes_[here]->link_to(there).cut();
    nodes_[here]->deaths[there] = schedule(4 * options_.max_delay);
  }
}

std::uint64_t fake_fabric::schedule(int delay) noexcept {
  const std::uint64_t due = now_ + dice_.between(0, delay);
  last_due_ = std::max(last_due_, due + 1);
  return due;
}

void fake_fabric::require(bool kept, const char* duty) {
  if (!kept) complaints_.push_back(std::string("broken transport contract: ") + duty);
}

}  // namespace onward::simulator
