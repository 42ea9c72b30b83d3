// Accumulates and compare-and-swap on the words that belong to an adapter. A sum is one atomic for
// each element. Any other operation reads the element, and swaps the result in if it is unchanged.

#include <algorithm>
#include <cstring>
#include <vector>

#include <onward/layout.hpp>

#include "observe/counters.hpp"
#include "one_sided/rdma.hpp"
#include "one_sided/window_state.hpp"

namespace onward::detail {
namespace {

using word = std::uint64_t;

/// How many elements are under way at once.
constexpr std::size_t words_per_round = 256;

/// The elements of one update, and how far each has come.
class word_update {
 public:
  word_update(const request_head& head, const layout* shape, const const_buffer& operand)
      : head_(head), operands_(operand.size / sizeof(word)), before_(head.size / sizeof(word)) {
    if (operand.size != 0) pack(operand, 0, operands_.data(), operand.size);
    for_each_run(head, shape, [&](layout::run piece) {
      for (std::size_t at = 0; at != piece.size; at += sizeof(word)) {
        offsets_.push_back(piece.offset + at);
      }
    });
  }

  [[nodiscard]] std::size_t count() const noexcept { return offsets_.size(); }
  [[nodiscard]] std::uint64_t offset(std::size_t element) const noexcept {
    return offsets_[element];
  }
  [[nodiscard]] const std::vector<word>& before() const noexcept { return before_; }

  /// Makes `access` an element's first step.
  void begin(std::size_t element, remote_access& access) const noexcept {
    access.offset = offsets_[element];
    if (head_.kind == request_kind::compare_and_swap) {
      access.what = remote_access::verb::compare_swap;
      access.expected = operands_[0];
      access.operand = operands_[1];
    } else if (head_.op == reduce_op::sum && element < operands_.size()) {
      access.operand = operands_[element];
    }
  }

  /// Takes the result of a step. Returns whether it has made `access` a further one.
  bool advance(std::size_t element, remote_access& access) {
    before_[element] = access.before;
    const bool swapped =
        access.what == remote_access::verb::compare_swap && access.before == access.expected;
    if (swapped || head_.kind == request_kind::compare_and_swap || head_.op == reduce_op::sum ||
        element >= operands_.size()) {
      return false;
    }
    access.what = remote_access::verb::compare_swap;
    access.expected = access.before;
    reduction(head_.op, head_.type)
        .combine(&access.before, &operands_[element], &access.operand, 1);
    return access.operand != access.expected;
  }

  /// For an element that is not aligned, and so belongs to the processor.
  void update_in_place(std::size_t element, const window_target& part) {
    const std::size_t operands = element < operands_.size() ? sizeof(word) : 0;
    update(*part.locks, head_, {part.data + offsets_[element], sizeof(word)},
           {operands != 0 ? &operands_[element] : nullptr, operands},
           {&before_[element], sizeof(word)});
  }

 private:
  const request_head& head_;
  std::vector<std::uint64_t> offsets_;
  std::vector<word> operands_;  // Elements past its end are only read.
  std::vector<word> before_;
};

}  // namespace

bool belongs_to_adapter(const rdma_description& part, const request_head& head,
                        const layout* shape) {
  if (!part.adapter_owned) return false;
  if (head.kind == request_kind::compare_and_swap) {
    return head.size == sizeof(word) && (part.misalignment + head.offset) % sizeof(word) == 0;
  }
  bool whole_words = head.type == scalar_type::int64 || head.type == scalar_type::uint64;
  if (whole_words) {
    for_each_run(head, shape,
                 [&](layout::run piece) { whole_words &= piece.size % sizeof(word) == 0; });
  }
  return whole_words;
}

routine update_by_rdma(const communicator& comm, window_state& window, int rank,
                       const request_head& head, const layout* shape, const_buffer operand,
                       mutable_buffer before, bool& refused) {
  const rdma_description& part = window.parts[rank].rdma;
  word_update words(head, shape, operand);
  std::vector<std::size_t> aligned;
  std::vector<std::size_t> unaligned;
  for (std::size_t element = 0; element != words.count(); ++element) {
    const bool whole = (part.misalignment + words.offset(element)) % sizeof(word) == 0;
    (whole ? aligned : unaligned).push_back(element);
  }
  const window_target& mapped = window.target(rank);
  refused = !has_rdma_to(window, rank) || (!unaligned.empty() && mapped.locks == nullptr);
  if (refused) co_return;

  std::vector<std::size_t> elements;  // Those of the accesses.
  std::vector<remote_access> accesses;
  bool begun = false;
  for (auto next = aligned.begin(); next != aligned.end() || !accesses.empty(); begun = true) {
    for (; next != aligned.end() && accesses.size() != words_per_round; ++next) {
      elements.push_back(*next);
      accesses.push_back(access_to(window, rank, part.data, remote_access::verb::fetch_add));
      words.begin(*next, accesses.back());
    }
    routine round = perform_by_rdma(comm, window, rank, accesses, refused);
    co_await round;
    if (round.failed()) co_return;
    if (refused) {
      const auto done = remote_access::state::done;
      refused = !begun && std::ranges::count(accesses, done, &remote_access::outcome) == 0;
      if (refused) co_return;
      throw error(errc::peer_failed, "accumulate", rank,
                  "the RDMA path to that rank was lost half way; set ONWARD_WINDOW_RDMA=none");
    }
    std::size_t kept = 0;
    for (std::size_t i = 0; i != accesses.size(); ++i) {
      if (!words.advance(elements[i], accesses[i])) continue;
      elements[kept] = elements[i];
      accesses[kept++] = accesses[i];
    }
    elements.resize(kept);
    accesses.resize(kept);
  }
  for (const std::size_t element : unaligned) words.update_in_place(element, mapped);
  if (before.size != 0) unpack(before, 0, words.before().data(), before.size);
  tally(counter::rdma_accesses);
}

}  // namespace onward::detail
