#include <optional>

#include "profile/figures.hpp"

namespace onward::detail::profile {
namespace {

using diagnosis::name_ranks;

/// Less than this share of the job's time is not worth the user's.
constexpr double worth_a_word = 0.02;
constexpr std::uint64_t small_message = 1024;
constexpr std::uint64_t flood = 1000;

finding explain(const summary& job, const stretch& work) {
  constexpr double alone = 0.05;
  finding found{
      "late rank", work.cost, leading(work.waiting_sites, 0).front(), leading(work.late_ranks),
      "",          ""};
  const bool one = found.ranks.size() == 1;
  const bool serial = one && work.company < alone;
  const auto call = [&](int site) { return name_site(job.sites[site]); };
  const std::string span =
      work.before < 0  ? (work.after < 0 ? "before any call" : "after " + call(work.after))
      : work.after < 0 ? "before " + call(work.before)
      : work.after == work.before ? "from one " + call(work.before) + " to the next"
                                  : "between " + call(work.after) + " and " + call(work.before);
  const std::string waits =
      fmt::format("Others wait {} for {}, {}in {}.", name_time(work.cost), one ? "it" : "them",
                  work.waiting_sites.size() > 1 ? "most of all " : "",
                  found.site == work.before ? "that call" : call(found.site));
  if (serial) {
    found.kind = "serial section";
    found.text = fmt::format("A serial section: {} is late because it works alone {}. {}",
                             name_ranks(found.ranks), span, waits);
    found.advice = "Share that work among the ranks, or let them go on without its result.";
  } else if (std::ssize(found.ranks) == job.size) {
    found.text = fmt::format("Late ranks: all take turns at being late {}. {}", span, waits);
    found.advice =
        "Even out that work from step to step, or overlap the wait by a nonblocking call.";
  } else {
    found.text =
        fmt::format("{}: {} {} longer than the others {}. {}", one ? "A late rank" : "Late ranks",
                    name_ranks(found.ranks), one ? "works" : "work", span, waits);
    found.advice =
        one ? "Give it less of that work. If its share is fair, look at its host and cores."
            : "Even out that work, or overlap the wait by a nonblocking call.";
  }
  return found;
}

std::optional<finding> explain(const summary& job, int index, double cost) {
  const site_summary& site = job.sites[index];
  const std::uint64_t mean = site.sent.bytes / site.sent.messages;
  finding found{"large transfers", cost, index, site.ranks, "", ""};
  const std::string facts = fmt::format(
      "{} has {} of {} on average, from {}. That costs {}, with the time of those who receive or "
      "wait.",
      name_site(site), diagnosis::counted(site.sent.messages, "message"), name_bytes(mean),
      name_ranks(site.ranks), name_time(cost));
  if (site.call.starts_with("MPI_File_")) {
    found.kind = "file access";
    found.text = fmt::format("File access: {} takes {} for {} in {}.", name_site(site),
                             name_time(site.transfer()), name_bytes(site.sent.bytes),
                             diagnosis::counted(site.calls, "call"));
    found.advice = "Use fewer, larger and collective accesses, or overlap them with work.";
  } else if (mean > small_message) {
    found.text = "Large transfers: " + facts;
    found.advice = "Send less, or overlap the transfer with work by a nonblocking call.";
  } else if (site.sent.messages >= flood) {
    found.kind = "small messages";
    found.text = "Many small messages: " + facts;
    found.advice =
        "Each pays the latency, however small it is. Gather them into fewer, larger ones.";
  } else {
    return std::nullopt;
  }
  return found;
}

/// Receives and waits do not say whose messages they took, so their time is shared out among the
/// sites that send to single ranks, by what those messages are likely to have cost.
void explain_transfers(const summary& job, std::vector<finding>& found) {
  const auto effort = [](const site_summary& site) {
    constexpr double bytes_like_a_message = 2048;
    return site.to_one_rank ? static_cast<double>(site.sent.messages) +
                                  static_cast<double>(site.sent.bytes) / bytes_like_a_message
                            : 0;
  };
  double receiving = 0;
  double all_effort = 0;
  for (const site_summary& site : job.sites) {
    const bool takes_messages = site.sent.messages == 0 && !site.collective;
    if (takes_messages) receiving += site.transfer() + site.holding_up;
    all_effort += effort(site);
  }
  for (int index = 0; index != std::ssize(job.sites); ++index) {
    const site_summary& site = job.sites[index];
    if (site.sent.messages == 0) continue;
    const double share = receiving * effort(site) / std::max(all_effort, 1.0);
    if (auto one = explain(job, index, site.transfer() + site.holding_up + share)) {
      found.push_back(std::move(*one));
    }
  }
}

}  // namespace

std::vector<finding> findings_of(const summary& job) {
  std::vector<finding> found;
  found.reserve(job.stretches.size());
  for (const stretch& work : job.stretches) found.push_back(explain(job, work));
  explain_transfers(job, found);
  std::erase_if(found, [&](const finding& each) { return each.cost < worth_a_word * job.total; });
  std::ranges::stable_sort(found, std::greater(), &finding::cost);
  return found;
}

}  // namespace onward::detail::profile
