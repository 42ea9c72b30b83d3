#pragma once

#include <optional>
#include <vector>

#include "check/collectives.hpp"
#include "check/messages.hpp"

namespace onward::detail::check {

/// Reads the journals of all ranks, and finds the mistakes that no rank can see alone. Each journal
/// comes in its own order, but at any pace. It has no clock and no thread.
class referee {
 public:
  referee(int ranks, reporter& out);

  void read(int rank, std::vector<event>& batch);
  /// At the end of the job: says so if some journals are missing or cut short.
  void name_absentees() const;

 private:
  struct matchers {
    matchers(const glossary& names, reporter& out)
        : order(names, out),
          accesses(names, out),
          messages(names, order, out),
          collectives(names, order, accesses, out) {}

    replay order;
    access_matcher accesses;
    message_matcher messages;
    collective_matcher collectives;
  };

  void take(int rank, event& next);
  void resign(const std::string& reason);

  reporter& out_;
  glossary names_;
  std::optional<matchers> matchers_;  // Empty once it has resigned.
  std::size_t farewells_ = 0;
};

}  // namespace onward::detail::check
