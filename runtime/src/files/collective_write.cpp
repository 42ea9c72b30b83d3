// Two-phase writing. In each round a stretch of the file is cut into one slice for each rank. The
// ranks send each other the pieces that fall into their slices, and each writes its slice in as
// few calls as the holes in it allow.

#include <algorithm>
#include <cstring>
#include <vector>

#include <onward/collectives.hpp>
#include <onward/task.hpp>

#include "files/file_access.hpp"

namespace onward::detail {

namespace {

constexpr std::uint64_t no_offset = UINT64_MAX;

template <class T>
mutable_buffer bytes_of(std::vector<T>& values) {
  return {values.data(), values.size() * sizeof(T)};
}

/// What one rank is about to write.
struct write_outline {
  std::uint64_t begin = no_offset;
  std::uint64_t end = 0;
  std::uint64_t runs = 0;
  std::uint64_t size = 0;
  std::uint64_t runs_out_of_order = 0;
};

/// Whether the exchange saves more than it costs: the runs are short, and the ranks fill each
/// other's holes.
bool worth_exchanging(std::vector<write_outline>& all) {
  constexpr std::uint64_t longest_average_run = std::uint64_t{16} << 10U;
  std::ranges::sort(all, {}, &write_outline::begin);
  write_outline total;
  bool interleaved = false;
  for (const write_outline& one : all) {
    if (one.runs_out_of_order != 0) return false;
    interleaved = interleaved || one.begin < total.end;
    total.end = std::max(total.end, one.end);
    total.runs += one.runs;
    total.size += one.size;
  }
  return interleaved && total.size / total.runs <= longest_average_run;
}

class two_phase_write {
 public:
  two_phase_write(const communicator& comm, const file_view& view, std::uint64_t position,
                  const const_buffer& data, std::size_t slice_size, call_site site)
      : comm_(comm),
        view_(view),
        position_(position),
        data_(data),
        site_(site),
        slice_(slice_size),
        outgoing_(comm.size()) {}

  int write_to(const open_file& file) {
    int failure = 0;
    for (std::uint64_t start = 0; (start = next_stretch()) != no_offset;) {
      for (std::size_t to = 0; to < outgoing_.size(); ++to) {
        take_pieces(start + to * slice_.size(), outgoing_[to]);
      }
      exchange();
      // After a failure the rounds go on, because the other ranks wait for them.
      if (failure == 0) failure = write_slice(file, start + comm_.rank() * slice_.size());
    }
    return failure;
  }

 private:
  /// Precedes its bytes in a message. The offset is within the slice.
  struct piece {
    std::uint32_t offset;
    std::uint32_t size;
  };

  /// Starts at the first byte that any rank has left, so that empty stretches cost nothing.
  std::uint64_t next_stretch() {
    std::uint64_t first = done_ < data_.size ? view_.offset_of(position_ + done_) : no_offset;
    const mutable_buffer buffer{&first, sizeof first};
    blocking::allreduce(comm_, buffer, buffer, {reduce_op::minimum, scalar_type::uint64}, site_);
    return first;
  }

  void take_pieces(std::uint64_t slice_begin, std::vector<std::byte>& message) {
    const std::uint64_t first = position_ + done_;
    const std::uint64_t end = view_.first_position_from(
        slice_begin + slice_.size(), first, first + std::min(data_.size - done_, slice_.size()));
    message.clear();
    view_.for_each_run(first, end - first, [&](std::uint64_t offset, std::size_t run) {
      const piece header{static_cast<std::uint32_t>(offset - slice_begin),
                         static_cast<std::uint32_t>(run)};
      const std::size_t at = message.size();
      message.resize(at + sizeof header + run);
      std::memcpy(&message[at], &header, sizeof header);
      pack(data_, done_, &message[at + sizeof header], run);
      done_ += run;
    });
  }

  void exchange() {
    const std::size_t ranks = outgoing_.size();
    std::vector<std::uint64_t> sent_sizes(ranks);
    std::vector<const_buffer> sent(ranks);
    for (std::size_t to = 0; to < ranks; ++to) {
      sent_sizes[to] = outgoing_[to].size();
      sent[to] = bytes_of(outgoing_[to]);
    }
    std::vector<std::uint64_t> sizes(ranks);
    run(alltoall(comm_, bytes_of(sent_sizes), bytes_of(sizes), site_));

    std::size_t total = 0;
    for (const std::uint64_t size : sizes) total += size;
    incoming_.resize(total);
    std::vector<mutable_buffer> received;
    received.reserve(ranks);
    std::byte* at = incoming_.data();
    for (const std::uint64_t size : sizes) received.push_back({std::exchange(at, at + size), size});
    run(alltoall(comm_, std::move(sent), std::move(received), site_));
  }

  int write_slice(const open_file& file, std::uint64_t slice_begin) {
    covered_.assign(slice_.size(), 0);
    for (std::size_t at = 0; at < incoming_.size();) {
      piece header{};
      std::memcpy(&header, &incoming_[at], sizeof header);
      std::memcpy(&slice_[header.offset], &incoming_[at + sizeof header], header.size);
      std::memset(&covered_[header.offset], 1, header.size);
      at += sizeof header + header.size;
    }
    for (std::size_t begin = 0; (begin = covered_.find('\1', begin)) != std::string::npos;) {
      const std::size_t end = std::min(covered_.find('\0', begin), covered_.size());
      if (const int failure = file.write(slice_begin + begin, &slice_[begin], end - begin)) {
        return failure;
      }
      begin = end;
    }
    return 0;
  }

  const communicator& comm_;
  const file_view& view_;
  std::uint64_t position_;
  const_buffer data_;
  call_site site_;
  std::size_t done_ = 0;
  std::vector<std::byte> slice_;
  std::string covered_;  // For each byte of the slice, 1 if some rank sent it.
  std::vector<std::vector<std::byte>> outgoing_;
  std::vector<std::byte> incoming_;
};

}  // namespace

int write_through_together(const communicator& comm, const open_file& file, const file_view& view,
                           std::uint64_t position, const const_buffer& data, call_site site) {
  write_outline mine{.size = data.size};
  view.for_each_run(position, data.size, [&](std::uint64_t offset, std::size_t size) {
    if (mine.runs++ == 0) mine.begin = offset;
    if (offset < mine.end) ++mine.runs_out_of_order;
    mine.end = offset + size;
  });
  std::vector<write_outline> all(comm.size());
  run(allgather(comm, {&mine, sizeof mine}, bytes_of(all), site));
  if (!worth_exchanging(all)) return write_through(file, view, position, data);

  const std::uint64_t span = std::ranges::max(all, {}, &write_outline::end).end - all.front().begin;
  const std::size_t slice_size =
      std::min<std::uint64_t>(span / all.size() + 1, file_stage_size / 4);
  return two_phase_write(comm, view, position, data, slice_size, site).write_to(file);
}

}  // namespace onward::detail
