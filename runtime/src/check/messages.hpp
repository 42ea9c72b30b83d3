#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <tuple>
#include <utility>

#include "check/replay.hpp"

namespace onward::detail::check {

/// Works out which send met which receive, and compares the two. Messages do not overtake, so
/// within one channel the nth send is for the nth receive. Either may yet be cancelled, and a
/// wildcard's channel shows only when it completes; so only completed operations are paired.
class message_matcher {
 public:
  message_matcher(const glossary& names, replay& order, reporter& out)
      : names_(names), replay_(order), out_(out) {}

  void start(int rank, const message_start& started);
  /// Returns false if it is no message's.
  bool complete(int rank, const completion& end);
  /// Once every journal is complete: reports the sends that are left.
  void conclude();

  [[nodiscard]] std::size_t held() const noexcept { return held_; }

 private:
  /// Context, receiver, sender and tag.
  using channel_key = std::tuple<std::uint64_t, int, int, int>;

  struct message : dependency {
    milestone own;
    message_start terms;
    std::optional<outcome> end;
    /// Of an open receive: the channels that wait to learn whether it belongs to them.
    std::set<channel_key> holds_up;

    [[nodiscard]] channel_key key() const noexcept;
  };
  using in_order = std::map<std::uint64_t, std::shared_ptr<message>>;
  struct channel {
    in_order sends;
    in_order receives;  // Completed ones.
  };

  void pair_up(const channel_key& key);
  void compare(message& send, message& receive);
  [[nodiscard]] message* open_receive_before(const channel_key& key, std::uint64_t operation) const;

  const glossary& names_;
  replay& replay_;
  reporter& out_;
  std::map<std::pair<int, std::uint64_t>, std::shared_ptr<message>> open_;
  std::map<std::pair<channel_key, std::uint64_t>, message*> open_receives_;
  std::map<channel_key, channel> channels_;
  std::size_t held_ = 0;
};

}  // namespace onward::detail::check
