#include "check/signatures.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "diagnosis/wording.hpp"

namespace onward::detail::check {
namespace {

/// A position in a pattern that repeats for ever.
class pattern_cursor {
 public:
  explicit pattern_cursor(const pattern& walked) noexcept : walked_(walked) {}

  [[nodiscard]] bool known() const noexcept { return !walked_.cut || run_ < walked_.runs.size(); }
  [[nodiscard]] scalar_type scalar() const noexcept { return current().scalar; }
  /// The bytes until the basic type may change.
  [[nodiscard]] std::uint64_t left() const noexcept {
    if (walked_.runs.size() == 1 && !walked_.cut) return UINT64_MAX;
    return current().size * current().count - used_;
  }
  void advance(std::uint64_t bytes) noexcept {
    const bool whole = bytes == left();
    used_ = whole ? 0 : used_ + bytes;
    run_ += whole ? 1 : 0;
  }

 private:
  [[nodiscard]] const pattern::run& current() const noexcept {
    return walked_.runs[run_ % walked_.runs.size()];
  }

  const pattern& walked_;
  std::size_t run_ = 0;
  std::uint64_t used_ = 0;
};

}  // namespace

bool agree(const pattern& first, const pattern& second, std::uint64_t bytes) noexcept {
  if (first.runs.empty() || second.runs.empty()) return true;
  pattern_cursor a(first);
  pattern_cursor b(second);
  // Two periodic sequences that agree for as long as both periods together agree for ever.
  std::size_t steps = 4 * (first.runs.size() + second.runs.size());
  for (; bytes != 0 && steps != 0 && a.known() && b.known(); --steps) {
    if (a.scalar() != b.scalar()) return false;
    const std::uint64_t step = std::min({a.left(), b.left(), bytes});
    a.advance(step);
    b.advance(step);
    bytes -= step;
  }
  return true;
}

std::string name_signature(const pattern& repeated, std::uint64_t bytes) {
  constexpr std::size_t most_named = 6;
  const std::vector<pattern::run>& runs = repeated.runs;
  if (runs.empty()) return diagnosis::counted(bytes, "byte");
  if (runs.size() == 1 && !repeated.cut) {
    return fmt::format("{} x {}", bytes / runs[0].size, runs[0].name);
  }
  std::uint64_t element = 0;
  std::vector<std::string> parts;
  for (const pattern::run& run : runs) {
    element += run.size * run.count;
    if (parts.size() == most_named) continue;
    parts.push_back(run.count == 1 ? run.name : fmt::format("{} x {}", run.count, run.name));
  }
  if (repeated.cut || runs.size() > most_named) parts.emplace_back("...");
  const std::string times =
      repeated.cut ? fmt::format("{} bytes of", bytes) : fmt::format("{} x", bytes / element);
  return fmt::format("{} {{{}}}", times, fmt::join(parts, ", "));
}

}  // namespace onward::detail::check
