#pragma once

// A window's calls for the MPI layer, which makes no routine where it has nothing to wait for.

#include <cstdint>

#include <onward/window.hpp>

namespace onward::detail {

enum class request_kind : std::uint8_t {
  put,
  get,
  accumulate,
  fetch_and_accumulate,
  compare_and_swap,  ///< The operand is the expected value, then the desired one.
  // The rest go only between ranks, and carry a batch of small accesses.
  batch,
  flush,
  lock,
  unlock,  ///< Also a flush.
};

inline constexpr std::size_t max_swap_size = 32;

/// One access. `operand` and `result` are empty or have the target's size, but for a swap's
/// operand.
struct window_access {
  request_kind kind;
  remote_buffer target;
  const_buffer operand = {};
  mutable_buffer result = {};
  reduce_op op = {};
  scalar_type type = {};
};

/// Takes the arguments of window::accumulate, and throws as that does for the reduction.
ONWARD_API window_access accumulation(const const_buffer& operand, const remote_buffer& target,
                                      const reduction& op, const mutable_buffer& before);

/// The caller has checked ranks, ranges and sizes. Each try_ function returns whether it has done
/// all, without waiting for anybody; if not, the window's routine of that name will.
struct ONWARD_API window_calls {
  /// As window::launch. A small access may be held back until the next poll or flush.
  static void issue(window& owner, const window_access& access, call_site site);
  static bool try_perform(window& owner, const window_access& access);
  static routine perform(window& owner, const window_access& access, call_site site);

  static bool try_flush(window& owner, int rank, bool remotely);
  static bool try_lock(window& owner, int rank, lock_mode mode);
  static bool try_unlock(window& owner, int rank, lock_mode mode);
};

}  // namespace onward::detail
