// A sender first offers the size of its message and a channel, which is a tag that its other
// partitioned sends do not use. Offers match in order, under the program's tag. On the channel,
// each run of ready partitions is two messages: its place, and its bytes. A message of no bytes is
// one empty one, once all is ready.

#include <onward/partitioned.hpp>

#include <algorithm>
#include <atomic>
#include <climits>
#include <deque>
#include <optional>
#include <vector>

#include <fmt/format.h>

#include <onward/event.hpp>
#include <onward/layout.hpp>

#include "communicator/table.hpp"

namespace onward::detail {

struct partition_offer {
  std::uint64_t size;
  std::int64_t channel;
};

struct piece_place {
  std::uint64_t offset;
  std::uint64_t size;
};

[[noreturn]] static void reject_partitioned(const std::string& cause) {
  throw error(errc::invalid_argument, "partitioned transfer", error::no_peer, cause);
}

/// Bytes of the packed form, unless the layout has no elements that begin and end there.
static std::optional<mutable_buffer> slice_of(const const_buffer& whole, const piece_place& place) {
  if (whole.shape == nullptr) return mutable_buffer{displace(whole.data, place.offset), place.size};
  const std::size_t element = whole.shape->size();
  if (place.offset % element != 0 || place.size % element != 0) return std::nullopt;
  const auto skipped = static_cast<std::ptrdiff_t>(place.offset / element);
  return whole.shape->view(displace(whole.data, skipped * whole.shape->extent()),
                           place.size / element);
}

/// What the two sides have in common.
struct partitioned_end {
  partitioned_end(const communicator& on, const const_buffer& whole, std::size_t count, int other,
                  int tag, call_site called)
      : comm(on),
        data(whole),
        partitions(count),
        part_size(count != 0 ? whole.size / count : 0),
        rank(other),
        site(called) {
    const int ranks = state_of(comm).addressed().size();
    if (rank < 0 || rank >= ranks || tag < 0) {
      throw_bad_address("partitioned transfer", rank, ranks, tag);
    }
    if (part_size * partitions != data.size ||
        (data.size != 0 && !slice_of(data, {0, part_size}))) {
      reject_partitioned(fmt::format("{} bytes do not make {} equal partitions of whole elements",
                                     data.size, partitions));
    }
  }

  [[nodiscard]] engine& owner() const noexcept { return engine_of(comm); }
  [[nodiscard]] route route_on(std::uint64_t bit, int source, std::int64_t tag) const noexcept {
    return {&owner(),
            {state_of(comm).context | bit, source, static_cast<int>(tag)},
            rank,
            peer_at(comm, rank)};
  }
  void check_range(std::size_t first, std::size_t end) const {
    if (first <= end && end <= partitions) return;
    reject_partitioned(
        fmt::format("there is no partition {} among {}", std::max(first, end) - 1, partitions));
  }

  communicator comm;
  const_buffer data;
  std::size_t partitions;
  std::size_t part_size;
  int rank;
  call_site site;
  partition_offer offer{};
};

/// An offer pairs by its place in the order, so it must stay even if its end is never used.
template <class State>
void keep_until_paired(std::unique_ptr<State> end) {
  if (end->pairing->done()) return;
  static auto* const unpaired = new std::vector<std::unique_ptr<State>>;
  const engine::guard hold(end->owner());
  std::erase_if(*unpaired, [](const auto& each) { return each->pairing->done(); });
  unpaired->push_back(std::move(end));
}

}  // namespace onward::detail

namespace onward {

using detail::piece_place;

struct partitioned_send::state : detail::partitioned_end {
  using partitioned_end::partitioned_end;

  [[nodiscard]] send_operation send(std::uint64_t bit, std::int64_t tag, const_buffer bytes) const {
    return {route_on(bit, comm.rank(), tag), bytes, completion::committed, site};
  }

  static routine transfer(const communicator& /*comm*/, state& self) {
    routine& whole = co_await detail::this_routine{};
    // Forgetting one is the usual mistake, and a report would show nothing else of it.
    whole.set_site({"a partitioned send whose partitions have not all been marked ready"});
    if (self.partitions != 0) co_await *self.all_ready;
    whole.set_site(self.site);
    co_await *self.pairing;
    if (self.data.size == 0)
      self.pieces.emplace_back(self.send(detail::partition_data_bit, self.offer.channel, {}));
    for (send_operation& piece : self.pieces) co_await piece;
  }

  // All but `pairing` belong to one transfer, and need the engine's lock.
  std::optional<send_operation> pairing;
  std::vector<bool> is_ready;
  std::size_t unready = 0;
  std::optional<event> all_ready;
  std::deque<piece_place> places;
  std::deque<send_operation> pieces;
};

partitioned_send::partitioned_send(const communicator& comm, const_buffer data,
                                   std::size_t partitions, int to, int tag, call_site site)
    : state_(std::make_unique<state>(comm, data, partitions, to, tag, site)) {
  static std::atomic<std::uint64_t> channels = 0;
  state& s = *state_;
  s.offer = {data.size, static_cast<std::int64_t>(channels++ % INT_MAX)};
  s.pairing.emplace(s.send(detail::partition_offer_bit, tag, {&s.offer, sizeof s.offer})).start();
}

partitioned_send::~partitioned_send() { detail::keep_until_paired(std::move(state_)); }

routine partitioned_send::transfer() {
  state& s = *state_;
  const detail::engine::guard hold(s.owner());
  s.pieces.clear();
  s.places.clear();
  s.is_ready.assign(s.partitions, false);
  s.unready = s.partitions;
  s.all_ready.emplace(s.comm, s.site);
  routine work = state::transfer(s.comm, s);
  work.set_site(s.site);
  return work;
}

void partitioned_send::ready(std::size_t first, std::size_t end) {
  state& s = *state_;
  s.check_range(first, end);
  const detail::engine::guard hold(s.owner());
  for (std::size_t i = first; i < end; ++i) {
    if (s.unready == 0 || s.is_ready[i]) {
      detail::reject_partitioned(
          fmt::format("partition {} is ready already; start the next transfer first", i));
    }
  }
  if (first == end) return;
  std::fill_n(s.is_ready.begin() + first, end - first, true);
  if (s.part_size != 0) {
    const piece_place& place =
        s.places.emplace_back(piece_place{first * s.part_size, (end - first) * s.part_size});
    for (const const_buffer bytes :
         {const_buffer{&place, sizeof place}, const_buffer(*detail::slice_of(s.data, place))}) {
      s.pieces.emplace_back(s.send(detail::partition_data_bit, s.offer.channel, bytes)).start();
    }
  }
  s.unready -= end - first;
  if (s.unready == 0) s.all_ready->set();
}

struct partitioned_receive::state : detail::partitioned_end {
  using partitioned_end::partitioned_end;

  [[nodiscard]] receive_operation receive(std::uint64_t bit, std::int64_t tag,
                                          mutable_buffer bytes) const {
    return {route_on(bit, rank, tag), bytes, site};
  }

  void count_arrival(const piece_place& place) {
    for (std::size_t at = place.offset, end = at + place.size; at < end;) {
      const std::size_t here = std::min(end - at, part_size - at % part_size);
      filled[at / part_size] += here;
      at += here;
    }
  }

  /// A message of the wrong size is still taken, so that its sender does not wait for ever.
  static routine transfer(const communicator& /*comm*/, state& self) {
    routine& whole = co_await detail::this_routine{};
    co_await *self.pairing;
    if (self.pairing->failed()) co_return;
    const bool fits = self.offer.size == self.data.size;
    if (!fits) {
      whole.fail(
          error(self.offer.size > self.data.size ? errc::truncated : errc::invalid_argument,
                "partitioned receive", self.rank,
                fmt::format("the message has {} bytes, but the buffer {}; they must be equal",
                            self.offer.size, self.data.size)));
    }
    if (self.offer.size == 0) {
      receive_operation nothing = self.receive(detail::partition_data_bit, self.offer.channel, {});
      co_await nothing;
      self.came_empty = !nothing.failed();
    }
    for (std::size_t left = self.offer.size; left != 0;) {
      piece_place place{};
      receive_operation placing =
          self.receive(detail::partition_data_bit, self.offer.channel, {&place, sizeof place});
      co_await placing;
      if (placing.failed()) co_return;
      if (place.size > left || place.offset > self.offer.size - place.size) {
        throw error(errc::internal, "partitioned receive", self.rank,
                    "a piece lies outside the message");
      }
      left -= place.size;

      const std::optional<mutable_buffer> direct =
          fits ? detail::slice_of(self.data, place) : mutable_buffer{};
      std::vector<std::byte> staged(direct ? 0 : place.size);
      receive_operation piece =
          self.receive(detail::partition_data_bit, self.offer.channel,
                       direct.value_or(mutable_buffer{staged.data(), staged.size()}));
      co_await piece;
      if (!fits) continue;
      if (piece.failed()) co_return;
      if (!direct)
        unpack({const_cast<void*>(self.data.data), self.data.size, self.data.shape}, place.offset,
               staged.data(), place.size);
      self.count_arrival(place);
    }
  }

  std::optional<receive_operation> pairing;
  // These need the engine's lock.
  std::vector<std::size_t> filled;  // The bytes of each partition.
  bool came_empty = false;
};

partitioned_receive::partitioned_receive(const communicator& comm, mutable_buffer data,
                                         std::size_t partitions, int from, int tag, call_site site)
    : state_(std::make_unique<state>(comm, data, partitions, from, tag, site)) {
  state& s = *state_;
  s.filled.resize(partitions);
  s.pairing.emplace(s.receive(detail::partition_offer_bit, tag, {&s.offer, sizeof s.offer}))
      .start();
}

partitioned_receive::~partitioned_receive() { detail::keep_until_paired(std::move(state_)); }

routine partitioned_receive::transfer() {
  state& s = *state_;
  const detail::engine::guard hold(s.owner());
  s.filled.assign(s.partitions, 0);
  s.came_empty = false;
  routine work = state::transfer(s.comm, s);
  work.set_site(s.site);
  return work;
}

bool partitioned_receive::arrived(std::size_t partition) const {
  const state& s = *state_;
  s.check_range(partition, partition + 1);
  const detail::engine::guard hold(s.owner());
  return s.part_size == 0 ? s.came_empty : s.filled[partition] == s.part_size;
}

}  // namespace onward
