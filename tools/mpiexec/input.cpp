#include "input.hpp"

#include <fcntl.h>

#include <array>

#include "failure.hpp"

namespace onward::mpiexec {

unique_fd input_relay::open(bool read_ahead) {
  if (!read_ahead && ::isatty(STDIN_FILENO) == 0) {
    return unique_fd(checked(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "pass on standard input"));
  }
  if (read_ahead) ::fcntl(STDIN_FILENO, F_SETPIPE_SZ, 1 << 20);
  capacity_ = read_ahead ? std::size_t{256} << 20 : 1;
  pipe_ends ends = make_pipe();
  target_ = std::move(ends.write);
  make_nonblocking(target_);
  return std::move(ends.read);
}

void input_relay::watch(poll_round& round) {
  if (ended_ && sent_ == queue_.size()) target_.reset();
  if (!target_) return;
  if (sent_ < queue_.size()) round.watch(target_.get(), POLLOUT, [this] { write_some(); });
  if (ended_ || queue_.size() - sent_ >= capacity_) return;
  // A job in the background leaves the terminal to the shell, and looks again later.
  const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
  if (foreground >= 0 && foreground != ::getpgrp()) {
    round.wake_by(clock::now() + std::chrono::milliseconds(250));
  } else {
    round.watch(STDIN_FILENO, POLLIN, [this] { read_some(); });
  }
}

void input_relay::read_some() {
  const pid_t foreground = ::tcgetpgrp(STDIN_FILENO);
  if (foreground >= 0 && foreground != ::getpgrp()) return;  // Stopped and resumed meanwhile.
  std::array<char, std::size_t{64} << 10> buffer;
  const ssize_t count = ::read(STDIN_FILENO, buffer.data(), buffer.size());
  if (count > 0) queue_.append(buffer.data(), static_cast<std::size_t>(count));
  ended_ = count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR);
}

void input_relay::write_some() {
  const ssize_t count = ::write(target_.get(), queue_.data() + sent_, queue_.size() - sent_);
  if (count >= 0) {
    sent_ += static_cast<std::size_t>(count);
  } else if (errno != EAGAIN && errno != EINTR) {
    target_.reset();
  }
  if (sent_ * 2 >= queue_.size()) queue_.erase(0, std::exchange(sent_, 0));
}

}  // namespace onward::mpiexec
