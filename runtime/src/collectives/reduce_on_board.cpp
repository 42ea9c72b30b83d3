#include "collectives/reduce_on_board.hpp"

#include <array>
#include <bit>

#include "collectives/bracketing.hpp"

namespace onward::detail {
namespace {

/// Evaluates the bracketing on strips short enough for the partial results to stay in the cache.
class strip_combiner {
 public:
  static constexpr std::size_t strip = 2048;

  strip_combiner(const board& shared, const reduction& op) noexcept
      : board_(shared), op_(op), brackets_(shared.size()) {}

  void run(std::size_t offset, const std::byte* mine, std::byte* out, std::size_t size) noexcept {
    offset_ = offset;
    mine_ = mine;
    count_ = size / op_.element_size();
    // Partial results pile up as the carries of a binary counter do.
    std::array<const std::byte*, levels> pile{};
    std::size_t height = 0;
    for (int leaf = 0; leaf < brackets_.leaves(); ++leaf) {
      const int rank = brackets_.first_rank(leaf);
      const std::byte* right = operand(rank);
      if (brackets_.is_pair(leaf)) right = combine(right, operand(rank + 1), spare_[height].data());
      for (int carry = leaf; (carry & 1) != 0; carry /= 2) {
        --height;
        const bool last = height == 0 && leaf == brackets_.leaves() - 1;
        right = combine(pile[height], right, last ? out : spare_[height].data());
      }
      pile[height++] = right;
    }
  }

 private:
  static constexpr std::size_t levels = std::bit_width(unsigned{board::max_ranks});

  [[nodiscard]] const std::byte* operand(int rank) const noexcept {
    return rank == board_.rank() ? mine_ : board_.payload_of(rank) + offset_;
  }
  const std::byte* combine(const std::byte* left, const std::byte* right,
                           std::byte* out) const noexcept {
    op_.combine(left, right, out, count_);
    return out;
  }

  const board& board_;
  const reduction& op_;
  bracketing brackets_;
  std::size_t offset_ = 0;
  const std::byte* mine_ = nullptr;
  std::size_t count_ = 0;
  alignas(64) std::array<std::array<std::byte, strip>, levels> spare_;
};

}  // namespace

void combine_in_strips(const board& shared, const reduction& op, std::size_t offset,
                       const std::byte* mine, std::byte* out, std::size_t size) noexcept {
  strip_combiner strips(shared, op);
  const std::size_t strip = strip_combiner::strip - strip_combiner::strip % op.element_size();
  for (std::size_t done = 0; done < size; done += strip) {
    strips.run(offset + done, mine + done, out + done, std::min(strip, size - done));
  }
}

std::pair<std::size_t, std::size_t> reduce_halves_plan::half(std::size_t round,
                                                             int rank) const noexcept {
  const std::size_t offset = pieces_.offset(round / 2);
  const std::size_t length = pieces_.length(round / 2);
  const std::size_t lower = length / element_ / 2 * element_;
  return rank == 0 ? std::pair(offset, lower) : std::pair(offset + lower, length - lower);
}

void reduce_halves_plan::write(std::size_t round, std::byte* payload) const noexcept {
  if (round % 2 != 0) return;  // The result is there already.
  const auto [offset, size] = half(round, 1 - rank_);
  std::memcpy(payload, operands_.in + offset, size);
}

void reduce_halves_plan::read(std::size_t round, const board& shared) const noexcept {
  const bool combines = round % 2 == 0;
  const auto [offset, size] = half(round, combines ? rank_ : 1 - rank_);
  std::byte* cell = shared.payload_of(1 - rank_);
  if (combines) {
    const std::byte* mine = operands_.in + offset;
    operands_.op->combine(rank_ == 0 ? mine : cell, rank_ == 0 ? cell : mine, cell,
                          size / element_);
  }
  std::memcpy(operands_.out + offset, cell, size);
}

std::byte* reduce_shares_plan::own_result(std::size_t piece) noexcept {
  return gets_result_ ? operands_.out + pieces_.offset(piece) + share_offset(piece, rank_)
                      : spare_.data();
}

void reduce_shares_plan::write(std::size_t round, std::byte* payload) noexcept {
  const std::size_t piece = round / 2;
  const std::size_t begin = share_offset(piece, rank_);
  const std::size_t end = share_offset(piece, rank_ + 1);
  if (round % 2 == 0) {
    const std::byte* in = operands_.in + pieces_.offset(piece);
    std::memcpy(payload, in, begin);
    std::memcpy(payload + end, in + end, pieces_.length(piece) - end);
  } else {
    std::memcpy(payload, own_result(piece), end - begin);
  }
}

void reduce_shares_plan::read(std::size_t round, const board& shared) noexcept {
  const std::size_t piece = round / 2;
  const std::size_t base = pieces_.offset(piece);
  if (round % 2 == 0) {
    const std::size_t begin = share_offset(piece, rank_);
    combine_in_strips(shared, *operands_.op, begin, operands_.in + base + begin, own_result(piece),
                      share_offset(piece, rank_ + 1) - begin);
    return;
  }
  for (int other = 0; gets_result_ && other < ranks_; ++other) {
    if (other == rank_) continue;
    const std::size_t begin = share_offset(piece, other);
    std::memcpy(operands_.out + base + begin, shared.payload_of(other),
                share_offset(piece, other + 1) - begin);
  }
}

}  // namespace onward::detail
