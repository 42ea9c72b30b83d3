#include "console.hpp"

#include <sys/stat.h>

#include <cerrno>
#include <climits>

#include <fmt/format.h>

#include "system.hpp"

namespace onward::mpiexec {
namespace {

constexpr std::size_t sink_capacity = std::size_t{1} << 20;

bool is_writable(int fd) {
  pollfd query{fd, POLLOUT, 0};
  return ::poll(&query, 1, 0) > 0;
}

}  // namespace

output_sink::output_sink(int fd) : fd_(fd) {
  struct stat info {};
  if (::fstat(fd, &info) == 0) may_block_ = !S_ISREG(info.st_mode);
}

void output_sink::write(author from, std::string_view label, std::string_view text) {
  if (text.empty() || error_ != 0) return;
  bool continues = open_line_author_ == from;
  if (open_line_author_ && !continues) queue_ += '\n';
  open_line_author_ = text.ends_with('\n') ? std::nullopt : std::optional(from);
  while (!label.empty() && !text.empty()) {
    const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
    if (!std::exchange(continues, false)) queue_ += label;
    queue_ += line;
    text.remove_prefix(line.size());
  }
  queue_ += text;
}

void output_sink::flush() {
  while (queued() > 0 && is_writable(fd_)) {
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

console::console(const output_style& style) : style_(style) {
  struct stat out {};
  struct stat err {};
  const bool same_file = ::fstat(STDOUT_FILENO, &out) == 0 && ::fstat(STDERR_FILENO, &err) == 0 &&
                         out.st_dev == err.st_dev && out.st_ino == err.st_ino;
  sinks_.emplace_back(STDOUT_FILENO);
  if (!same_file) sinks_.emplace_back(STDERR_FILENO);
}

void console::write(const reports::output& piece) {
  const auto [job, rank] = piece.from;
  const std::string label = !style_.label ? ""
                            : job == 0    ? fmt::format("[{}] ", rank)
                                          : fmt::format("[{},{}] ", job, rank);
  (piece.errors ? sinks_.back() : sinks_.front())
      .write({piece.from, piece.errors}, label, piece.text);
}

void console::say(const std::string& text) {
  sinks_.back().write({{-1, 0}, true}, "mpiexec: ", text + '\n');
}

bool console::flush() {
  for (output_sink& sink : sinks_) sink.flush();
  return sinks_.front().queued() + sinks_.back().queued() == 0;
}

void console::watch(poll_round& round) {
  for (output_sink& sink : sinks_) {
    if (sink.queued() > 0) round.watch(sink.descriptor(), POLLOUT, [&sink] { sink.flush(); });
  }
}

bool console::is_terminal() const { return ::isatty(sinks_.front().descriptor()) != 0; }

bool console::is_full() const {
  return std::max(sinks_.front().queued(), sinks_.back().queued()) >= sink_capacity;
}

}  // namespace onward::mpiexec
