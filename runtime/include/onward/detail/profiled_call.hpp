#pragma once

#include <cstddef>
#include <cstdint>

#include <onward/communicator.hpp>

namespace onward::detail {

namespace profile {
class recorder;
}

/// Times one call of a layer such as MPI's, from its construction to its destruction. It does
/// nothing unless the job is profiled. Ranks are those that sends on `comm` take.
class ONWARD_API profiled_call {
 public:
  /// Whom a collective cannot end without, if not one rank.
  static constexpr int everyone = -3;
  static constexpr int not_known = -1;

  /// `name` is a literal, and `caller` comes from program_caller().
  profiled_call(const char* name, const void* caller) noexcept;
  ~profiled_call();
  profiled_call(const profiled_call&) = delete;
  profiled_call& operator=(const profiled_call&) = delete;

  /// First of all, in a blocking collective.
  void meets(const communicator& comm, int needed) noexcept;
  /// `peer` is a rank in the job; or negative, for data that goes to several or to a file.
  void sends(int peer, std::size_t size) noexcept;
  /// It has polled in vain: for this operation, which outlives the call; or for a rank in the job,
  /// or any_source.
  void found_nothing(const operation& awaited) noexcept {
    found_nothing(any_source);
    awaited_ = &awaited;
  }
  void found_nothing(int peer) noexcept {
    vain_ = true;
    awaited_peer_ = peer;
  }

 private:
  friend class profile::recorder;

  bool recorded_ = false;
  bool vain_ = false;
  std::uint16_t site_ = 0;
  std::uint32_t meeting_ = 0;
  int needed_ = not_known;
  int awaited_peer_ = any_source;
  const operation* awaited_ = nullptr;
  std::int64_t start_ = 0;
};

}  // namespace onward::detail
