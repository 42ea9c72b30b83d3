#include "console.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <array>
#include <climits>
#include <ctime>
#include <filesystem>

#include <fmt/format.h>

#include "failure.hpp"

namespace onward::mpiexec {
namespace {

constexpr std::size_t sink_capacity = std::size_t{1} << 20;

bool is_writable(int fd) {
  pollfd query{fd, POLLOUT, 0};
  return ::poll(&query, 1, 0) > 0;
}

std::string time_stamp() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME, &now);
  std::tm local{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%F %T", ::localtime_r(&now.tv_sec, &local));
  return fmt::format("{}.{:03}", text.data(), now.tv_nsec / 1'000'000);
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
  if (!style.out_file.empty() || !style.err_file.empty()) started_ = time_stamp();
  struct stat out {};
  struct stat err {};
  const bool same_file = ::fstat(STDOUT_FILENO, &out) == 0 && ::fstat(STDERR_FILENO, &err) == 0 &&
                         out.st_dev == err.st_dev && out.st_ino == err.st_ino;
  sinks_.emplace_back(STDOUT_FILENO);
  if (!same_file) sinks_.emplace_back(STDERR_FILENO);
}

std::string console::expand(std::string_view pattern, rank_id id, bool for_file) const {
  std::string text;
  for (std::size_t i = 0; i < pattern.size(); ++i) {
    if (pattern[i] != '%' || i + 1 == pattern.size()) {
      text += pattern[i];
      continue;
    }
    const job_plan& plan = plans_.at(id.job);
    const int host = plan.seats.at(id.rank).host;
    switch (const char code = pattern[++i]) {
      case 'r':
        text += std::to_string(id.rank);
        break;
      case 'R':
        text += fmt::format("{:0{}}", id.rank, std::to_string(plan.seats.size() - 1).size());
        break;
      case 'g':
        text += std::to_string(id.job);
        break;
      case 'j':
        text += std::to_string(id.job + 1);
        break;
      case 'l':
        text += id.job == 0 ? std::to_string(id.rank) : fmt::format("{},{}", id.job, id.rank);
        break;
      case 'h':
        text += plan.hosts[host] == "localhost" ? this_host() : plan.hosts[host];
        break;
      case 'p':
        text += std::to_string(host);
        break;
      case 't':
        text += for_file ? started_ : time_stamp();
        break;
      case '%':
        text += '%';
        break;
      default:
        text += {'%', code};
    }
  }
  return text;
}

output_sink& console::open(std::string_view pattern, rank_id id) {
  const std::string path = std::filesystem::path(expand(pattern, id, true)).lexically_normal();
  if (const auto found = files_.find(path); found != files_.end()) return found->second.sink;
  std::error_code ignored;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  const int fd = checked(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666),
                         ("write output to " + quote(path)).c_str());
  return files_.emplace(path, file{unique_fd(fd), output_sink(fd)}).first->second.sink;
}

void console::add_job(int job, const job_plan& plan) {
  if (style_.label.empty() && !style_.time_stamps && style_.out_file.empty() &&
      style_.err_file.empty()) {
    return;
  }
  plans_.insert_or_assign(job, plan);
  for (int rank = 0; rank < std::ssize(plan.seats); ++rank) {
    if (!style_.out_file.empty()) open(style_.out_file, {job, rank});
    if (!style_.err_file.empty() && !style_.merge_errors) open(style_.err_file, {job, rank});
  }
}

void console::write(const reports::output& piece) {
  const bool errors = piece.errors && !style_.merge_errors;
  const std::string label =
      expand((style_.time_stamps ? "[%t] " : "") + style_.label, piece.from, false);
  const output_sink::author from{piece.from, piece.errors};
  const std::string& pattern = errors ? style_.err_file : style_.out_file;
  if (pattern.empty() || !style_.files_only) {
    (errors ? sinks_.back() : sinks_.front()).write(from, label, piece.text);
  }
  if (pattern.empty() || file_error_ != 0) return;
  output_sink& sink = open(pattern, piece.from);
  sink.write(from, label, piece.text);
  while (sink.queued() > 0) sink.flush();
  file_error_ = sink.error();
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
