#pragma once

#include <string>

#include "communicator/table.hpp"
#include "instance/transport_set.hpp"

namespace onward::detail {

/// This rank's ties with the processes of other jobs: a TCP transport of their own, which opens
/// when it is first needed.
///
/// A job that finishes has not failed, and its going breaks no communicator. But it can answer no
/// more, so before this rank sleeps, whatever still waits for such a process is made to fail.
class other_jobs final : private event_source {
 public:
  other_jobs(communicator_table& table, transport_set& transports) noexcept
      : table_(table), transports_(transports) {
    busy_ = false;
  }
  other_jobs(const other_jobs&) = delete;
  other_jobs& operator=(const other_jobs&) = delete;

  /// Opens the transport if need be. Throws onward::error if it cannot.
  process_card own_card();

  /// Whether a transfer with another job is under way. Needs the engine's lock.
  [[nodiscard]] bool in_transfer() const;

 private:
  void arm() noexcept override { about_to_sleep_ = true; }
  bool poll() noexcept override;
  [[nodiscard]] int descriptor() const noexcept override { return -1; }

  communicator_table& table_;
  transport_set& transports_;
  transport* carrier_ = nullptr;
  std::string addresses_;
  bool about_to_sleep_ = false;
};

}  // namespace onward::detail
