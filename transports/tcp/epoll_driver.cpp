#include <poll.h>
#include <sys/epoll.h>

#include <array>
#include <vector>

#include "support/notes.hpp"
#include "support/unique_fd.hpp"
#include "tcp/io_driver.hpp"

namespace onward::detail::tcp {
namespace {

static_assert(POLLIN == EPOLLIN && POLLOUT == EPOLLOUT);

class epoll_driver final : public io_driver {
 public:
  epoll_driver() : set_(::epoll_create1(EPOLL_CLOEXEC)) {
    if (!set_) throw_system_failure("cannot make an epoll set");
  }

  // A socket that is watched for nothing leaves the set, so its packets wake nobody.
  bool watch(std::uint32_t slot, int fd, unsigned events) noexcept override {
    if (slot >= watched_.size()) watched_.resize(slot + 1);
    const unsigned before = watched_[slot];
    if (events == before) return true;
    const int change = before == 0 ? EPOLL_CTL_ADD : events == 0 ? EPOLL_CTL_DEL : EPOLL_CTL_MOD;
    epoll_event event{events, {.u32 = slot}};
    if (::epoll_ctl(set_.get(), change, fd, &event) != 0) return false;
    watched_[slot] = events;
    return true;
  }

  std::span<const readiness> ready() noexcept override {
    epoll_event events[batch];
    const int found = ::epoll_wait(set_.get(), events, batch, 0);
    std::size_t count = 0;
    for (int index = 0; index < found; ++index) {
      const std::uint32_t slot = events[index].data.u32;
      const unsigned what = events[index].events;
      ready_[count++] = {slot, (what & (EPOLLERR | EPOLLHUP)) != 0 ? watched_[slot] : what};
    }
    return {ready_.data(), count};
  }

  void perform(direction way, std::span<io_request> requests) noexcept override {
    for (io_request& request : requests) perform_directly(way, request);
  }

  [[nodiscard]] int descriptor() const noexcept override { return set_.get(); }

 private:
  static constexpr int batch = 64;

  unique_fd set_;
  std::vector<unsigned> watched_;
  std::array<readiness, batch> ready_{};
};

}  // namespace

std::unique_ptr<io_driver> make_epoll_driver() { return std::make_unique<epoll_driver>(); }

}  // namespace onward::detail::tcp
