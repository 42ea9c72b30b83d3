#include "check/referee.hpp"

#include <utility>

#include <fmt/format.h>

#include "support/notes.hpp"

namespace onward::detail::check {

referee::referee(int ranks, reporter& out)
    : out_(out), names_(ranks), matchers_(std::in_place, names_, out) {}

void referee::read(int rank, std::vector<event>& batch) {
  constexpr std::size_t most_held = 1U << 20U;
  for (event& next : batch) take(rank, next);
  if (!matchers_) return;
  auto& [order, accesses, messages, collectives] = *matchers_;
  if (farewells_ == names_.ranks()) {
    messages.conclude();
    collectives.conclude();
    order.advance(true);
    matchers_.reset();
  } else if (messages.held() + collectives.held() + accesses.held() > most_held) {
    resign("over a million operations wait for their partners");
  } else {
    order.advance();
  }
}

void referee::take(int rank, event& next) {
  if (const auto* found = std::get_if<finding>(&next)) return out_.report(*found);
  if (!matchers_) return;
  auto& [order, accesses, messages, collectives] = *matchers_;
  if (const auto* message = std::get_if<message_start>(&next)) {
    messages.start(rank, *message);
  } else if (const auto* end = std::get_if<completion>(&next)) {
    if (!messages.complete(rank, *end)) collectives.complete(rank, *end);
  } else if (auto* collective = std::get_if<collective_start>(&next)) {
    collectives.start(rank, std::move(*collective));
  } else if (auto* opened = std::get_if<exposure>(&next)) {
    accesses.take(std::move(*opened));
  } else if (auto* ended = std::get_if<access_end>(&next)) {
    accesses.take(rank, std::move(*ended));
  } else if (auto* place = std::get_if<site>(&next)) {
    names_.define(rank, std::move(*place));
  } else if (auto* types = std::get_if<pattern>(&next)) {
    names_.define(rank, std::move(*types));
  } else if (const auto* derailed = std::get_if<derailment>(&next)) {
    collectives.derail(derailed->context);
  } else if (const auto* resigned = std::get_if<resignation>(&next)) {
    resign(resigned->reason);
  } else {
    ++farewells_;
  }
}

void referee::name_absentees() const {
  if (!matchers_) return;
  note(fmt::format("only {} of {} ranks were checked to the end; set ONWARD_CHECK on all of them",
                   farewells_, names_.ranks()));
}

void referee::resign(const std::string& reason) {
  note("from here on each rank is checked only by itself, because " + reason);
  matchers_.reset();
}

}  // namespace onward::detail::check
