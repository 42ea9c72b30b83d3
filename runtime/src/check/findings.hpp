#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <tuple>
#include <vector>

namespace onward::detail::check {

/// In the order of the table in findings.cpp.
enum class mistake : std::uint8_t {
  message_types,
  message_length,
  collective_types,
  access_types,
  different_collectives,
  different_roots,
  different_terms,
  missing_collective,
  overlap,
  changed_input,
  changed_output,
  lost_request,
  freed_collective,
  lost_message,
  lost_handle,
  needs_buffering,
  needs_early_return,
  open_epoch,
  mixed_epochs,
  false_assertion,
  own_conflict,
  conflict,
  wrong_thread,
  concurrent_calls,
};

/// An MPI call in the program's source.
struct site {
  std::string call;
  std::string place;

  static auto fields(auto& s) { return std::tie(s.call, s.place); }
};

/// One side of a mistake.
struct witness {
  int rank;
  site at;
  std::string detail;

  static auto fields(auto& w) { return std::tie(w.rank, w.at, w.detail); }
};

struct finding {
  mistake what;
  std::vector<witness> sides;

  static auto fields(auto& f) { return std::tie(f.what, f.sides); }
};

/// Prints each distinct mistake once: that is, once for each set of places, whatever the ranks.
class reporter {
 public:
  reporter();

  void report(const finding& found);
  [[nodiscard]] std::size_t count() const noexcept { return seen_.size(); }

 private:
  std::vector<std::string> ignored_;
  std::set<std::pair<mistake, std::set<std::string>>> seen_;
};

}  // namespace onward::detail::check
