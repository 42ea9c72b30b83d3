#include "instance/transport_set.hpp"

#include <algorithm>
#include <utility>

#include <fmt/ranges.h>

#include <onward/error.hpp>

#include "observe/settings.hpp"
#include "support/notes.hpp"

namespace onward::detail {
namespace {

[[noreturn]] void refuse_to_start(const std::string& cause) {
  throw error(errc::invalid_argument, "start-up", error::no_peer, cause);
}

}  // namespace

transport_set::transport_set(directory& peers, int rank) : peers_(peers) {
  const std::vector<std::string> named = setting_list("ONWARD_TRANSPORTS");
  for (const provider& each : all_providers()) {
    if (named.empty() || std::ranges::find(named, each.name) != named.end())
      allowed_.push_back(each);
  }
  network_.on_fallback = std::bind_front(&transport_set::mention_fallback, this);
  if (rank == 0) peers_.publish("transports", allowed_names());
  open(false);
}

void transport_set::join(const std::function<void()>& fence) {
  const job_map& job = peers_.job();
  // Ranks that disagreed would wait for each other for ever.
  const std::string own = allowed_names();
  if (const std::string first = job.rank == 0 ? own : peers_.address_of(peer_id{0}, "transports");
      first != own) {
    refuse_to_start(fmt::format(
        "ONWARD_TRANSPORTS allows {} here, but {} on rank 0; give every rank the same value", own,
        first));
  }
  join_the_opened();

  if (job.size == 1) return;
  // Only now is it known whether the job needs a network, so one that does not pays nothing.
  if (!opened_.empty() && job.host_names.size() == 1) return fence();
  if (std::ranges::none_of(allowed_, &provider::between_hosts)) {
    refuse_to_start(fmt::format(
        "ONWARD_TRANSPORTS={} cannot join {} and {}; add tcp or verbs to it, or unset it", own,
        job.host_names[0], job.host_names[1]));
  }
  speaks_for_host_ =
      std::ranges::find(job.host_of, job.host_of[job.rank]) == job.host_of.begin() + job.rank;
  open(true);
  fence();
  join_the_opened();
}

transport& transport_set::adopt(std::unique_ptr<transport> opened) {
  opened_.push_back(std::move(opened));
  join_the_opened();
  return *opened_.back();
}

void transport_set::open(bool between_hosts) {
  const std::size_t before = opened_.size();
  std::vector<std::pair<std::string_view, opening>> refusals;
  for (const provider& each : allowed_) {
    if (each.between_hosts != between_hosts) continue;
    opening result = each.open({peers_, opened_.size() != before});
    if (result.opened) {
      opened_.push_back(std::move(result.opened));
    } else if (opened_.size() == before) {
      refusals.emplace_back(each.name, std::move(result));
    }
  }
  for (const auto& [name, refusal] : refusals) {
    if (opened_.size() == before) {
      refuse_to_start(
          fmt::format("ONWARD_TRANSPORTS={} needs {}, which {} cannot use: {}. To do without, "
                      "allow tcp there or in --mca btl",
                      allowed_names(), name, host_name(), refusal.problem));
    }
    if (refusal.worth_mentioning) mention_fallback(opened_[before]->name(), name, refusal.problem);
  }
}

void transport_set::join_the_opened() {
  for (const auto& carrier : std::span(opened_).subspan(network_.transports().size())) {
    carrier->join();
    network_.add(*carrier);
  }
}

std::string transport_set::allowed_names() const {
  std::vector<std::string_view> names;
  names.reserve(allowed_.size());
  for (const provider& each : allowed_) names.push_back(each.name);
  std::ranges::sort(names);
  return fmt::format("{}", fmt::join(names, ","));
}

/// A job that is slower than its hardware should say why, but only once for each host.
void transport_set::mention_fallback(std::string_view used, std::string_view instead_of,
                                     const std::string& cause) {
  if (!std::exchange(speaks_for_host_, false)) return;
  note(fmt::format("using {} instead of {}: {}", used == "tcp" ? "TCP" : used, instead_of, cause));
}

}  // namespace onward::detail
