#include "files/shared_position.hpp"

#include <fcntl.h>

#include <random>
#include <utility>
#include <vector>

#include <onward/collectives.hpp>
#include <onward/task.hpp>

namespace onward::detail {

shared_position::shared_position(const communicator& comm, const std::string& beside,
                                 call_site site)
    : comm_(comm) {
  if (comm.size() == 1) return;
  std::uint64_t name = 0;
  if (comm.rank() == 0) {
    std::random_device source;
    name = std::uint64_t{source()} << 32U | source();
  }
  blocking::broadcast(comm, {&name, sizeof name}, 0, site);
  meeting_place_.path =
      beside.substr(0, beside.rfind('/') + 1) + ".onward-position-" + std::to_string(name);
}

std::uint64_t shared_position::claim(std::uint64_t size) {
  const std::lock_guard exclusive(threads_);
  if (comm_.size() == 1) return start_ + std::exchange(claimed_, claimed_ + size);
  if (!meeting_place_.fd && !open_meeting_place(size != 0)) return start_;

  struct record {
    std::uint64_t epoch;
    std::uint64_t position;
  } found{};
  const range_lock lock(meeting_place_, F_WRLCK, 0, sizeof found);
  meeting_place_.check(lock.failure(), "lock");
  if (meeting_place_.read(0, reinterpret_cast<std::byte*>(&found), sizeof found) != sizeof found ||
      found.epoch != epoch_) {
    found = {epoch_, start_};
  }
  const record next{epoch_, found.position + size};
  meeting_place_.check(
      meeting_place_.write(0, reinterpret_cast<const std::byte*>(&next), sizeof next), "write");
  claimed_ += size;
  return found.position;
}

bool shared_position::open_meeting_place(bool create) {
  const int flags = O_RDWR | O_NOFOLLOW | (create ? O_CREAT : 0);
  const int failure = meeting_place_.open(flags, 0600);
  if (failure == 0 || (failure == ENOENT && !create)) return failure == 0;
  const std::error_code code(failure, std::generic_category());
  throw error(code, "shared file pointer", error::no_peer,
              "cannot make '" + meeting_place_.path + "' to hold it: " + code.message() +
                  "; use a directory that you may write to, or the ordered calls, which need none");
}

std::uint64_t shared_position::claim_in_order(std::uint64_t size, call_site site) {
  struct share {
    std::uint64_t claimed;
    std::uint64_t wanted;
  } mine{claimed_, size};
  std::vector<share> all(comm_.size());
  run(allgather(comm_, {&mine, sizeof mine}, {all.data(), all.size() * sizeof mine}, site));
  std::uint64_t position = start_;
  for (const share& one : all) position += one.claimed;
  std::uint64_t own = 0;
  for (int rank = 0; rank < comm_.size(); ++rank) {
    if (rank == comm_.rank()) own = position;
    position += all[rank].wanted;
  }
  begin_epoch(position);
  return own;
}

void shared_position::seek(std::uint64_t position, call_site site) {
  // No rank may begin the next epoch while another is still claiming in this one.
  const mutable_buffer buffer{&position, sizeof position};
  blocking::allreduce(comm_, buffer, buffer, {reduce_op::maximum, scalar_type::uint64}, site);
  begin_epoch(position);
}

void shared_position::begin_epoch(std::uint64_t position) noexcept {
  const std::lock_guard exclusive(threads_);
  ++epoch_;
  start_ = position;
  claimed_ = 0;
}

void shared_position::remove_file() noexcept {
  if (!meeting_place_.fd) return;
  meeting_place_.fd.reset();
  ::unlink(meeting_place_.path.c_str());  // Only the first rank to try succeeds.
}

}  // namespace onward::detail
