#pragma once

// What the kernel says of this process's threads and children.

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <optional>

namespace onward::detail::diagnosis {

/// How many live threads are neither Onward's nor the kernel's; none if that cannot be told.
std::optional<std::size_t> count_application_threads();

/// The letter that `ps` shows, such as R, S or Z; 0 if it cannot be told.
char state_of_thread(pid_t thread);

/// Zero for the clock of a thread that has ended.
std::chrono::nanoseconds read_clock(clockid_t clock) noexcept;

/// The processor time of all threads but Onward's.
std::chrono::nanoseconds application_time();

/// The processor time of all descendants, living or waited for.
std::chrono::nanoseconds time_of_children();

/// The bytes that the process's other threads have read from storage or written to it.
std::uint64_t storage_traffic() noexcept;

}  // namespace onward::detail::diagnosis
