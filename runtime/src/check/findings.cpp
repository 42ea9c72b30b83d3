#include "check/findings.hpp"

#include <algorithm>
#include <cstdio>
#include <string_view>

#include <fmt/format.h>

#include "observe/settings.hpp"

namespace onward::detail::check {
namespace {

struct mistake_text {
  std::string_view kind;  // As ONWARD_CHECK_IGNORE takes it.
  std::string_view headline;
  std::string_view cure;
};

// clang-format off
constexpr mistake_text mistake_texts[] = {
    {"types", "a message is sent as one type and received as another",
     "Give both sides the same sequence of basic types."},
    {"types", "a message is longer than its receive buffer",
     "Raise the receive's count, or ask MPI_Probe for the size."},
    {"types", "the ranks of a collective disagree on its data",
     "What one rank gives must be just what the other takes, in type and in count."},
    {"types", "the two sides of a one-sided access have different types",
     "Give origin and target the same sequence of basic types."},
    {"collectives", "ranks call different collectives at the same point",
     "All ranks must call the same collectives in the same order, and in the same form."},
    {"collectives", "the ranks of a collective name different roots",
     "Pass the same root on every rank."},
    {"collectives", "the ranks of a collective pass different arguments",
     "This argument must be the same on every rank."},
    {"collectives", "some ranks never call a collective",
     "Every rank of the communicator must call it."},
    {"buffers", "two buffers overlap, and one of them is being written",
     "Complete the first operation first, or use separate memory; a collective may take MPI_IN_PLACE."},
    {"buffers", "a buffer changes while an operation is reading it",
     "Leave it alone until the operation has completed."},
    {"buffers", "the program writes to a buffer that an operation is filling",
     "Leave it alone until the operation has completed."},
    {"requests", "a request is never completed",
     "Wait for it before MPI_Finalize, and do not overwrite its handle."},
    {"requests", "the request of a collective is freed while it is active",
     "Wait for it instead."},
    {"messages", "a message is never received",
     "Receive it before MPI_Finalize, or compare its rank, tag and communicator with the receive's."},
    {"handles", "a handle is never freed",
     "Free it before MPI_Finalize."},
    {"buffering", "the program deadlocks unless MPI buffers a send",
     "Post the receive first, or use MPI_Sendrecv, or wait for an MPI_Isend later."},
    {"buffering", "the program deadlocks if a collective waits for all its ranks, as any may",
     "Order these calls alike on all ranks, or use nonblocking ones."},
    {"epochs", "a window is freed while an access is under way",
     "End the epoch with MPI_Win_fence first."},
    {"epochs", "an epoch lies within one that fences delimit",
     "End the fence's epoch first, with MPI_MODE_NOSUCCEED."},
    {"epochs", "a fence asserts that it ends no access, but it does",
     "Leave MPI_MODE_NOPRECEDE out, on every rank."},
    {"conflicts", "two accesses of one rank meet at the same bytes of a window, in no defined order",
     "Put a flush or the end of the epoch between them, or use MPI_Accumulate and its kin."},
    {"conflicts", "two ranks access the same bytes of a window at once, and one writes",
     "Separate them by a fence or an exclusive lock, or use MPI_Accumulate and its kin."},
    {"threads", "a thread calls MPI that the thread level does not allow to",
     "Call it from the main thread, or ask MPI_Init_thread for a higher level."},
    {"threads", "two threads are in MPI at once, under MPI_THREAD_SERIALIZED",
     "Take turns, or ask MPI_Init_thread for MPI_THREAD_MULTIPLE."},
};
// clang-format on
static_assert(std::size(mistake_texts) == static_cast<std::size_t>(mistake::concurrent_calls) + 1);

constexpr std::size_t most_reports = 1000;

}  // namespace

reporter::reporter() : ignored_(setting_list("ONWARD_CHECK_IGNORE")) {}

void reporter::report(const finding& found) {
  const auto index = static_cast<std::size_t>(found.what);
  if (index >= std::size(mistake_texts) || seen_.size() == most_reports) return;
  const auto& [kind, headline, cure] = mistake_texts[index];
  if (std::ranges::find(ignored_, kind) != ignored_.end()) return;

  std::set<std::string> places;
  for (const witness& side : found.sides) places.insert(side.at.call + side.at.place);
  if (!seen_.emplace(found.what, std::move(places)).second) return;

  std::string text = fmt::format("onward: check: {} [{}]\n", headline, kind);
  for (const auto& [rank, at, detail] : found.sides) {
    text += fmt::format("  rank {}: {} at {}{}{}\n", rank, at.call, at.place,
                        detail.empty() ? "" : ", ", detail);
  }
  text += fmt::format("  {}\n", cure);
  std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace onward::detail::check
