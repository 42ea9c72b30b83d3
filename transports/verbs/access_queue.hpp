#pragma once

#include <deque>

#include "send_queue.hpp"
#include "transport/remote_memory.hpp"

namespace onward::detail::verbs {

inline bool moves_data(const remote_access& access) noexcept {
  return access.what == remote_access::verb::put || access.what == remote_access::verb::get;
}

/// One connection's one-sided accesses, in the order in which its queue pair carries them out.
///
/// A write's completion shows only that the data has reached the target's adapter. The answer to a
/// later read or atomic shows that it is in memory. So only such a fetch ends accesses: its own,
/// and all before it. Puts that nothing else follows share a read of one byte.
class access_queue {
 public:
  explicit access_queue(adapter& device) noexcept : device_(device) {}

  /// Pins the access's own memory, if that pays.
  void push(remote_access& access) noexcept;
  void push(remote_access& access, registration_cache::lease local) noexcept;
  /// Adds what there is room for, and returns whether nothing is left to add.
  bool add_to(send_queue& sends) noexcept;
  /// The oldest fetch has completed, into this send buffer or into place.
  void on_fetched(std::uint16_t buffer) noexcept;
  /// The oldest piece of a put or a get that was not inline has completed.
  void on_piece_over() noexcept;
  void end_all(remote_access::state outcome) noexcept;

 private:
  struct entry {
    remote_access* access;
    registration_cache::lease local;  // If empty, the data goes through send buffers.
    std::size_t added = 0;            // Bytes.
  };
  struct fetch {
    std::span<std::byte> into;  // What to copy out of the send buffer.
    std::uint64_t ends;         // Every access before this number is then over.
    bool is_piece = false;
  };

  bool add_piece(send_queue& sends, entry& next) noexcept;
  bool add_atomic(send_queue& sends, remote_access& access) noexcept;
  bool add_confirmation(send_queue& sends, const remote_access& put) noexcept;
  /// Makes a send buffer the request's segment, and returns its number.
  std::uint16_t lend_buffer(work_request& request, std::size_t size) noexcept;

  adapter& device_;
  std::deque<entry> entries_;
  std::deque<fetch> fetches_;
  // The weight of each piece under way that is not inline, and their sum.
  std::deque<std::size_t> pieces_;
  std::size_t load_ = 0;
  // Accesses are numbered from 0. These count those that are over, and those that are added whole.
  std::uint64_t ended_ = 0;
  std::uint64_t added_ = 0;
};

}  // namespace onward::detail::verbs
