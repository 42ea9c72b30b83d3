// A depth-first search over two kinds of choice: which thread makes the next access, and which
// value a load reads. Each run starts from the beginning, repeats the last run's choices up to the
// deepest that has another option, and ends early if it comes to a state that has been seen.

#include "explorer.hpp"

#include <ucontext.h>

#include <cstring>
#include <stdexcept>
#include <string>
#include <unordered_set>
#include <utility>

#include "machine.hpp"

namespace onward::memory_model {
namespace {

struct fiber {
  std::vector<std::byte> stack = std::vector<std::byte>(std::size_t{256} << 10U);
  ucontext_t context{};
  enum : std::uint8_t { ready, waiting, done } state = ready;
  unsigned thread_local_word = 0;
  /// A digest of what it has read and written. Those of all threads identify a state.
  std::uint64_t trace = 0;
  std::vector<machine::version> loads;  // Since its latest attempt began.
};

std::uint64_t mixed(std::uint64_t digest, std::uint64_t more) noexcept {
  digest = (digest + more + 1) * 0x9e37'79b9'7f4a'7c15;
  return digest ^ digest >> 29U;
}

class search;
search* running = nullptr;

class search {
 public:
  search(const program& subject, weakening control)
      : subject_(subject), control_(control), fibers_(subject.threads.size()) {
    if (fibers_.size() > max_threads) throw std::logic_error("too many threads");
  }

  verdict run_all() {
    do {
      subject_.reset();
      running = this;
      run_once();
      running = nullptr;
    } while (verdict_ == verdict::sound && next_choices());
    if (!control_.function.empty() && !weakened_) {
      throw std::logic_error("nothing to weaken in " + std::string(control_.function));
    }
    return verdict_;
  }

  // The rest of this part runs on the fibers.

  std::uint64_t load(const atomic_access& where) {
    const std::size_t atomic = await_turn(where);
    const std::size_t latest = memory_.latest(atomic);
    const std::size_t age = choose(latest - memory_.oldest(self_, atomic) + 1);
    return read({atomic, latest - age}, order_of(where, access::load));
  }
  void store(const atomic_access& where, std::uint64_t value) {
    write(await_turn(where), value, order_of(where, access::store), false);
  }
  std::uint64_t update(const atomic_access& where,
                       std::uint64_t (*change)(std::uint64_t, std::uint64_t),
                       std::uint64_t operand) {
    const std::size_t atomic = await_turn(where);
    const std::memory_order order = order_of(where, access::update);
    const std::uint64_t old = read({atomic, memory_.latest(atomic)}, order);
    write(atomic, change(old, operand), order, true);
    return old;
  }
  bool compare_exchange(const atomic_access& where, std::uint64_t& expected,
                        std::uint64_t desired) {
    const std::size_t atomic = await_turn(where);
    const machine::version latest{atomic, memory_.latest(atomic)};
    const bool equal = memory_.value(latest) == expected;
    const auto order = equal ? order_of(where, access::update) : std::memory_order_relaxed;
    expected = read(latest, order);
    if (equal) write(atomic, desired, order, true);
    return equal;
  }
  void fence(access kind, const char* function) {
    if (is_weakened(kind, function)) return;
    yield();
    memory_.fence(self_, kind);
    note({max_atomics, 0});
    for (std::size_t atomic = 0; atomic != max_atomics; ++atomic) {
      note({atomic, memory_.oldest(self_, atomic)});
    }
  }

  /// Other runs cover every later attempt, as the first. So after a failure the thread stops, and
  /// this run is of interest only as long as nothing that the attempt read has a newer value.
  void attempt_once(bool (*attempt)(const void*), const void* context) {
    fiber& self = fibers_[self_];
    self.loads.clear();
    if (attempt(context)) return;
    self.state = fiber::waiting;
    yield();
  }
  void use(const void* start, std::size_t size, bool is_write) {
    if (memory_.races(self_, start, size, is_write)) fail(verdict::data_race);
  }
  /// It never returns, since the run ends.
  void fail(verdict why) {
    verdict_ = why;
    yield();
  }

 private:
  struct choice {
    std::size_t taken;
    std::size_t options;
  };

  void run_once() {
    memory_.clear();
    snapshot_.assign(subject_.watched.begin(), subject_.watched.end());
    depth_ = 0;
    for (self_ = 0; self_ != fibers_.size(); ++self_) start_fiber();
    while (verdict_ == verdict::sound) {
      std::array<std::size_t, max_threads> ready{};
      std::size_t count = 0;
      std::uint64_t state = 0;
      bool any_waits = false;
      for (std::size_t i = 0; i != fibers_.size(); ++i) {
        const fiber& one = fibers_[i];
        if (one.state == fiber::waiting && has_news(one)) return;
        if (one.state == fiber::ready) ready[count++] = i;
        any_waits |= one.state == fiber::waiting;
        state = mixed(state, one.trace);
      }
      if (count == 0) {
        if (any_waits) verdict_ = verdict::stuck;
        return;
      }
      const bool repeating = depth_ < choices_.size();
      if (!repeating && !seen_.insert(state).second) return;
      self_ = ready[choose(count)];
      resume();
    }
  }

  void start_fiber() {
    fiber& self = fibers_[self_];
    self.state = fiber::ready;
    self.thread_local_word = 0;
    self.trace = 0;
    self.loads.clear();
    ::getcontext(&self.context);
    self.context.uc_stack = {self.stack.data(), 0, self.stack.size()};
    self.context.uc_link = &scheduler_;
    ::makecontext(&self.context, run_fiber, 0);
    if (verdict_ == verdict::sound) resume();
  }
  static void run_fiber() {
    running->subject_.threads[running->self_]();
    running->fibers_[running->self_].state = fiber::done;
  }

  void resume() {
    fiber& self = fibers_[self_];
    unsigned* const word = subject_.thread_local_word;
    if (word != nullptr) std::swap(*word, self.thread_local_word);
    ::swapcontext(&scheduler_, &self.context);
    if (word != nullptr) std::swap(*word, self.thread_local_word);
    note_changed_lines();
  }
  void yield() { ::swapcontext(&fibers_[self_].context, &scheduler_); }

  void note_changed_lines() {
    constexpr std::size_t line = 64;
    const std::byte* now = subject_.watched.data();
    if (snapshot_.empty() || std::memcmp(now, snapshot_.data(), snapshot_.size()) == 0) return;
    for (std::size_t at = 0; at != snapshot_.size(); at += line) {
      if (std::memcmp(now + at, &snapshot_[at], line) == 0) continue;
      std::memcpy(&snapshot_[at], now + at, line);
      if (memory_.races(self_, now + at, line, true)) verdict_ = verdict::data_race;
    }
  }

  std::size_t choose(std::size_t options) {
    if (depth_ == choices_.size()) choices_.push_back({0, options});
    if (choices_[depth_].options != options) throw std::logic_error("a run cannot be repeated");
    return choices_[depth_++].taken;
  }
  bool next_choices() {
    while (!choices_.empty() && ++choices_.back().taken == choices_.back().options) {
      choices_.pop_back();
    }
    return !choices_.empty();
  }

  [[nodiscard]] bool has_news(const fiber& waiter) const noexcept {
    return std::ranges::any_of(waiter.loads, [this](machine::version read) {
      return read.index != memory_.latest(read.atomic);
    });
  }

  /// Returns the atomic's number.
  std::size_t await_turn(const atomic_access& where) {
    yield();
    const std::size_t atomic = std::ranges::find(addresses_, where.address) - addresses_.begin();
    if (atomic == addresses_.size()) addresses_.push_back(where.address);
    memory_.introduce(atomic, where.initial_value);
    return atomic;
  }
  std::uint64_t read(machine::version from, std::memory_order order) {
    memory_.read(self_, from, order);
    fibers_[self_].loads.push_back(from);
    note(from);
    return memory_.value(from);
  }
  void write(std::size_t atomic, std::uint64_t value, std::memory_order order, bool is_update) {
    memory_.write(self_, atomic, value, order, is_update);
    note({atomic, memory_.latest(atomic)});
  }
  void note(machine::version step) noexcept {
    fibers_[self_].trace = mixed(fibers_[self_].trace, step.atomic << 8U | step.index);
  }

  bool is_weakened(access kind, std::string_view function) noexcept {
    // GCC adds a template's arguments to its name.
    const bool chosen =
        kind == control_.what && function.substr(0, function.find('<')) == control_.function;
    weakened_ |= chosen;
    return chosen;
  }
  std::memory_order order_of(const atomic_access& where, access kind) noexcept {
    const bool relaxed =
        where.order == std::memory_order_relaxed || is_weakened(kind, where.function);
    return relaxed ? std::memory_order_relaxed : where.order;
  }

  const program& subject_;
  weakening control_;
  bool weakened_ = false;
  verdict verdict_ = verdict::sound;
  std::vector<const void*> addresses_;
  std::unordered_set<std::uint64_t> seen_;
  std::vector<choice> choices_;

  // Of the present run.
  machine memory_;
  std::vector<std::byte> snapshot_;
  std::vector<fiber> fibers_;
  ucontext_t scheduler_{};
  std::size_t self_ = 0;
  std::size_t depth_ = 0;
};

}  // namespace

verdict explore(const program& subject, weakening control) {
  return search(subject, control).run_all();
}

void spin_until(bool (*attempt)(const void*), const void* context) {
  if (exploring()) return running->attempt_once(attempt, context);
  if (!attempt(context)) throw std::logic_error("a program's reset would wait for ever");
}
void reads(const void* start, std::size_t size) {
  if (exploring()) running->use(start, size, false);
}
void writes(const void* start, std::size_t size) {
  if (exploring()) running->use(start, size, true);
}
void require(bool condition) {
  if (condition) return;
  if (!exploring()) throw std::logic_error("a program's reset went wrong");
  running->fail(verdict::wrong);
}

bool exploring() noexcept { return running != nullptr; }
std::uint64_t load(const atomic_access& where) { return running->load(where); }
void store(const atomic_access& where, std::uint64_t value) { running->store(where, value); }
std::uint64_t update(const atomic_access& where,
                     std::uint64_t (*change)(std::uint64_t, std::uint64_t), std::uint64_t operand) {
  return running->update(where, change, operand);
}
bool compare_exchange(const atomic_access& where, std::uint64_t& expected, std::uint64_t desired) {
  return running->compare_exchange(where, expected, desired);
}
void fence(access kind, const char* function) {
  if (exploring()) running->fence(kind, function);
}

}  // namespace onward::memory_model
