#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <thread>

namespace onward::detail {

/// Starts one of the runtime's own threads. It takes no signals, which belong to the application,
/// but those of its own faults.
/// `name` has at most 15 characters.
std::thread start_service_thread(const char* name, std::function<void()> body);

/// Whether the caller is such a thread, which means that the application is busy elsewhere.
bool on_service_thread() noexcept;

/// Those that run at present: for the kernel's id of each, its processor clock.
std::map<pid_t, clockid_t> service_threads();

}  // namespace onward::detail
