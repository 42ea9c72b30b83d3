#pragma once

namespace onward::detail {

/// Something the engine polls while it spins, and sleeps on when it stops spinning.
///
/// To sleep, the engine arms every source, polls them all once more, and then waits, outside its
/// lock, for any descriptor to be readable. Another thread may poll or send during that wait.
class event_source {
 public:
  /// Does what can be done without waiting. Returns whether anything happened.
  virtual bool poll() noexcept = 0;

  /// Makes anything that the next poll misses turn descriptor() readable, deadlines included.
  virtual void arm() noexcept {}
  virtual void disarm() noexcept {}

  /// The same descriptor for the source's whole life, or -1. It must stop being readable once
  /// disarm() and poll() have run and nothing is left to do.
  [[nodiscard]] virtual int descriptor() const noexcept = 0;

  /// Whether a poll is worth its cost on every turn. If not (say, a transport that no peer uses
  /// yet, where a poll is a system call), it is polled now and then, and around every sleep.
  [[nodiscard]] bool busy() const noexcept { return busy_; }

 protected:
  ~event_source() = default;

  bool busy_ = true;
};

}  // namespace onward::detail
