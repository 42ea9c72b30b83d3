#include "memory/page_watcher.hpp"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <memory>

#include <onward/error.hpp>

#include "support/threads.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail {
namespace {

struct mapped_range {
  page_range whole;
  /// Other memory can lose its pages without an event, as by shmdt or a truncated file.
  bool private_and_anonymous = false;
};

/// The whole of the mappings that hold `pages`, or else the first of them that is of another kind.
mapped_range mappings_around(page_range pages) noexcept {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> maps(std::fopen("/proc/self/maps", "re"),
                                                             std::fclose);
  page_range found{};
  page_range next;
  char sharing = 0;
  std::uintmax_t inode = 0;
  while (maps && std::fscanf(maps.get(), "%" SCNxPTR "-%" SCNxPTR " %*3c%c %*s %*s %ju%*[^\n]",
                             &next.begin, &next.end, &sharing, &inode) == 4) {
    if (next.end <= pages.begin) continue;
    if (found.size() == 0) found = {next.begin, next.begin};
    if (next.begin != found.end) break;
    if (sharing != 'p' || inode != 0) return {next, false};
    found.end = next.end;
    if (found.end >= pages.end) return {found, found.holds(pages)};
  }
  return {pages, false};
}

unique_fd open_userfaultfd() noexcept {
  // Ordinary users need the flag; kernels before 5.11 refuse it.
  for (const int mode : {UFFD_USER_MODE_ONLY, 0}) {
    unique_fd fd(static_cast<int>(::syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | mode)));
    uffdio_api api{};
    api.api = UFFD_API;
    api.features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP |
                   UFFD_FEATURE_PAGEFAULT_FLAG_WP;
    if (fd && ::ioctl(fd.get(), UFFDIO_API, &api) == 0) return fd;
  }
  return {};
}

}  // namespace

/// The process's one userfaultfd, since a mapping can belong to only one, and its latest events.
///
/// A thread that unmaps watched memory is held until the event is read. So the reader takes no
/// lock, allocates nothing, and never ends: a forked child may keep the descriptor open.
class page_watcher::change_log {
 public:
  /// Null if userfaultfd is not to be had.
  static change_log* instance() {
    static change_log* const log = start();
    return log;
  }

  /// Write-protect mode with nothing protected gives the events, and no page faults to serve.
  bool watch(page_range pages) noexcept {
    uffdio_register request{{pages.begin, pages.size()}, UFFDIO_REGISTER_MODE_WP, 0};
    return ::ioctl(fd_.get(), UFFDIO_REGISTER, &request) == 0;
  }

  bool up_to_date() noexcept {
    // The kernel answers EAGAIN from the start of a change until its event has been read. Only
    // otherwise does it get as far as refusing the empty range.
    uffdio_writeprotect nothing{};
    if (::ioctl(fd_.get(), UFFDIO_WRITEPROTECT, &nothing) == 0 || errno != EINVAL) return false;
    while (reading_.load()) ::sched_yield();
    return true;
  }

  /// The change after the first `seen`; all memory, for a reader that has fallen too far behind.
  page_range next(std::uint64_t& seen) const noexcept {
    if (seen == count_.load()) return {};
    const entry& at = entries_[seen % entries_.size()];
    const page_range change{at.begin.load(), at.end.load()};
    if (const std::uint64_t count = count_.load(); count - seen >= entries_.size()) {
      seen = count;
      return {0, UINTPTR_MAX};
    }
    ++seen;
    return change;
  }

 private:
  struct entry {
    std::atomic<std::uintptr_t> begin;
    std::atomic<std::uintptr_t> end;
  };

  static change_log* start() {
    auto log = std::make_unique<change_log>();
    log->fd_ = open_userfaultfd();
    if (!log->fd_) return nullptr;

    const auto read = [reader = log.get()] { reader->read_events(); };
    try {
      start_service_thread("onward-pages", read).detach();
    } catch (const error&) {
      return nullptr;
    }
    return log.release();
  }

  void read_events() noexcept {
    pollfd events{fd_.get(), POLLIN, 0};
    while (::poll(&events, 1, -1) < 0 || (events.revents & POLLNVAL) == 0) {
      // The read releases the thread that made the change, before the change is in the log.
      reading_.store(true);
      uffd_msg event{};
      if (::read(events.fd, &event, sizeof event) == sizeof event) record(event);
      reading_.store(false);
    }
  }

  void record(const uffd_msg& event) noexcept {
    const bool moved = event.event == UFFD_EVENT_REMAP;
    const std::uint64_t count = count_.load();
    entry& at = entries_[count % entries_.size()];
    at.begin.store(moved ? event.arg.remap.from : event.arg.remove.start);
    at.end.store(moved ? event.arg.remap.from + event.arg.remap.len : event.arg.remove.end);
    count_.store(count + 1);
  }

  unique_fd fd_;
  std::atomic<bool> reading_ = false;
  std::atomic<std::uint64_t> count_ = 0;
  std::array<entry, 1024> entries_{};
};

page_range page_range::around(const void* data, std::size_t size) noexcept {
  static const auto mask = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE)) - 1;
  const auto first = reinterpret_cast<std::uintptr_t>(data);
  return {first & ~mask, (first + size + mask) & ~mask};
}

page_watcher::page_watcher() : log_(change_log::instance()) {}

bool page_watcher::can_watch(page_range pages) {
  constexpr std::size_t most_remembered = 256;
  if (std::ranges::any_of(private_memory_, [&](page_range known) { return known.holds(pages); })) {
    return true;
  }
  if (std::ranges::any_of(refused_memory_, [&](page_range bad) { return bad.overlaps(pages); })) {
    // Nothing tells when such memory makes way for other memory, so refusals expire.
    if (++refusals_recalled_ % 1024 == 0) refused_memory_.clear();
    return false;
  }
  // Watching a part would split the mapping, and the program's own mremap of it would then fail.
  const mapped_range found = mappings_around(pages);
  const bool watched = found.private_and_anonymous && log_->watch(found.whole);
  std::vector<page_range>& remembered = watched ? private_memory_ : refused_memory_;
  if (remembered.size() == most_remembered) remembered.clear();
  remembered.push_back(found.whole);
  return watched;
}

bool page_watcher::watch(page_range pages) {
  // The second step changes nothing, unless another thread altered the mappings during the first.
  return can_watch(pages) && log_->watch(pages);
}

bool page_watcher::up_to_date() const noexcept { return log_->up_to_date(); }

page_range page_watcher::next_change() noexcept {
  const page_range change = log_->next(changes_seen_);
  if (change.size() != 0) {
    std::erase_if(private_memory_, [&](page_range known) { return known.overlaps(change); });
  }
  return change;
}

}  // namespace onward::detail
