#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "observe/thresholds.hpp"
#include "one_sided/requests.hpp"
#include "support/processor.hpp"

namespace onward::detail {

/// Small accesses to one part, which travel together: in one message, over the target's desk, or in
/// few system calls. Each is a record with its operand. The answer is what they read, in order, and
/// then one byte: whether the target has refused anything since its last answer.
class access_batch {
 public:
  /// Of the records, and of the answer.
  static constexpr std::size_t capacity = threshold::window_batch;

  static bool takes(const window_access& access) noexcept {
    return access.target.size <= threshold::batched_access && access.target.shape == nullptr &&
           access.result.shape == nullptr;
  }

  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] bool reads() const noexcept { return !results_.empty(); }
  [[nodiscard]] bool writes() const noexcept { return writes_; }
  [[nodiscard]] std::size_t answer_size() const noexcept { return read_size_ + 1; }
  [[nodiscard]] std::span<const std::byte> records() const noexcept {
    return empty() ? std::span<const std::byte>() : std::span(&bytes_[sizeof(request_head)], size_);
  }

  [[nodiscard]] bool has_room_for(const window_access& access) const noexcept {
    return size_ + sizeof(record) + access.operand.size <= capacity &&
           answer_size() + access.result.size <= capacity;
  }
  /// Copies the operand.
  void add(const window_access& access) {
    const record head{access.target.offset,
                      static_cast<std::uint16_t>(access.target.size),
                      static_cast<std::uint16_t>(access.operand.size),
                      access.kind,
                      access.op,
                      access.type};
    std::byte* const at = extend(sizeof head + head.operand_size);
    std::memcpy(at, &head, sizeof head);
    if (access.operand.shape == nullptr && head.operand_size <= small_copy_limit) {
      copy_small(at + sizeof head, access.operand.data, head.operand_size);
    } else {
      pack(access.operand, 0, at + sizeof head, head.operand_size);
    }
    if (returns_data(access.kind)) {
      results_.emplace_back(static_cast<std::byte*>(access.result.data), access.result.size);
      read_size_ += access.result.size;
    } else {
      writes_ = true;
    }
  }
  /// It keeps its memory.
  void clear() noexcept {
    results_.clear();
    size_ = read_size_ = 0;
    writes_ = false;
  }

  /// The request that carries the batch, and room for its answer.
  const_buffer as_message(request_head head) {
    extend(0);
    head.operand_size = size_;
    std::memcpy(bytes_.data(), &head, sizeof head);
    return {bytes_.data(), sizeof head + size_};
  }
  std::span<std::byte> room_for_answer() {
    answer_.resize(answer_size());
    return answer_;
  }
  /// Puts what was read in its places. Returns whether nothing was refused.
  bool accept(std::span<const std::byte> answer) const noexcept {
    if (answer.size() != answer_size()) return false;
    const std::byte* next = answer.data();
    for (const std::span<std::byte> result : results_) {
      std::memcpy(result.data(), next, result.size());
      next += result.size();
    }
    return *next == std::byte{0};
  }

  /// Appends the accesses, whose operands lie in this batch.
  void unfold(std::vector<window_access>& accesses) const {
    auto result = results_.begin();
    for_each_in(records(), [&](window_access access) {
      if (returns_data(access.kind)) access.result = {result++->data(), access.target.size};
      accesses.push_back(access);
    });
  }
  /// Visits accesses without their results. Returns false if the records are damaged.
  template <class Visitor>
  static bool for_each_in(std::span<const std::byte> records, Visitor visit) {
    for (record head{}; records.size() >= sizeof head;) {
      std::memcpy(&head, records.data(), sizeof head);
      records = records.subspan(sizeof head);
      if (head.operand_size > records.size() || head.kind >= request_kind::batch) return false;
      visit(window_access{head.kind,
                          {0, head.offset, head.size},
                          {records.data(), head.operand_size},
                          {},
                          head.op,
                          head.type});
      records = records.subspan(head.operand_size);
    }
    return records.empty();
  }

 private:
  struct record {
    std::int64_t offset;
    std::uint16_t size;
    std::uint16_t operand_size;
    request_kind kind;
    reduce_op op;
    scalar_type type;
    std::uint8_t unused = 0;
  };
  static_assert(sizeof(record) + threshold::batched_access < capacity && capacity <= UINT16_MAX);

  std::byte* extend(std::size_t more) {
    const std::size_t end = sizeof(request_head) + size_;
    if (end + more > bytes_.size()) {
      bytes_.resize(std::min(2 * (end + more), sizeof(request_head) + capacity));
    }
    size_ += more;
    return bytes_.data() + end;
  }

  std::vector<std::byte> bytes_;  // Room for a request's head, the records, and room for more.
  std::size_t size_ = 0;
  std::vector<std::span<std::byte>> results_;
  std::size_t read_size_ = 0;
  bool writes_ = false;
  std::vector<std::byte> answer_;
};

}  // namespace onward::detail
