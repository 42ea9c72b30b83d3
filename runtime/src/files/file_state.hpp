#pragma once

#include <atomic>
#include <mutex>
#include <optional>
#include <string>

#include "files/file_access.hpp"
#include "files/file_worker.hpp"
#include "files/shared_position.hpp"

namespace onward::detail {

struct file_state {
  // Any thread may call these, on a range that the view has checked. They honour atomic mode.
  std::size_t read(std::uint64_t position, const mutable_buffer& data);
  /// Returns 0, or the errno of the failure.
  [[nodiscard]] int write(std::uint64_t position, const const_buffer& data);

  /// Starts the worker on first use.
  file_worker& worker();
  /// Returns once no transfer in the background uses the descriptor or the view.
  void quiesce();

  communicator comm;
  open_file file;
  std::string absolute_path;
  file_view view;
  std::optional<shared_position> shared;
  std::atomic<bool> unsynced = false;
  std::atomic<bool> atomic = false;

 private:
  std::mutex atomic_access_;
  std::mutex worker_creation_;
  std::optional<file_worker> worker_;  // Last, so that it stops before the rest goes.
};

}  // namespace onward::detail
