#include "access_queue.hpp"

#include <algorithm>

namespace onward::detail::verbs {
namespace {

using access_verb = remote_access::verb;

/// Each holds a send buffer, and frames to every peer need those too.
constexpr std::size_t most_copied_pieces = 16;

void aim(work_request& request, const remote_access& access, std::size_t offset) noexcept {
  request.verb.wr.rdma = {access.key[0] + access.offset + offset,
                          static_cast<std::uint32_t>(access.key[1])};
}

}  // namespace

void access_queue::push(remote_access& access) noexcept {
  const bool pins = moves_data(access) && device_.cache().pays_for(access.local);
  const rights needed = access.what == access_verb::put ? rights::source : rights::destination;
  push(access, pins ? device_.pin(access.local, needed) : registration_cache::lease());
}

void access_queue::push(remote_access& access, registration_cache::lease local) noexcept {
  access.outcome = remote_access::state::pending;
  entries_.push_back({&access, std::move(local)});
}

bool access_queue::add_to(send_queue& sends) noexcept {
  while (added_ - ended_ < entries_.size()) {
    entry& next = entries_[added_ - ended_];
    if (!(moves_data(*next.access) ? add_piece(sends, next) : add_atomic(sends, *next.access))) {
      return false;
    }
  }
  if (added_ == ended_ || (!fetches_.empty() && fetches_.back().ends == added_)) return true;
  // More puts may come while a fetch is under way, and then one read serves them all.
  return fetches_.empty() && add_confirmation(sends, *entries_.back().access);
}

std::uint16_t access_queue::lend_buffer(work_request& request, std::size_t size) noexcept {
  buffer_pool& pool = device_.pool();
  const std::uint16_t buffer = pool.take_send_buffer();
  request.segment = {reinterpret_cast<std::uintptr_t>(pool.send_buffer(buffer)),
                     static_cast<std::uint32_t>(size), pool.send_key()};
  return buffer;
}

bool access_queue::add_piece(send_queue& sends, entry& next) noexcept {
  const remote_access& access = *next.access;
  const bool put = access.what == access_verb::put;
  std::span<std::byte> piece = access.local.subspan(next.added);
  piece = piece.first(std::min({piece.size(), device_.where().piece_size(),
                                next.local ? SIZE_MAX : device_.plan().buffer_size}));
  const bool is_inline = put && sends.fits_inline(piece.size());
  const bool copied = !is_inline && !next.local;
  if (!sends.has_room() || (copied && !device_.pool().has_send_buffer())) return false;
  if (!is_inline) {
    const std::size_t most_load = most_pieces_under_way * device_.where().piece_size();
    if (load_ >= most_load) return false;
    load_ += pieces_.emplace_back(copied ? most_load / most_copied_pieces : piece.size());
  }

  work_request& request = sends.next();
  aim(request, access, next.added);
  request.segment = {reinterpret_cast<std::uintptr_t>(piece.data()),
                     static_cast<std::uint32_t>(piece.size()),
                     next.local ? next.local.as<memory_region>().handle->lkey : 0};
  const std::uint16_t buffer = copied ? lend_buffer(request, piece.size()) : work_id::no_buffer;
  next.added += piece.size();
  if (next.added == access.local.size()) ++added_;
  if (put) {
    if (copied) std::ranges::copy(piece, device_.pool().send_buffer(buffer));
    // An inline piece has no weight, so its completion, like a message's, only frees slots.
    sends.add(IBV_WR_RDMA_WRITE, is_inline ? IBV_SEND_INLINE : IBV_SEND_SIGNALED,
              is_inline ? work_id::purpose::message : work_id::purpose::put, buffer);
  } else {
    fetches_.push_back({copied ? piece : std::span<std::byte>(), added_, true});
    sends.add(IBV_WR_RDMA_READ, IBV_SEND_SIGNALED, work_id::purpose::fetch, buffer);
  }
  return true;
}

bool access_queue::add_atomic(send_queue& sends, remote_access& access) noexcept {
  if (!sends.has_room() || !device_.pool().has_send_buffer()) return false;
  const bool adds = access.what == access_verb::fetch_add;
  work_request& request = sends.next();
  request.verb.wr.atomic = {access.key[0] + access.offset, adds ? access.operand : access.expected,
                            access.operand, static_cast<std::uint32_t>(access.key[1])};
  const std::uint16_t buffer = lend_buffer(request, sizeof access.before);
  fetches_.push_back({std::as_writable_bytes(std::span(&access.before, 1)), ++added_});
  sends.add(adds ? IBV_WR_ATOMIC_FETCH_AND_ADD : IBV_WR_ATOMIC_CMP_AND_SWP, IBV_SEND_SIGNALED,
            work_id::purpose::fetch, buffer);
  return true;
}

bool access_queue::add_confirmation(send_queue& sends, const remote_access& put) noexcept {
  if (!sends.has_room() || !device_.pool().has_send_buffer()) return false;
  work_request& request = sends.next();
  aim(request, put, put.local.size() - 1);
  const std::uint16_t buffer = lend_buffer(request, 1);
  fetches_.push_back({{}, added_});
  sends.add(IBV_WR_RDMA_READ, IBV_SEND_SIGNALED, work_id::purpose::fetch, buffer);
  return true;
}

void access_queue::on_fetched(std::uint16_t buffer) noexcept {
  const fetch done = fetches_.front();
  fetches_.pop_front();
  if (done.is_piece) on_piece_over();
  if (!done.into.empty()) {
    std::memcpy(done.into.data(), device_.pool().send_buffer(buffer), done.into.size());
  }
  for (; ended_ < done.ends; ++ended_) {
    entries_.front().access->outcome = remote_access::state::done;
    entries_.pop_front();
  }
}

void access_queue::on_piece_over() noexcept {
  load_ -= pieces_.front();
  pieces_.pop_front();
}

void access_queue::end_all(remote_access::state outcome) noexcept {
  for (const entry& each : entries_) each.access->outcome = outcome;
  entries_.clear();
  fetches_.clear();
  pieces_.clear();
  ended_ = added_ = load_ = 0;
}

}  // namespace onward::detail::verbs
