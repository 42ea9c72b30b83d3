#include "output.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdlib>

namespace onward::mpiexec {
namespace {

constexpr std::size_t sink_capacity = std::size_t{1} << 20;
constexpr std::size_t longest_whole_line = std::size_t{4} << 20;
constexpr std::size_t read_size = std::size_t{64} << 10;
constexpr std::size_t tail_size = 512;

// An unfinished line may be a prompt, so it cannot be held for ever.
constexpr auto terminal_patience = std::chrono::milliseconds(100);
constexpr auto file_patience = std::chrono::seconds(5);

bool is_writable(int fd) {
  pollfd query{fd, POLLOUT, 0};
  return ::poll(&query, 1, 0) > 0;
}

// Empty if the host has run out of terminals.
pipe_ends make_terminal_like(int model) {
  unique_fd near(::posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!near || ::unlockpt(near.get()) != 0) return {};
  unique_fd far(::ioctl(near.get(), TIOCGPTPEER, O_WRONLY | O_NOCTTY | O_CLOEXEC));
  termios mode{};
  if (!far || ::tcgetattr(far.get(), &mode) != 0) return {};
  ::cfmakeraw(&mode);
  ::tcsetattr(far.get(), TCSANOW, &mode);
  winsize size{};
  if (::ioctl(model, TIOCGWINSZ, &size) == 0) ::ioctl(far.get(), TIOCSWINSZ, &size);
  return {std::move(near), std::move(far)};
}

}  // namespace

output_sink::output_sink(int fd) : fd_(fd), is_terminal_(::isatty(fd) != 0) {
  struct stat info {};
  if (::fstat(fd, &info) == 0) may_block_ = !S_ISREG(info.st_mode);
}

bool output_sink::is_full() const { return queue_.size() - sent_ >= sink_capacity; }

void output_sink::write(const void* author, std::string_view label, std::string_view text) {
  if (text.empty() || error_ != 0) return;
  if (open_line_author_ != author) end_line();
  bool continues = open_line_author_ == author;
  open_line_author_ = text.ends_with('\n') ? nullptr : author;
  while (!label.empty() && !text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    if (!std::exchange(continues, false)) queue_ += label;
    queue_ += line;
    text.remove_prefix(line.size());
  }
  queue_ += text;
}

void output_sink::end_line() {
  if (std::exchange(open_line_author_, nullptr) != nullptr && error_ == 0) queue_ += '\n';
}

void output_sink::watch(poll_round& round) {
  flush();
  if (!is_empty()) round.watch(fd_, POLLOUT, [this] { flush(); });
}

void output_sink::flush() {
  while (!is_empty() && is_writable(fd_)) {
    std::string_view piece = std::string_view(queue_).substr(sent_);
    // A pipe that polls writable takes this much without blocking, and in one piece. The
    // descriptor is shared with other processes, so it cannot be made nonblocking.
    if (may_block_ && piece.size() > PIPE_BUF) {
      piece = piece.substr(0, PIPE_BUF);
      if (const auto end = piece.rfind('\n'); end < PIPE_BUF) piece = piece.substr(0, end + 1);
    }
    const ssize_t count = ::write(fd_, piece.data(), piece.size());
    if (count < 0 && (errno == EAGAIN || errno == EINTR)) break;
    if (count < 0) error_ = errno;
    sent_ = count < 0 ? queue_.size() : sent_ + static_cast<std::size_t>(count);
  }
  if (sent_ * 2 >= queue_.size()) queue_.erase(0, std::exchange(sent_, 0));
}

output_stream::output_stream(output_sink& sink, std::string label, bool whole_lines)
    : sink_(sink), label_(std::move(label)), whole_lines_(whole_lines) {}

unique_fd output_stream::open(bool imitate_terminal) {
  pipe_ends ends;
  if (imitate_terminal && sink_.is_terminal()) ends = make_terminal_like(STDOUT_FILENO);
  if (!ends.read) ends = make_pipe();
  source_ = std::move(ends.read);
  make_nonblocking(source_);
  return std::move(ends.write);
}

void output_stream::watch(poll_round& round) {
  if (sink_.is_full()) return;
  // The rest of an overdue line may only have been waiting for the sink.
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
  if (!whole_lines_) {
    release(held_.size());
  } else if (last_newline != std::string_view::npos) {
    release(older + last_newline + 1);
  }
  if (held_.size() > longest_whole_line) release(held_.size());
  // Timed from the line's start, so that a progress bar which never pauses still shows.
  if (held_.size() <= fresh.size()) {
    release_at_ = clock::now() + (sink_.is_terminal() ? terminal_patience : file_patience);
  }
  return true;
}

void output_stream::release(std::size_t count) {
  sink_.write(this, label_, std::string_view(held_).substr(0, count));
  held_.erase(0, count);
}

console::console() {
  struct stat out {};
  struct stat err {};
  const bool same_file = ::fstat(STDOUT_FILENO, &out) == 0 && ::fstat(STDERR_FILENO, &err) == 0 &&
                         out.st_dev == err.st_dev && out.st_ino == err.st_ino;
  sinks_.emplace_back(STDOUT_FILENO);
  if (!same_file) sinks_.emplace_back(STDERR_FILENO);
}

void console::say(const std::string& text) { err().write(this, "mpiexec: ", text + '\n'); }

void console::watch(poll_round& round) {
  for (output_sink& sink : sinks_) sink.watch(round);
}

bool console::is_flushed() const { return std::ranges::all_of(sinks_, &output_sink::is_empty); }

}  // namespace onward::mpiexec
