#pragma once

// The plans that serve both a communicator on one host and a host's part in a wider one. Their
// ranks are the board's.

#include <algorithm>

#include "collectives/board_rounds.hpp"
#include "collectives/buffers.hpp"

namespace onward::detail {

/// Stamps alone.
template <int Writer, int Reader>
struct signal_plan {
  static int writer() noexcept { return Writer; }
  static int reader() noexcept { return Reader; }
  static std::size_t rounds() noexcept { return 1; }
  static std::size_t payload_size(std::size_t /*round*/) noexcept { return 0; }
  static void write(std::size_t /*round*/, std::byte* /*payload*/) noexcept {}
  static void read(std::size_t /*round*/, const board& /*shared*/) noexcept {}
};

class broadcast_plan {
 public:
  // Several pieces let the readers start while the root is still writing.
  broadcast_plan(const mutable_buffer& data, int root) noexcept
      : data_(data),
        pieces_{data.size, std::clamp(data.size / 4, std::size_t{8192}, board::max_payload)},
        root_(root) {}

  [[nodiscard]] int writer() const noexcept { return root_; }
  static int reader() noexcept { return everyone; }
  [[nodiscard]] std::size_t rounds() const noexcept { return pieces_.count(); }
  [[nodiscard]] std::size_t payload_size(std::size_t round) const noexcept {
    return pieces_.length(round);
  }
  void write(std::size_t round, std::byte* payload) const noexcept {
    pack(data_, pieces_.offset(round), payload, pieces_.length(round));
  }
  void read(std::size_t round, const board& shared) const noexcept {
    unpack(data_, pieces_.offset(round), shared.payload_of(root_), pieces_.length(round));
  }

 private:
  mutable_buffer data_;
  pieces pieces_;
  int root_;
};

/// Every rank writes the same pieces, for `root` or for everyone to read.
class gathering_plan {
 public:
  static int writer() noexcept { return everyone; }
  [[nodiscard]] int reader() const noexcept { return root_; }
  [[nodiscard]] std::size_t rounds() const noexcept { return pieces_.count(); }
  [[nodiscard]] std::size_t payload_size(std::size_t round) const noexcept {
    return pieces_.length(round);
  }

 protected:
  gathering_plan(std::size_t size, int root) noexcept
      : pieces_{size, board::max_payload}, root_(root) {}

  pieces pieces_;
  int root_;
};

class gather_plan : public gathering_plan {
 public:
  /// No block is longer than `longest`.
  gather_plan(const_buffer mine, const blocks<mutable_buffer>& all, std::size_t longest,
              int root) noexcept
      : gathering_plan(longest, root), mine_(mine), all_(all) {}

  void write(std::size_t round, std::byte* payload) const noexcept {
    pack(mine_, pieces_.offset(round), payload, length(round, mine_.size));
  }
  void read(std::size_t round, const board& shared) const noexcept {
    for (int rank = 0; rank < shared.size(); ++rank) {
      if (rank == shared.rank()) continue;
      const mutable_buffer block = all_[rank];
      unpack(block, pieces_.offset(round), shared.payload_of(rank), length(round, block.size));
    }
    if (round + 1 == rounds()) copy_unless_in_place(mine_, all_[shared.rank()]);
  }

 private:
  [[nodiscard]] std::size_t length(std::size_t round, std::size_t size) const noexcept {
    return std::min(pieces_.piece, size - std::min(size, pieces_.offset(round)));
  }

  const_buffer mine_;
  const blocks<mutable_buffer>& all_;
};

}  // namespace onward::detail
