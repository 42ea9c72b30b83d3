#include "output.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <cerrno>
#include <cstdlib>

namespace onward::mpiexec {
namespace {

constexpr std::size_t longest_whole_line = std::size_t{4} << 20;
constexpr std::size_t read_size = std::size_t{64} << 10;
constexpr std::size_t tail_size = 512;

// Empty if the host has run out of terminals.
pipe_ends make_terminal(const winsize& size) {
  unique_fd near(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!near || ::unlockpt(near.get()) != 0) return {};
  unique_fd far(::ioctl(near.get(), TIOCGPTPEER, O_WRONLY | O_NOCTTY | O_CLOEXEC));
  termios mode{};
  if (!far || ::tcgetattr(far.get(), &mode) != 0) return {};
  ::cfmakeraw(&mode);
  ::tcsetattr(far.get(), TCSANOW, &mode);
  ::ioctl(far.get(), TIOCSWINSZ, &size);
  return {std::move(near), std::move(far)};
}

}  // namespace

unique_fd output_stream::open(int rows, int columns) {
  pipe_ends ends;
  if (rows >= 0) {
    ends = make_terminal(
        {static_cast<unsigned short>(rows), static_cast<unsigned short>(columns), 0, 0});
  }
  if (!ends.read) ends = make_pipe();
  source_ = std::move(ends.read);
  make_nonblocking(source_);
  return std::move(ends.write);
}

void output_stream::watch(poll_round& round) {
  // The rest of an overdue line may only have been waiting to be read.
  const auto overdue = [this] { return !held_.empty() && clock::now() >= release_at_; };
  if (overdue() && !read_some()) release(held_.size());
  if (!held_.empty()) round.wake_by(release_at_);
  round.watch(source_.get(), POLLIN, [this] { read_some(); });
}

void output_stream::drain() {
  // Bounded by the largest pipe, because a rank's child may still be writing.
  for (int reads = 0; reads < 64 && read_some(); ++reads) {
  }
  release(held_.size());
}

bool output_stream::read_some() {
  if (!source_) return false;
  std::array<char, read_size> buffer;
  const ssize_t count = ::read(source_.get(), buffer.data(), buffer.size());
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return false;
  if (count <= 0) {
    source_.reset();
    release(held_.size());
    return false;
  }
  const std::string_view fresh(buffer.data(), static_cast<std::size_t>(count));
  tail_ += fresh.substr(fresh.size() - std::min(fresh.size(), tail_size));
  tail_.erase(0, tail_.size() - std::min(tail_.size(), tail_size));

  const std::size_t older = held_.size();
  const std::size_t last_newline = fresh.rfind('\n');
  held_ += fresh;
  if (patience_ == clock::duration::zero()) {
    release(held_.size());
  } else if (last_newline != std::string_view::npos) {
    release(older + last_newline + 1);
  }
  if (held_.size() > longest_whole_line) release(held_.size());
  // Timed from the line's start, so that a progress bar which never pauses still shows.
  if (held_.size() <= fresh.size()) {
    release_at_ = clock::now() + patience_;
  }
  return true;
}

void output_stream::release(std::size_t count) {
  if (count > 0) pass_on_(held_.substr(0, count));
  held_.erase(0, count);
}

}  // namespace onward::mpiexec
