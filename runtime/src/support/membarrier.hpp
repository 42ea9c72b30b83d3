#pragma once

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace onward::detail {

/// Returns whether the kernel did it. Registering is quick only while a process has one thread.
inline bool membarrier(membarrier_cmd command) noexcept {
  return ::syscall(SYS_membarrier, command, 0, 0) == 0;
}

}  // namespace onward::detail
