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

/// Whole elements: enough to cover the operands in one piece, if a payload holds that much.
std::size_t share_size(const reduce_operands& operands, int ranks) noexcept {
  const std::size_t element = operands.op->element_size();
  const std::size_t row = element * ranks;
  return std::min((operands.size + row - 1) / row, board::max_payload / row) * element;
}

}  // namespace

void combine_in_strips(const board& shared, const reduction& op, std::size_t offset,
                       const std::byte* mine, std::byte* out, std::size_t size) noexcept {
  strip_combiner strips(shared, op);
  const std::size_t strip = strip_combiner::strip - strip_combiner::strip % op.element_size();
  for (std::size_t done = 0; done < size; done += strip) {
    strips.run(offset + done, mine + done, out + done, std::min(strip, size - done));
  }
}

reduce_shares_plan::reduce_shares_plan(const reduce_operands& operands, const communicator& comm,
                                       int root)
    : operands_(operands),
      share_size_(share_size(operands, comm.size())),
      pieces_{operands.size, share_size_ * comm.size()},
      rank_(comm.rank()),
      gets_result_(root == everyone || root == rank_),
      spare_(gets_result_ ? nullptr : std::make_unique_for_overwrite<std::byte[]>(share_size_)) {}

std::pair<std::size_t, std::size_t> reduce_shares_plan::share(std::size_t piece,
                                                              int rank) const noexcept {
  const std::size_t length = pieces_.length(piece);
  return {std::min(length, rank * share_size_), std::min(length, (rank + 1) * share_size_)};
}

std::byte* reduce_shares_plan::own_result(std::size_t piece) noexcept {
  return gets_result_ ? operands_.out + pieces_.offset(piece) + share(piece, rank_).first
                      : spare_.get();
}

void reduce_shares_plan::write(std::size_t round, std::byte* payload) noexcept {
  if (round != 0) {
    const auto [begin, end] = share(round - 1, rank_);
    std::memcpy(payload + begin, own_result(round - 1), end - begin);
  }
  if (round == pieces_.count()) return;
  const auto [begin, end] = share(round, rank_);
  const std::byte* in = operands_.in + pieces_.offset(round);
  std::memcpy(payload, in, begin);
  std::memcpy(payload + end, in + end, pieces_.length(round) - end);
}

void reduce_shares_plan::read(std::size_t round, const board& shared) noexcept {
  for (int other = 0; round != 0 && gets_result_ && other < shared.size(); ++other) {
    if (other == rank_) continue;
    const auto [begin, end] = share(round - 1, other);
    std::memcpy(operands_.out + pieces_.offset(round - 1) + begin, shared.payload_of(other) + begin,
                end - begin);
  }
  if (round == pieces_.count()) return;
  const auto [begin, end] = share(round, rank_);
  combine_in_strips(shared, *operands_.op, begin, operands_.in + pieces_.offset(round) + begin,
                    own_result(round), end - begin);
}

}  // namespace onward::detail
