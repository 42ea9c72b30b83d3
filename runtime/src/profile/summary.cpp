#include "profile/summary.hpp"

#include <algorithm>
#include <optional>

namespace onward::detail::profile {
namespace {

double seconds(std::int64_t nanoseconds) noexcept {
  return 1e-9 * static_cast<double>(nanoseconds);
}

/// The ranks at one instant, and whom each is held up by in the end.
class instant {
 public:
  /// The end of a chain of waits.
  struct cause {
    int rank;
    /// On the way was a collective that a rank had not joined, so this is no mere latency.
    bool by_absence;
  };

  /// A null state is that of a rank with no sample. `draw` picks among ranks that are all to blame.
  instant(std::vector<const sample*> states, std::uint64_t draw)
      : states_(std::move(states)), draw_(draw), causes_(states_.size()) {
    for (int rank = 0; rank != std::ssize(states_); ++rank) {
      const sample* state = states_[rank];
      if (state == nullptr) continue;
      if (state->what == sample::state::outside) outside_.push_back(rank);
      if (state->meeting != 0 && state->what <= sample::state::in_call) {
        absent_[state->meeting].push_back(rank);
      }
    }
  }

  [[nodiscard]] const sample* state_of(int rank) const noexcept {
    return rank >= 0 && rank < std::ssize(states_) ? states_[rank] : nullptr;
  }
  [[nodiscard]] std::size_t ranks_outside() const noexcept { return outside_.size(); }

  /// A rank that waits for nobody is its own cause, and so is the one at which a circle closes.
  cause cause_of(int rank) {
    std::vector<std::pair<int, bool>> chain;
    while (!causes_[rank]) {
      causes_[rank] = {rank, false};
      const cause next = awaited_by(rank);
      if (state_of(next.rank) == nullptr) break;
      chain.emplace_back(rank, next.by_absence);
      rank = next.rank;
    }
    cause end = *causes_[rank];
    for (; !chain.empty(); chain.pop_back()) {
      end.by_absence |= chain.back().second;
      causes_[chain.back().first] = end;
    }
    return end;
  }

 private:
  [[nodiscard]] cause awaited_by(int rank) const {
    const sample& own = *states_[rank];
    const auto absent = absent_.find(own.meeting);
    const bool incomplete = absent != absent_.end();
    if (own.what == sample::state::needs_all && incomplete) return {one_of(absent->second), true};
    const int peer = own.peer == anybody ? one_of(outside_) : own.peer;
    const bool is_absent = own.what > sample::state::in_call && incomplete &&
                           std::ranges::binary_search(absent->second, peer);
    return {own.what == sample::state::needs_root && !is_absent ? nobody : peer, is_absent};
  }

  [[nodiscard]] int one_of(const std::vector<int>& ranks) const noexcept {
    return ranks.empty() ? nobody : ranks[draw_ % ranks.size()];
  }

  std::vector<const sample*> states_;
  std::uint64_t draw_;
  std::vector<std::optional<cause>> causes_;
  std::vector<int> outside_;
  std::map<std::uint32_t, std::vector<int>> absent_;  // By the collective that they will join.
};

class summariser {
 public:
  summariser(std::map<int, rank_record> records, summary& job)
      : records_(std::move(records)), job_(job) {
    add_ranks();
    add_sites();
    align_timelines();
    for (std::int64_t step = first_; step < end_; ++step) add_instant(step);
    for (auto& [ends, found] : stretches_) {
      if (found.cost == 0) continue;
      found.company /= static_cast<double>(instants_in_[ends]);
      std::tie(found.after, found.before) = ends;
      job_.stretches.push_back(std::move(found));
    }
  }

 private:
  /// How one rank's numbers of sites turn into the job's, and what one sample there stands for.
  struct site_view {
    int number = -1;
    double weight = 0;
  };

  void add_ranks() {
    double longest = 0;
    for (const auto& [number, record] : records_) {
      rank_summary& rank = job_.ranks[number];
      rank = {record.host, seconds(record.elapsed), seconds(record.in_calls), 0, 0, record.sent_to};
      job_.crowded |= record.crowded;
      job_.elapsed = std::max(job_.elapsed, rank.elapsed);
      job_.total += rank.elapsed;
      job_.in_mpi += rank.in_mpi;
      longest = std::max(longest, rank.outside());
      for (const auto& [bits, sent] : record.by_size) job_.by_size[bits].add(sent);
    }
    const double mean = (job_.total - job_.in_mpi) / static_cast<double>(records_.size());
    if (longest > 0) job_.balance = mean / longest;
  }

  /// A compiler may copy a call, so sites are told apart by their source where it is known.
  void add_sites() {
    const auto name = [](const site_record& site) {
      return site.call + ' ' + site.place.file + ' ' + site.place.text();
    };
    std::map<std::string, site_summary> merged;
    for (const auto& [rank, record] : records_) {
      for (const site_record& site : record.sites) {
        site_summary& whole = merged[name(site)];
        whole.call = site.call;
        whole.place = site.place;
        if (whole.ranks.empty() || whole.ranks.back() != rank) whole.ranks.push_back(rank);
        whole.calls += site.calls;
        whole.time += seconds(site.time);
        whole.sent.add(site.sent);
        whole.to_one_rank |= site.to_one_rank;
        whole.collective |= site.collective;
      }
    }
    std::vector<std::pair<std::string, site_summary>> ordered(merged.begin(), merged.end());
    std::ranges::stable_sort(ordered, std::greater(), [](const auto& e) { return e.second.time; });
    std::map<std::string, int> numbers;
    for (auto& [key, site] : ordered) {
      numbers[key] = static_cast<int>(job_.sites.size());
      job_.sites.push_back(std::move(site));
    }
    for (const auto& [rank, record] : records_) {
      for (const site_record& site : record.sites) views_[rank].push_back({numbers[name(site)]});
    }
  }

  /// The samples only share out each site's exact time.
  void align_timelines() {
    unsigned doublings = 0;
    for (const auto& [rank, record] : records_) {
      doublings = std::max(doublings, record.states.doublings);
    }
    job_.sample_interval = seconds(timeline::least_step << doublings);
    for (auto& [rank, record] : records_) {
      while (record.states.doublings != doublings) record.states.halve();
      std::vector<site_view>& views = views_[rank];
      for (const sample& state : record.states.samples) {
        if (state.what != sample::state::outside) ++views.at(state.site).weight;
      }
      for (std::size_t i = 0; i != views.size(); ++i) {
        views[i].weight = seconds(record.sites[i].time) / std::max(views[i].weight, 1.0);
      }
    }
    // The first rank's clock counts. Where another's is far off, its waits pass for transfer.
    const timeline& reference = records_.begin()->second.states;
    first_ = end_ = reference.first;
    constexpr std::int64_t farthest = 1 << 15;
    for (const auto& [rank, record] : records_) {
      if (std::abs(record.states.first - reference.first) > farthest) continue;
      first_ = std::min(first_, record.states.first);
      end_ = std::max(end_, record.states.end());
    }
  }

  [[nodiscard]] int number_of(int rank, std::uint16_t site) {
    const std::vector<site_view>& views = views_[rank];
    return site < views.size() ? views[site].number : -1;
  }
  std::pair<int, int> ends_of(int rank, const sample& state) {
    return {number_of(rank, state.after), number_of(rank, state.site)};
  }

  /// Between the calls of a tight loop, a rank is as good as busy with them.
  [[nodiscard]] bool computes(int rank, const sample& state) const {
    constexpr std::int64_t brief = 10'000;
    constexpr std::uint64_t many = 100;
    if (state.what != sample::state::outside) return false;
    const std::vector<site_record>& sites = records_.at(rank).sites;
    if (state.site >= sites.size() || sites[state.site].calls < many) return true;
    const site_record& next = sites[state.site];
    return next.time_before >
           std::min(brief * static_cast<std::int64_t>(next.calls), 4 * next.time);
  }

  void add_instant(std::int64_t step) {
    std::vector<const sample*> states(job_.size);
    for (const auto& [rank, record] : records_) {
      const timeline& line = record.states;
      if (step >= line.first && step < line.end()) states[rank] = &line.samples[step - line.first];
    }
    instant now(states, static_cast<std::uint64_t>(step));
    for (int rank = 0; rank != job_.size; ++rank) {
      if (states[rank] == nullptr) continue;
      if (states[rank]->what != sample::state::outside) {
        add_wait(now, rank);
      } else if (job_.size > 1) {
        const std::pair ends = ends_of(rank, *states[rank]);
        ++instants_in_[ends];
        stretches_[ends].company += static_cast<double>(now.ranks_outside() - 1) / (job_.size - 1);
      }
    }
  }

  /// Returns for how long the sample stands.
  double charge(int rank, const sample& state, int late) {
    const auto [site, weight] = views_[rank][state.site];
    job_.waiting += weight;
    job_.ranks[rank].waiting += weight;
    job_.sites[site].waiting += weight;
    if (records_.contains(late)) {
      job_.ranks[late].caused += weight;
      job_.sites[site].waiting_for[late] += weight;
    }
    return weight;
  }

  /// Ranks that wait for each other have messages on the way, unless it goes on for this long. The
  /// same holds for a wait whose other side is not known, as in another job.
  [[nodiscard]] bool outlasts_latency(int rank, const sample& state) const {
    constexpr std::int64_t longest = 20'000'000;
    const site_record& site = records_.at(rank).sites[state.site];
    return site.time > longest * static_cast<std::int64_t>(site.calls);
  }

  void add_wait(instant& now, int rank) {
    const sample& own = *now.state_of(rank);
    const auto [late, by_absence] = now.cause_of(rank);
    const sample& cause = *now.state_of(late);
    const bool computing = computes(late, cause);
    if (late == rank || (!computing && !by_absence)) {
      const bool unexplained = cause.peer != nobody && cause.what != sample::state::needs_root;
      if (unexplained && outlasts_latency(rank, own)) charge(rank, own, own.peer);
      return;
    }
    const double weight = charge(rank, own, late);
    const int site = number_of(rank, own.site);
    if (!computing) {
      job_.sites[number_of(late, cause.site)].holding_up += weight;
      return;
    }
    stretch& work = stretches_[ends_of(late, cause)];
    work.cost += weight;
    work.late_ranks[late] += weight;
    work.waiting_sites[site] += weight;
  }

  std::map<int, rank_record> records_;
  summary& job_;
  std::map<int, std::vector<site_view>> views_;
  std::map<std::pair<int, int>, stretch> stretches_;
  std::map<std::pair<int, int>, std::uint64_t> instants_in_;
  std::int64_t first_ = 0;
  std::int64_t end_ = 0;
};

}  // namespace

summary summarise(std::map<int, rank_record> records, int job_size, std::string cut_short) {
  summary job;
  job.program = records.begin()->second.program;
  job.size = job_size;
  job.cut_short = std::move(cut_short);
  const summariser work(std::move(records), job);
  // Threads that wait side by side count once for their rank, and rounding must not show.
  job.waiting = std::min(job.waiting, job.in_mpi);
  for (auto& [number, rank] : job.ranks) rank.waiting = std::min(rank.waiting, rank.in_mpi);
  for (site_summary& site : job.sites) site.waiting = std::min(site.waiting, site.time);
  job.findings = findings_of(job);
  return job;
}

}  // namespace onward::detail::profile
