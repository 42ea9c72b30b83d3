#pragma once

// Where the control plane listens within a host, and what it speaks. `onward status` shares this.
//
// A connection carries one request. Its first byte says who calls. A rank then proves that it
// knows the job's secret; a user is known by the kernel's word. After that come messages, each a
// 32-bit length and that many bytes.

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "process/job_map.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail::control {

/// A user gets the status_version at once, sends one byte of `detail_level`, and gets the job's
/// status.
enum class caller : char { rank = 'R', user = 'U' };

/// It changes with the layout of snapshots, so that other versions are turned away.
inline constexpr std::string_view status_version = "2";

/// How far a snapshot goes to say where in its program a rank is.
enum class detail_level : char {
  none,
  frames,        ///< Of the threads that wait or poll.
  interrupting,  ///< Also of one that is outside Onward, by a signal, which may cut a sleep short.
};

/// The first byte of a rank's message.
enum class request : char {
  notice = 'n',   ///< The rest is the snapshot of a rank that has long been still.
  observe = 'o',  ///< Answer with a snapshot. The rest is a detail_level.
  flush = 'f',    ///< A report is coming: flush the program's output, and answer with frames.
  halt = 'h',     ///< The same, and the job is about to be ended.
  hold = 'w',     ///< No answer: the caller only waits for the connection to end.
  journal = 'j',  ///< The rest is a batch of events, for the checker's referee.
  expel = 'x',    ///< The caller counts this rank as failed. The rest is the cause.
  pulse = 'p',    ///< Answer with how long nothing has moved or computed.
  profile = 'r',  ///< Answer with this rank's record. If there is a rest, it is the last.
  /// Write the profile, for the reason in the rest. The answer is empty until then.
  conclude = 'c',
};

inline constexpr std::uint32_t max_message_size = 1U << 30U;

/// A name in the abstract namespace of Unix sockets, which leaves nothing in the file system.
struct socket_name {
  std::string job;
  int rank = 0;

  static std::optional<socket_name> parse(std::string_view text);
  [[nodiscard]] std::string text() const;
};

/// A public name for a job, from which its secret cannot be worked out.
std::string job_name(const job_secret& secret);

/// Both are nonblocking, and empty with errno set if they fail.
unique_fd listen_at(const socket_name& name);
unique_fd connect_to(const socket_name& name);

/// The process at the other end of a Unix socket, if it belongs to this user.
std::optional<pid_t> own_process_behind(int socket) noexcept;

}  // namespace onward::detail::control
