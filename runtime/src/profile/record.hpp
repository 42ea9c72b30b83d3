#pragma once

// What one rank has measured: plain data. Times are in nanoseconds.
//
// Times, counts and sizes are exact. Who waited for whom is sampled: every rank notes its state at
// the same instants, so that the analysis can follow a wait from rank to rank until it finds one
// that is outside MPI. Nothing travels with the messages for that.

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <vector>

#include <onward/detail/source.hpp>

namespace onward::detail::profile {

/// Stands for the start before a rank's first call, and for a call that is yet to come.
inline constexpr std::uint16_t no_site = UINT16_MAX;
inline constexpr int nobody = -1;
inline constexpr int anybody = -2;

struct sample {
  enum class state : std::uint8_t {
    outside,
    in_call,
    in_collective,
    needs_root,  ///< In a collective that cannot end before `peer` has joined.
    needs_all,
  };

  state what = state::outside;
  std::uint16_t site = no_site;   // The call that it is in, or makes next.
  std::uint16_t after = no_site;  // The call that it made last.
  /// Names the blocking collective that it is in, or joins next. Zero if none is known yet.
  std::uint32_t meeting = 0;
  int peer = nobody;  // Whom it waits for.

  static auto fields(auto& s) { return std::tie(s.what, s.site, s.after, s.meeting, s.peer); }
};

/// Samples at the multiples of a step, counted from 1970. When there are too many, every other one
/// is dropped and the step doubles, so ranks always have their instants in common.
struct timeline {
  /// A prime, so that a program's own period is unlikely to keep time with it.
  static constexpr std::int64_t least_step = 16'411;

  unsigned doublings = 0;
  std::int64_t first = 0;  // In steps.
  std::vector<sample> samples;

  [[nodiscard]] std::int64_t step() const noexcept { return least_step << doublings; }
  [[nodiscard]] std::int64_t end() const noexcept { return first + std::ssize(samples); }

  void halve() noexcept {
    std::size_t kept = 0;
    for (std::size_t i = first % 2; i < samples.size(); i += 2) samples[kept++] = samples[i];
    samples.resize(kept);
    first = (first + 1) / 2;
    ++doublings;
  }

  static auto fields(auto& t) { return std::tie(t.doublings, t.first, t.samples); }
};

struct traffic {
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;

  void add(const traffic& more) noexcept {
    messages += more.messages;
    bytes += more.bytes;
  }
  static auto fields(auto& t) { return std::tie(t.messages, t.bytes); }
};

struct site_record {
  std::string call;
  source_frame place;
  std::uint64_t calls = 0;
  std::int64_t time = 0;
  std::int64_t time_before = 0;  // Outside MPI, since whichever call came before.
  traffic sent;
  bool to_one_rank = false;  // Each of its messages has one receiver.
  bool collective = false;

  static auto fields(auto& s) {
    return std::tie(s.call, s.place, s.calls, s.time, s.time_before, s.sent, s.to_one_rank,
                    s.collective);
  }
};

struct rank_record {
  std::string program;
  std::string host;
  bool crowded = false;
  std::int64_t elapsed = 0;
  std::int64_t in_calls = 0;  // While at least one thread was.
  std::vector<site_record> sites;
  std::map<int, traffic> sent_to;
  std::map<unsigned, traffic> by_size;  // By the number of bits in the size.
  timeline states;

  static auto fields(auto& r) {
    return std::tie(r.program, r.host, r.crowded, r.elapsed, r.in_calls, r.sites, r.sent_to,
                    r.by_size, r.states);
  }
};

}  // namespace onward::detail::profile
