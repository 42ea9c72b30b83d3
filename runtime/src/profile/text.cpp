#include "diagnosis/wording.hpp"
#include "profile/figures.hpp"

namespace onward::detail::profile {

std::vector<std::string> overview_of(const summary& job) {
  using diagnosis::name_rank;
  std::vector<std::string> lines;
  if (!job.cut_short.empty()) lines.push_back("The job had not finished: " + job.cut_short + '.');
  std::vector<int> missing;
  for (int rank = 0; rank != job.size; ++rank) {
    if (!job.ranks.contains(rank)) missing.push_back(rank);
  }
  if (!missing.empty()) {
    lines.push_back("Nothing is known of " + diagnosis::name_ranks(missing) + '.');
  }

  lines.push_back(
      fmt::format("{} of the time is in MPI: {} waiting for late ranks, and {} transfer.",
                  name_share(job.in_mpi, job.total), name_share(job.waiting, job.total),
                  name_share(job.in_mpi - job.waiting, job.total)));
  const auto outside = [](const auto& rank) { return rank.second.outside(); };
  const auto [least, most] = std::ranges::minmax_element(job.ranks, {}, outside);
  if (job.ranks.size() > 1) {
    lines.push_back(
        fmt::format("The load balance is {}: outside MPI, {} spends {} and {} spends {}.",
                    name_share(job.balance, 1), name_rank(most->first), name_time(outside(*most)),
                    name_rank(least->first), name_time(outside(*least))));
  }
  if (job.crowded) {
    lines.emplace_back("Ranks outnumber cores, so some of this is waiting for a core.");
  }
  return lines;
}

std::string as_text(const summary& job) {
  constexpr std::size_t sites_shown = 6;
  constexpr std::size_t findings_shown = 3;
  std::string text = fmt::format("onward: profile of {}: {}, {}\n\n", job.program,
                                 diagnosis::counted(job.size, "rank"), name_time(job.elapsed));
  for (const std::string& line : overview_of(job)) text += "  " + line + '\n';

  constexpr std::string_view row = "  {:>8} {:>8} {:<13} {:>8} {:>9}  {}\n";
  text += '\n' + fmt::format(row, "time", "waiting", "for", "transfer", "calls", "call site");
  for (std::size_t i = 0; i != std::min(sites_shown, job.sites.size()); ++i) {
    const site_summary& site = job.sites[i];
    if (site.time < job.in_mpi / 200) break;
    text += fmt::format(row, name_time(site.time), name_time(site.waiting), name_late_ranks(site),
                        name_time(site.transfer()), site.calls, name_site(site));
  }

  text += job.findings.empty() ? fmt::format("\n  {}\n", no_advice) : "\n  What to try:\n";
  for (std::size_t i = 0; i != std::min(findings_shown, job.findings.size()); ++i) {
    const finding& found = job.findings[i];
    const std::string paragraph = diagnosis::wrap(found.text + ' ' + found.advice, 5);
    text += fmt::format("  {}. {}", i + 1, paragraph.substr(5));
  }
  return text;
}

}  // namespace onward::detail::profile
