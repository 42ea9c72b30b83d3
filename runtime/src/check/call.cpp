// What `call` hears of messages, collectives, requests and handles. One-sided access is in
// windows.cpp.

#include <algorithm>
#include <utility>

#include "check/recorder.hpp"
#include "communicator/state.hpp"
#include "support/hash.hpp"

namespace onward::detail::check {
namespace {

/// The referee has only the journals of its own job.
bool within_job(const communicator& comm) noexcept {
  return (state_of(comm).context & drawn_bit) == 0;
}

int job_rank_of(const communicator& comm, int peer) noexcept {
  return peer < 0 ? peer : state_of(comm).peers[peer];
}

}  // namespace

call::call(const char* name, const void* caller, call_form form, bool any_thread) noexcept
    : recorder_(recorder::active), name_(name), caller_(caller), form_(form) {
  if (recorder_ == nullptr || any_thread) return;
  const std::lock_guard hold(recorder_->mutex_);
  recorder_->enter(*this);
  recorder_->observe_landings();
  counted_ = true;
  certain_ = recorder_->open_wildcards_ == 0 && !recorder_->probed_;
}

call::~call() {
  if (!attach() || !counted_) return;
  const std::lock_guard hold(recorder_->mutex_);
  std::erase_if(recorder_->inside_, [this](const auto& entry) { return entry.second == this; });
  recorder_->observe_landings();
}

bool call::attach() noexcept {
  recorder_ = recorder::active;
  return recorder_ != nullptr;
}

/// Needs the mutex, as other threads look at the tasks of calls under way.
task& call::own_task() {
  if (!task_) {
    task_ = std::make_shared<task>();
    task_->at = recorder_->site_of(*this);
    task_->form = form_;
  }
  return *task_;
}

pattern_id call::intern(const pattern& types) {
  constexpr std::size_t most_patterns = 4096;
  const std::lock_guard hold(recorder_->mutex_);
  std::string key = encode(types);
  const auto known = recorder_->pattern_ids_.find(key);
  if (known != recorder_->pattern_ids_.end()) return known->second;
  if (recorder_->patterns_.size() == most_patterns) return untyped;
  recorder_->log_.write(recorder_->patterns_.emplace_back(types));
  return recorder_->pattern_ids_[std::move(key)] = recorder_->patterns_.size() - 1;
}

void call::reads(const const_buffer& memory) {
  const std::lock_guard hold(recorder_->mutex_);
  append_ranges(own_task().reads, memory);
}

void call::writes(const const_buffer& memory) {
  const std::lock_guard hold(recorder_->mutex_);
  append_ranges(own_task().writes, memory);
}

void call::transfers(message_role role, const communicator& comm, int peer, int tag,
                     signature data) {
  const std::lock_guard hold(recorder_->mutex_);
  recorder_->forget_passive_accesses();
  if (!within_job(comm)) return;
  task& work = own_task();
  const message_start message{{}, role, state_of(comm).context, job_rank_of(comm, peer), tag, data};
  (role == message_role::receive ? work.receive : work.send) = message;
  if (peer != any_source) return;
  work.senders = state_of(comm).addressed();
  certain_ = false;
}

void call::probed(const communicator& comm, const receipt& status, bool chosen, handle claimed) {
  const std::lock_guard hold(recorder_->mutex_);
  recorder_->probed_ = recorder_->probed_ || chosen;
  if (claimed == 0 || !within_job(comm)) return;
  task& work = own_task();
  work.receive = {{},
                  message_role::receive,
                  state_of(comm).context,
                  job_rank_of(comm, status.source),
                  status.tag,
                  {}};
  // The journal hears of it too late to know its place among those of other threads.
  work.unclear = recorder_->level_ == thread_level::multiple;
  recorder_->announce(work, *work.receive);
  work.claimed = true;
  recorder_->requests_[claimed] = std::exchange(task_, nullptr);
}

void call::receives_claimed(handle message, signature data) {
  const std::lock_guard hold(recorder_->mutex_);
  const auto found = recorder_->requests_.extract(message);
  if (!found || !found.mapped()->receive) return;
  task& work = own_task();
  work.receive = found.mapped()->receive;
  work.receive->data = data;
  work.unclear = found.mapped()->unclear;
  work.claimed = true;
}

void call::joins(const communicator& comm) {
  const std::lock_guard hold(recorder_->mutex_);
  const communicator_state& state = state_of(comm);
  task& work = own_task();
  work.is_collective = true;
  comm_ = &comm;
  if (!within_job(comm) || state.everyone.size() == 1) return;
  collective_start& view = work.collective.emplace();
  view.context = state.context;
  view.size = state.everyone.size();
  if (comm.is_inter()) view.side = comm.members()[0] < state.peers[0] ? 1 : 2;
}

void call::joins(handle object) {
  const std::lock_guard hold(recorder_->mutex_);
  task& work = own_task();
  work.is_collective = true;
  const auto found = recorder_->parties_.find(object);
  if (found == recorder_->parties_.end() || !found->second.compared) return;
  collective_start& view = work.collective.emplace();
  view.context = found->second.context;
  view.size = found->second.members.size();
}

void call::rooted_at(int rank) {
  if (!task_->collective) return;
  task_->collective->root = rank == everyone ? recorder_->rank_ : job_rank_of(*comm_, rank);
}

void call::agrees_on(std::string_view terms) {
  if (task_->collective) task_->collective->terms = terms;
}

void call::gives(int peer, signature data) {
  if (task_->collective) task_->collective->gives[job_rank_of(*comm_, peer)] = data;
}

void call::takes(int peer, signature data) {
  if (task_->collective) task_->collective->takes[job_rank_of(*comm_, peer)] = data;
}

void call::watches(handle request, bool surely) {
  const std::lock_guard hold(recorder_->mutex_);
  const std::shared_ptr<task>& work = others_.emplace_back(recorder_->task_of(request));
  certain_ = certain_ && surely;
  if (surely && work && work->filling) work->filling->observe();
}

void call::restarts(handle request) {
  const std::lock_guard hold(recorder_->mutex_);
  restarts_ = true;
  std::shared_ptr<task> work = recorder_->task_of(request);
  if (work && !work->active) recorder_->start(*others_.emplace_back(std::move(work)));
}

void call::cancels(handle request) {
  const std::lock_guard hold(recorder_->mutex_);
  if (const auto work = recorder_->task_of(request)) work->cancelled = true;
}

// Before the call, since afterwards another thread may get the same handle.
void call::frees(handle any) {
  const std::lock_guard hold(recorder_->mutex_);
  if (const auto request = recorder_->requests_.extract(any)) {
    task& work = *request.mapped();
    const site_id here = recorder_->site_of(*this);
    if (work.active && work.is_collective) {
      recorder_->report(mistake::freed_collective, {work.at, "starts it"}, {{here, "frees it"}});
    }
    if (!work.access) recorder_->end(work, here, outcome::unawaited);
  }
  const auto owned = recorder_->handles_.find(any);
  if (owned != recorder_->handles_.end() && --owned->second.copies == 0) {
    recorder_->handles_.erase(owned);
  }
}

void call::closes(const communicator& comm) noexcept { closed_context_ = state_of(comm).context; }

void call::begin() {
  const std::lock_guard hold(recorder_->mutex_);
  if (!task_) return;
  task& work = *task_;
  recorder_->collectives_ += work.is_collective ? 1 : 0;
  if (work.access) {
    recorder_->start_access(task_);
  } else if (form_ != call_form::persistent) {
    recorder_->start(work);
  } else if (work.collective) {
    // The ranks must make it in the same order, but may start it in any.
    recorder_->announce(work, *work.collective);
    recorder_->log_.write(completion{work.collective->when, outcome::unawaited});
    work.collective.reset();
  }
}

void call::doubt() {
  const std::lock_guard hold(recorder_->mutex_);
  if (task_ && task_->collective) recorder_->log_.write(derailment{task_->collective->context});
  task_ = nullptr;
}

void call::failed() {
  const std::lock_guard hold(recorder_->mutex_);
  if (task_ && task_->collective) recorder_->log_.write(derailment{task_->collective->context});
  if (task_) recorder_->end(*task_, task_->at, outcome::withdrawn);
  if (!restarts_) return;
  for (const auto& work : others_) recorder_->end(*work, work->at, outcome::withdrawn);
}

void call::finished(const receipt& status) {
  const std::lock_guard hold(recorder_->mutex_);
  if (closed_context_) recorder_->sequences_.erase(*closed_context_);
  if (restarts_) {
    for (const auto& work : others_) recorder_->watch_buffers(*work, false);
  } else if (task_ && task_->access) {
    if (!task_->held.empty()) recorder_->watch_buffers(*task_, false);
  } else if (task_) {
    recorder_->end(*task_, task_->at, certain_ ? outcome::awaited : outcome::noticed, status);
  }
}

void call::gave_request(handle request, bool done) {
  const std::lock_guard hold(recorder_->mutex_);
  task& work = own_task();
  work.claimed = false;
  if (form_ != call_form::persistent) {
    work.active = true;
    recorder_->watch_buffers(work, done);
  }
  recorder_->requests_[request] = task_;
  work.request = request;
}

void call::completed(std::size_t watched, const receipt& status) {
  const std::lock_guard hold(recorder_->mutex_);
  const std::shared_ptr<task>& work = others_[watched];
  if (!work) return;
  recorder_->end(*work, recorder_->site_of(*this), certain_ ? outcome::awaited : outcome::noticed,
                 status);
  if (work->form != call_form::persistent && recorder_->task_of(work->request) == work) {
    recorder_->requests_.erase(work->request);
  }
}

void call::seen_done(handle request) {
  const std::lock_guard hold(recorder_->mutex_);
  const auto work = recorder_->task_of(request);
  if (work) recorder_->release_buffers(*work, recorder_->site_of(*this));
}

void call::made(handle object, const char* kind) {
  const std::lock_guard hold(recorder_->mutex_);
  const recorder::owned_handle fresh{recorder_->site_of(*this), kind, 0};
  ++recorder_->handles_.try_emplace(object, fresh).first->second.copies;
}

void call::opened(handle object) {
  const std::lock_guard hold(recorder_->mutex_);
  if (!task_ || comm_ == nullptr) return;
  // All its ranks have made it in the same collective, so that names it.
  const std::optional<collective_start>& view = task_->collective;
  const std::uint64_t context = view ? mix(mix(1, view->context), view->sequence) : mix(0, object);
  recorder_->parties_[object] = {context, comm_->group(), view.has_value()};
}

void call::closed(handle object) {
  const std::lock_guard hold(recorder_->mutex_);
  recorder_->close_window(object, recorder_->site_of(*this));
  if (const auto gone = recorder_->parties_.extract(object)) {
    recorder_->sequences_.erase(gone.mapped().context);
  }
}

void call::provides(thread_level level) {
  const std::lock_guard hold(recorder_->mutex_);
  recorder_->level_ = level;
  recorder_->main_thread_ = std::this_thread::get_id();
}

void stop_comparing(std::string_view reason) {
  recorder* const calls = recorder::active;
  if (calls == nullptr || calls->resigned_.exchange(true)) return;
  calls->log_.write(resignation{std::string(reason)});
  calls->log_.flush(journal::longest_wait);
}

}  // namespace onward::detail::check
