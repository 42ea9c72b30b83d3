#include "engine/engine.hpp"

#include <cstdlib>

#include <onward/task.hpp>

#include "engine/waiter.hpp"
#include "support/notes.hpp"

namespace onward::detail {
namespace {

engine* job_engine = nullptr;

}  // namespace

void set_current_engine(engine* owner) noexcept { job_engine = owner; }

engine& current_engine() {
  if (job_engine != nullptr) return *job_engine;
  throw error(errc::invalid_argument, "task", error::no_peer,
              "there is no job; make an onward::job, or call MPI_Init, first");
}

engine::engine(bool crowded)
    : on_fatal([](const std::string& cause) {
        note(cause);
        std::abort();
      }),
      crowded_(crowded) {}

engine::~engine() = default;

bool engine::progress() noexcept {
  lock_.enter();
  hasten();
  bool moved = poll();
  if (application_lane_ready() && engine_depth == 1) moved |= run_application_lane();
  lock_.leave(moved);
  return moved;
}

void engine::poll_for_caller() noexcept {
  const bool moved = progress();
  if (waiter_ != nullptr) waiter_->after_poll(moved);
}

bool engine::poll_all() noexcept {
  polls_until_all_ = polls_between_all;
  bool moved = false;
  for (event_source* source : sources_) moved |= source->poll();
  return finish_poll() || moved;
}

bool engine::test_conditions() noexcept {
  bool moved = false;
  for (auto next = conditions_.begin(); next != conditions_.end();) {
    condition& op = *next;
    ++next;
    if (!op.test()) continue;
    op.unlink();
    complete(op);
    moved = true;
  }
  return moved;
}

bool engine::run_inner_lanes() noexcept {
  for (bool moved = false;; moved = true) {
    const bool foreground = !queue(lane::foreground).empty() && !lock_.visited();
    list<operation>& ready = queue(foreground ? lane::foreground : lane::background);
    if (ready.empty()) return moved;
    const auto [run, context] = take_next(ready);
    run(context);
  }
}

void engine::add_source(event_source& source) { sources_.push_back(&source); }

void engine::remove_source(event_source& source) noexcept { std::erase(sources_, &source); }

}  // namespace onward::detail
