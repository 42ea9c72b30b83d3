#include "profile/profiler.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "control/calls.hpp"
#include "observe/settings.hpp"
#include "observe/symbols.hpp"
#include "profile/figures.hpp"
#include "profile/recorder.hpp"
#include "support/encoding.hpp"

namespace onward::detail::profile {
namespace {

using asio::awaitable;
using control::request;
using namespace std::chrono_literals;

/// Absolute, as the program may change its directory.
std::string path_from_settings(const job_map& job, bool spawned) {
  std::string path = setting_text("ONWARD_PROFILE_FILE");
  for (const std::string_view ending : {".json", ".html"}) {
    if (path.ends_with(ending)) path.resize(path.size() - ending.size());
  }
  std::error_code ignored;
  const std::string name = '-' + control::job_name(job.secret);
  if (path.empty() || path.ends_with('/') || std::filesystem::is_directory(path, ignored)) {
    const std::string program = printable(program_invocation_short_name).substr(0, 100);
    path = std::filesystem::path(path) / ("onward-" + program + name);
  } else if (spawned) {
    path += name;
  }
  const std::filesystem::path whole = std::filesystem::current_path(ignored) / path;
  if (job.rank == 0 && ::access(whole.parent_path().c_str(), W_OK | X_OK) != 0) {
    throw error(errc::invalid_argument, "start-up", error::no_peer,
                fmt::format("cannot write the profile in {}: {}; set ONWARD_PROFILE_FILE to a path "
                            "in a directory that you may write in",
                            whole.parent_path().string(), std::strerror(errno)));
  }
  return whole;
}

/// A kill never leaves half a file. Returns a line for the user.
std::string replace_file(const std::string& path, const std::string& text) {
  const std::string draft = path + ".part";
  std::ofstream file(draft);
  file << text;
  file.close();
  if (file && std::rename(draft.c_str(), path.c_str()) == 0) return "  " + path + '\n';
  const int cause = errno;
  std::remove(draft.c_str());
  return fmt::format("  Cannot write {}: {}. ONWARD_PROFILE_FILE sets the path.\n", path,
                     std::strerror(cause));
}

std::atomic<control::control_plane*> unfinished_job = nullptr;
pid_t process_of_the_job = 0;

/// It runs after the program's own exit handlers, which may yet finish the job.
[[gnu::destructor]] void write_at_an_early_exit() {
  control::control_plane* const plane = unfinished_job;
  if (plane == nullptr || ::getpid() != process_of_the_job) return;
  plane->prepare_for_the_end(fmt::format("rank {} exited", plane->work().job().rank), 5s);
}

}  // namespace

class profiler::state {
 public:
  state(control::calls& plane, message_engine& owner, bool spawned)
      : calls_(plane), path_(path_from_settings(plane.job(), spawned)), recorder_(owner) {
    calls_.answers[request::profile] = [this](int /*from*/, std::string_view last) {
      collected_ |= !last.empty();
      return encode(recorder_.copy());
    };
    // The reason is empty at the job's proper end, and so is the reply until the files are written.
    calls_.answers[request::conclude] = [this](int /*from*/, std::string_view reason) {
      // A job may outlive the rank that seemed to end it.
      if (concluded_ && reason.empty() && !finished_) concluding_ = concluded_ = false;
      if (!std::exchange(concluding_, true)) {
        finished_ = reason.empty();
        calls_.spawn(write(std::string(reason), true), [this] { concluded_ = true; });
      }
      return std::string(concluded_ ? "done" : "");
    };
    calls_.before_the_end = [this](std::string reason) { return see_written(std::move(reason)); };
    if (plane.job().rank == 0) calls_.spawn(write_now_and_then());
  }

  recorder& records() noexcept { return recorder_; }

 private:
  /// A rank must live until its record has been fetched, and the writer until it has written.
  awaitable<void> see_written(std::string reason) {
    const std::chrono::milliseconds longest_rest(std::clamp(calls_.job().size, 4, 1000));
    for (const int writer : calls_.live_ranks()) {
      std::chrono::milliseconds rest = 1ms;
      // Reading debug information may keep a writer from answering for a while.
      for (int silences_left = 15; silences_left > 0; rest = std::min(2 * rest, longest_rest)) {
        try {
          const std::string reply = co_await calls_.ask(writer, request::conclude, reason);
          if (!reply.empty()) co_return;
        } catch (const control::rank_is_gone&) {
          silences_left = 0;
        } catch (const std::exception&) {
          --silences_left;
        }
        co_await calls_.pause(rest);
      }
      if (collected_) co_return;
    }
  }

  /// The pauses grow with the job's age and size, which keeps their cost small.
  awaitable<void> write_now_and_then() {
    const std::chrono::milliseconds least = 1s + calls_.job().size * 20ms;
    for (std::chrono::milliseconds pause = least; !concluding_;) {
      co_await calls_.pause(pause);
      if (!concluding_) co_await write("it was still running when this was written", false);
      pause = std::min<std::chrono::milliseconds>(pause * 3 / 2, 30s + 10 * least);
    }
  }

  /// A rank that does not answer is shown as it was when it last did.
  awaitable<void> write(std::string cut_short, bool last) {
    std::string question = last ? "last" : "";
    const auto replies = co_await calls_.ask_all(calls_.live_ranks(), request::profile, question);
    if (concluding_ && !last) co_return;
    for (const auto& [rank, reply] : replies) latest_[rank] = reply;
    std::map<int, rank_record> records;
    for (const auto& [rank, reply] : latest_) records[rank] = decode<rank_record>(reply);

    const summary job = summarise(std::move(records), calls_.job().size, std::move(cut_short));
    std::string files = replace_file(path_ + ".html", as_page(job));
    files += replace_file(path_ + ".json", as_json(job));
    if (!last) co_return;
    const std::string text = as_text(job) + '\n' + files;
    [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, text.data(), text.size());
  }

  control::calls& calls_;
  const std::string path_;
  recorder recorder_;
  std::map<int, std::string> latest_;
  bool collected_ = false;  // A writer has fetched this rank's record for the last profile.
  // Of the writer: it has begun the last profile; has written it; and that is of a finished job.
  bool concluding_ = false;
  bool concluded_ = false;
  bool finished_ = false;
};

profiler::profiler(control::control_plane& plane, message_engine& owner, bool spawned)
    : plane_(plane), state_(std::make_unique<state>(plane.work(), owner, spawned)) {
  process_of_the_job = ::getpid();
  unfinished_job = &plane;
}

profiler::~profiler() {
  unfinished_job = nullptr;
  plane_.stop();
}

void profiler::finish() {
  state_->records().stop();
  std::fflush(stdout);
  plane_.prepare_for_the_end("", 5min);
}

}  // namespace onward::detail::profile
