#pragma once

#include <functional>
#include <thread>

namespace onward::detail {

/// Starts one of the runtime's own threads. It takes no signals, which belong to the application,
/// but those of its own faults.
/// `name` has at most 15 characters, and starts with "onward-": by that, diagnosis tells these
/// threads from the application's.
std::thread start_service_thread(const char* name, std::function<void()> body);

/// Whether the caller is such a thread, which means that the application is busy elsewhere.
bool on_service_thread() noexcept;

}  // namespace onward::detail
