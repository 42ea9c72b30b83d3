#include "suite.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>

#include <onward/collectives.hpp>

namespace suite {
namespace {

onward::job* running_job = nullptr;

std::string read_small_file(const std::string& path) {
  std::string text(8192, '\0');
  const int file = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  CHECK(file >= 0);
  text.resize(std::max<ssize_t>(::read(file, text.data(), text.size()), 0));
  ::close(file);
  return text;
}

std::uint64_t pattern_word(std::uint64_t seed, std::size_t offset) {
  return (seed + 1) * 0xd1b5'4a32'd192'ed03 + offset * 0x9e37'79b9'7f4a'7c15;
}

void apply_settings(std::string_view settings) {
  while (!settings.empty()) {
    const std::string_view item = settings.substr(0, settings.find(' '));
    const std::size_t equals = item.find('=');
    ::setenv(std::string(item.substr(0, equals)).c_str(),
             std::string(item.substr(equals + 1)).c_str(), 1);
    settings.remove_prefix(std::min(item.size() + 1, settings.size()));
  }
}

/// Cases that share a job must ask the same of it.
void run_cases(std::span<const test_case> chosen) {
  const test_case& first = chosen.front();
  apply_settings(first.settings);
  onward::job job({.concurrent_threads = first.concurrent_threads});
  running_job = &job;
  for (const test_case& one : chosen) {
    rank_context context(job);
    CHECK(context.size >= one.ranks && context.size <= board::max_ranks);
    CHECK(one.settings == first.settings && one.concurrent_threads == first.concurrent_threads);
    try {
      if (&one != &first) {
        onward::routine between = onward::barrier(job.world());
        complete(between);
      }
      one.run(context);
    } catch (const std::exception& failure) {
      fail(failure.what());
    }
  }
}

}  // namespace

void fail(std::string_view what, onward::call_site site) {
  running_job->abort(
      1, std::string(site.text) + ':' + std::to_string(site.line) + ": " + std::string(what));
}

void sleep_until(const std::function<bool()>& holds) {
  while (!holds()) std::this_thread::sleep_for(200us);
}

void complete(onward::operation& operation) {
  operation.wait();
  if (operation.failed()) throw operation.error();
}

void fill(std::span<std::byte> data, std::uint64_t seed) {
  std::size_t at = 0;
  for (; at + 8 <= data.size(); at += 8) {
    const std::uint64_t word = pattern_word(seed, at);
    std::memcpy(data.data() + at, &word, 8);
  }
  for (; at < data.size(); ++at) data[at] = static_cast<std::byte>(pattern_word(seed, at) >> 56U);
}

bool holds_pattern(std::span<const std::byte> data, std::uint64_t seed) {
  bool same = true;
  std::size_t at = 0;
  for (; at + 8 <= data.size(); at += 8) {
    std::uint64_t word = 0;
    std::memcpy(&word, data.data() + at, 8);
    same &= word == pattern_word(seed, at);
  }
  for (; at < data.size(); ++at) {
    same &= data[at] == static_cast<std::byte>(pattern_word(seed, at) >> 56U);
  }
  return same;
}

std::size_t memory_figure(std::string_view name) {
  const std::string status = read_small_file("/proc/self/status");
  const std::size_t at = status.find(std::string(name) + ':');
  CHECK(at != std::string::npos);
  return std::strtoull(status.c_str() + at + name.size() + 1, nullptr, 10) * kib;
}

void rank_context::send(onward::const_buffer data, int to, int tag, completion level) const {
  auto operation = world.send(data, to, tag, level);
  complete(operation);
}

onward::status rank_context::receive(onward::mutable_buffer data, int from, int tag) const {
  auto operation = world.receive(data, from, tag);
  complete(operation);
  return operation.result();
}

void rank_context::poll_for(std::chrono::milliseconds time) const {
  const auto end = std::chrono::steady_clock::now() + time;
  poll_until([end] { return std::chrono::steady_clock::now() >= end; });
}

void rank_context::poll_until(const std::function<bool()>& holds) const {
  for (unsigned turn = 1; !holds(); ++turn) {
    poll();
    if (turn % 64 == 0) std::this_thread::sleep_for(50us);
  }
}

board& rank_context::open_board() {
  constexpr int tag = 1'000'000;
  int where[2] = {::getpid(), -1};
  int file = -1;
  if (rank == 0) {
    file = where[1] = ::memfd_create("board", MFD_CLOEXEC);
    CHECK(::ftruncate(file, sizeof(board)) == 0);
    for (int other = 1; other < size; ++other) send(bytes_of(where), other, tag);
  } else {
    receive(bytes_of(where), 0, tag);
    const std::string path =
        "/proc/" + std::to_string(where[0]) + "/fd/" + std::to_string(where[1]);
    file = ::open(path.c_str(), O_RDWR | O_CLOEXEC);
  }
  void* memory = ::mmap(nullptr, sizeof(board), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  CHECK(memory != MAP_FAILED);
  board_ = static_cast<board*>(memory);
  board_->pid[rank] = ::getpid();
  meet();
  ::close(file);
  return *board_;
}

void rank_context::meet() {
  ++board_->arrivals;
  ++meetings_;
  poll_until([this] { return board_->arrivals >= meetings_ * size; });
}

void rank_context::freeze() const {
  board_->frozen[rank] = true;
  std::raise(SIGSTOP);
}

bool rank_context::is_frozen(int other) const {
  return board_->frozen[other] &&
         read_small_file("/proc/" + std::to_string(board_->pid[other]) + "/stat").find(") T ") !=
             std::string::npos;
}

void rank_context::thaw(int other) const {
  poll_until([&] { return is_frozen(other); });
  board_->frozen[other] = false;
  CHECK(::kill(board_->pid[other], SIGCONT) == 0);
}

}  // namespace suite

int main(int argc, char** argv) {
  using namespace suite;
  const std::vector<std::string_view> wanted(argv + 1, argv + argc);
  const bool lists = argc == 2 && wanted.front() == "--list";
  std::vector<test_case> chosen;
  for (const auto cases : {message_cases(), completion_cases(), load_cases(), process_cases(),
                           fault_cases(), socket_cases(), window_cases()}) {
    for (const test_case& one : cases) {
      if (lists) {
        std::printf("%s %d %s\n", std::string(one.name).c_str(), one.ranks,
                    std::string(one.failure).c_str());
      } else if (std::ranges::count(wanted, one.name) != 0) {
        chosen.push_back(one);
      }
    }
  }
  if (lists) return 0;
  if (chosen.empty() || chosen.size() != wanted.size()) {
    std::fprintf(stderr, "usage: %s --list | CASE...\n", argv[0]);
    return 2;
  }
  run_cases(chosen);
}
