#include "input.hpp"

#include <array>
#include <cerrno>

namespace onward::mpiexec {
namespace {

bool is_in_background() {
  const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
  return foreground >= 0 && foreground != ::getpgrp();
}

}  // namespace

void input_source::watch(poll_round& round, const std::function<void(std::string)>& pass_on) {
  if (!wanted_) return;
  // A job in the background leaves the terminal to the shell, and looks again later.
  if (is_in_background()) return round.wake_by(clock::now() + std::chrono::milliseconds(250));
  round.watch(STDIN_FILENO, POLLIN, [this, pass_on] {
    if (is_in_background()) return;  // Stopped and resumed meanwhile.
    std::array<char, std::size_t{64} << 10> buffer;
    const ssize_t count = ::read(STDIN_FILENO, buffer.data(), buffer.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
    wanted_ = false;
    pass_on(std::string(buffer.data(), std::max<ssize_t>(count, 0)));
  });
}

unique_fd input_feed::open() {
  pipe_ends ends = make_pipe();
  target_ = std::move(ends.write);
  make_nonblocking(target_);
  return std::move(ends.read);
}

void input_feed::feed(const std::string& bytes) {
  asked_ = false;
  queue_ = bytes;
  if (bytes.empty()) target_.reset();
}

bool input_feed::watch(poll_round& round) {
  if (!target_) return false;
  if (queue_.empty()) return !std::exchange(asked_, true);
  round.watch(target_.get(), POLLOUT, [this] {
    const ssize_t count = ::write(target_.get(), queue_.data(), queue_.size());
    if (count >= 0) {
      queue_.erase(0, count);
    } else if (errno != EAGAIN && errno != EINTR) {
      target_.reset();
    }
  });
  return false;
}

}  // namespace onward::mpiexec
