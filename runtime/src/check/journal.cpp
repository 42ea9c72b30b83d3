#include "check/journal.hpp"

#include <algorithm>
#include <utility>

#include <asio/post.hpp>
#include <asio/redirect_error.hpp>

#include "control/calls.hpp"
#include "control/control_plane.hpp"
#include "support/notes.hpp"

namespace onward::detail::check {
namespace {

template <std::size_t Index = 0>
void decode_event(decoder& in, std::size_t index, event& result) {
  if constexpr (Index == std::variant_size_v<event>) {
    throw std::runtime_error("a journal holds an unknown event");
  } else if (index == Index) {
    in.get(result.emplace<Index>());
  } else {
    decode_event<Index + 1>(in, index, result);
  }
}

}  // namespace

/// The part that runs on the control plane's thread. A batch starts with the number of events up to
/// its end, which shows one that is sent again because the answer was lost.
class journal::courier {
 public:
  courier(journal& owner, control::calls& plane, reader read)
      : owner_(owner), calls_(plane), read_(std::move(read)), alarm_(plane.context()) {
    calls_.answers[control::request::journal] = [this](int from, std::string_view body) {
      take(from, body);
      return std::string();
    };
    calls_.spawn(carry(), [this] { owner_.close(); });
  }

  void wake() {
    asio::post(calls_.context(), [this] { alarm_.cancel(); });
  }

 private:
  void take(int from, std::string_view body) {
    decoder in(body);
    std::uint64_t end = 0;
    in.get(end);
    std::vector<event> batch;
    for (std::uint64_t& taken = taken_[from]; taken < end; ++taken) {
      std::size_t index = 0;
      in.get(index);
      decode_event(in, index, batch.emplace_back());
    }
    read_(from, batch);
  }

  bool is_urgent() {
    const std::lock_guard hold(owner_.mutex_);
    return owner_.urgent_;
  }

  /// Empty if there is nothing to send.
  std::string next_batch(std::uint64_t& end) {
    const std::lock_guard hold(owner_.mutex_);
    owner_.urgent_ = false;
    if (std::exchange(end, owner_.written_) == owner_.written_) return {};
    std::string batch = encode(end) + owner_.batch_.bytes;
    owner_.batch_.bytes.clear();
    return batch;
  }

  void acknowledge(std::uint64_t end) {
    const std::lock_guard hold(owner_.mutex_);
    owner_.delivered_ = end;
    owner_.moved_.notify_all();
  }

  asio::awaitable<void> carry() {
    std::string batch;
    std::uint64_t end = 0;
    while (!owner_.closed()) {
      if (!batch.empty() || !is_urgent()) {
        std::error_code woken;
        alarm_.expires_after(owner_.period_);
        co_await alarm_.async_wait(asio::redirect_error(asio::use_awaitable, woken));
      }
      if (batch.empty()) batch = next_batch(end);
      if (batch.empty()) continue;
      try {
        co_await calls_.ask(0, control::request::journal, batch);
      } catch (const control::rank_is_gone&) {
        break;
      } catch (const std::exception&) {
        continue;  // Rank 0 may be stopped, or out of descriptors.
      }
      batch.clear();
      acknowledge(end);
    }
  }

  journal& owner_;
  control::calls& calls_;
  reader read_;
  asio::steady_timer alarm_;
  std::map<int, std::uint64_t> taken_;
};

// Each batch is a connection to rank 0, so the ranks of a large job send less often.
journal::journal(control::control_plane& plane, reader read)
    : period_(std::max(40, 2 * plane.work().job().size)),
      courier_(std::make_unique<courier>(*this, plane.work(), std::move(read))) {}

journal::~journal() = default;

void journal::wake_courier() {
  if (!std::exchange(urgent_, true)) courier_->wake();
}

void journal::hurry(std::unique_lock<std::mutex>& hold) {
  wake_courier();
  const auto has_room = [this] { return closed_ || batch_.bytes.size() < 4 * full_batch; };
  if (moved_.wait_for(hold, longest_wait, has_room)) return;
  closed_ = true;
  note("rank 0 does not answer, so this rank's calls are no longer compared with the others'");
}

bool journal::flush(std::chrono::milliseconds patience) {
  std::unique_lock hold(mutex_);
  if (closed_) return false;
  wake_courier();
  const std::uint64_t end = written_;
  moved_.wait_for(hold, patience, [&] { return closed_ || delivered_ >= end; });
  return delivered_ >= end;
}

void journal::close() {
  const std::lock_guard hold(mutex_);
  closed_ = true;
  moved_.notify_all();
}

bool journal::closed() {
  const std::lock_guard hold(mutex_);
  return closed_;
}

}  // namespace onward::detail::check
