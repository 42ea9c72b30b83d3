#include "collectives/reduce_on_board.hpp"

#include <array>
#include <bit>

#include "collectives/bracketing.hpp"

namespace onward::detail {
namespace {

/// Whole elements: enough to cover the operands in one piece, if a payload holds that much.
std::size_t share_size(const reduce_operands& operands, int ranks) noexcept {
  const std::size_t element = operands.op->element_size();
  const std::size_t row = element * ranks;
  return std::min((operands.size + row - 1) / row, board::max_payload / row) * element;
}

}  // namespace

void reduce_operands::combine_all(std::span<const std::byte* const> all, std::byte* result,
                                  std::size_t total) const {
  constexpr std::size_t levels = std::bit_width(unsigned{board::max_ranks});
  alignas(64) std::array<std::byte, strip * levels> spare;
  const bracketing brackets(static_cast<int>(all.size()));
  const std::size_t step = total <= strip ? strip : strip - strip % op->element_size();
  for (std::size_t done = 0; done < total; done += step) {
    // Short partial results lie close together, so that they take up few pages.
    const std::size_t length = std::min(step, total - done);
    const std::size_t spacing = (length + 63) / 64 * 64;
    const auto join = [&](const std::byte* left, const std::byte* right, std::byte* to) {
      combine(left, right, to, length);
      return to;
    };
    // They pile up as the carries of a binary counter do.
    std::array<const std::byte*, levels> pile{};
    std::size_t height = 0;
    for (int leaf = 0; leaf < brackets.leaves(); ++leaf) {
      const int rank = brackets.first_rank(leaf);
      const std::byte* right = all[rank] + done;
      if (brackets.is_pair(leaf))
        right = join(right, all[rank + 1] + done, &spare[height * spacing]);
      for (int carry = leaf; (carry & 1) != 0; carry /= 2) {
        --height;
        const bool last = height == 0 && leaf == brackets.leaves() - 1;
        right = join(pile[height], right, last ? result + done : &spare[height * spacing]);
      }
      pile[height++] = right;
    }
  }
}

void reduce_operands::combine_many_posted(const board& shared, std::size_t offset,
                                          const std::byte* mine, std::byte* result,
                                          std::size_t total) const {
  std::array<const std::byte*, board::max_ranks> all;
  for (int rank = 0; rank != shared.size(); ++rank) {
    all[rank] = rank == shared.rank() ? mine : shared.payload_of(rank) + offset;
  }
  combine_all(std::span(all.data(), shared.size()), result, total);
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
  operands_.combine_posted(shared, begin, operands_.in + pieces_.offset(round) + begin,
                           own_result(round), end - begin);
}

}  // namespace onward::detail
