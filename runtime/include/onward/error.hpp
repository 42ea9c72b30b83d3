#pragma once

#include <cstdint>
#include <string>
#include <system_error>

#include <onward/detail/config.hpp>

namespace onward {

enum class errc : std::uint8_t {
  truncated = 1,     ///< The message was longer than the receive buffer, which holds its start.
  cancelled,         ///< Withdrawn before any peer was committed to it.
  peer_failed,       ///< The other rank died, or cannot be reached.
  invalid_argument,  ///< Also a setting with a value that makes no sense.
  out_of_resources,  ///< Memory, descriptors, or a stated limit.
  timed_out,
  internal,  ///< A broken protocol, or an exception from a function that the user supplied.
  revoked,   ///< Some rank has revoked the communicator.
};

ONWARD_API const std::error_category& error_category() noexcept;

inline std::error_code make_error_code(errc code) noexcept {
  return {static_cast<int>(code), error_category()};
}

/// Thrown by the forms that throw. what() names the operation, the peer and the cause.
class ONWARD_API error : public std::system_error {
 public:
  static constexpr int no_peer = -1;

  /// `operation` must outlive the error: pass a literal.
  error(std::error_code code, const char* operation, int peer, const std::string& cause);

  [[nodiscard]] const char* operation() const noexcept { return operation_; }
  /// A rank in the operation's communicator, or no_peer.
  [[nodiscard]] int peer() const noexcept { return peer_; }
  [[nodiscard]] const char* what() const noexcept override { return text_.what(); }

 private:
  const char* operation_;
  int peer_;
  std::runtime_error text_;  // For its string, which copies without throwing.
};

}  // namespace onward

template <>
struct std::is_error_code_enum<onward::errc> : std::true_type {};
