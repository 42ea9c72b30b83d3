#pragma once

// Going on after ranks have failed. Every survivor learns of a failure. From then on, on each
// communicator that holds the failed rank, all collectives fail, and so do messages to and from
// that rank. Other messages, and other communicators, go on working.

#include <climits>
#include <cstdint>
#include <vector>

#include <onward/typed_collectives.hpp>

namespace onward {

/// Makes every operation on `comm` fail with errc::revoked, on every rank, now and later; only
/// agree() and shrink() still work. One rank calls it to fetch the others out of their waits.
ONWARD_API void revoke(const communicator& comm);
[[nodiscard]] ONWARD_API bool is_revoked(const communicator& comm);

/// The ranks of `comm` that this rank knows to have failed, in the order in which it learned.
[[nodiscard]] ONWARD_API std::vector<int> failed_ranks(const communicator& comm);

/// A receive from any_source fails while a failure is unacknowledged, as it may be waiting for the
/// dead. This acknowledges the first `count` of failed_ranks(), and returns how many now are.
ONWARD_API int acknowledge_failures(const communicator& comm, int count = INT_MAX);

/// The same on every survivor.
struct agreement {
  std::uint32_t flags = 0;   ///< The bitwise and of what the survivors passed.
  bool new_failure = false;  ///< A rank has failed, and some survivor had not acknowledged that.
};

// Two collectives that never fail for the loss of a rank, before or during the call. Afterwards
// failed_ranks() holds every rank that was left out.

ONWARD_API routine agree(const communicator& comm, std::uint32_t flags, agreement& result,
                         call_site site = call_site::here());
/// A communicator of the survivors, in their old order.
ONWARD_API routine shrink(const communicator& comm, communicator& result,
                          call_site site = call_site::here());

/// Whether every survivor passed true, and there is no new failure.
inline task<bool> agree(communicator comm, bool all_well, call_site site = call_site::here()) {
  agreement reached;
  routine agreeing = agree(comm, all_well ? 1U : 0U, reached, site);
  co_await agreeing;
  co_return reached.flags != 0 && !reached.new_failure;
}

inline task<communicator> shrink(const communicator& comm, call_site site = call_site::here()) {
  return detail::yielding(communicator(),
                          [comm, site](communicator& made) { return shrink(comm, made, site); });
}

namespace detail {

/// From now on `part`, which serves calls on `whole`, is revoked whenever `whole` is.
ONWARD_API void revoke_with(const communicator& part, const communicator& whole);

/// For a receive from any_source that has not started. Where it would fail for a failure that is
/// not acknowledged, it keeps its place and is only interrupted: wait_any() returns it undone.
ONWARD_API void outlast_failures(receive_operation& op) noexcept;
[[nodiscard]] ONWARD_API bool is_interrupted(const operation& op) noexcept;

}  // namespace detail
}  // namespace onward
