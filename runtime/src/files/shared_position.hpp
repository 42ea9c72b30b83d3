#pragma once

#include <cstdint>
#include <mutex>
#include <string>

#include "files/file_access.hpp"

namespace onward::detail {

/// The position that all ranks of a file share.
///
/// A collective call settles it by messages alone, and begins an epoch. Within an epoch, ranks
/// that move it on their own meet in a small locked file beside the real one, made on first use.
/// That needs no help from any other rank, whatever the transport.
class shared_position {
 public:
  /// Collective.
  shared_position(const communicator& comm, const std::string& beside, call_site site);

  std::uint64_t claim(std::uint64_t size);
  /// Collective.
  std::uint64_t claim_in_order(std::uint64_t size, call_site site);
  /// Collective.
  void seek(std::uint64_t position, call_site site);
  /// Once no rank will claim any more.
  void remove_file() noexcept;

 private:
  bool open_meeting_place(bool create);
  void begin_epoch(std::uint64_t position) noexcept;

  const communicator& comm_;
  open_file meeting_place_;
  std::mutex threads_;
  std::uint64_t epoch_ = 0;
  std::uint64_t start_ = 0;    // The position when the epoch began.
  std::uint64_t claimed_ = 0;  // By this rank, since then.
};

}  // namespace onward::detail
