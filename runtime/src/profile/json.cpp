#include <nlohmann/json.hpp>

#include "profile/figures.hpp"

namespace onward::detail::profile {
namespace {

using json = nlohmann::ordered_json;

/// It changes when a field goes or takes another meaning, and not when one is added.
constexpr int format_version = 1;

json rank_as_json(int number, const rank_summary& rank) {
  json sent = json::array();
  for (const auto& [peer, amount] : rank.sent_to) {
    sent.push_back({{"rank", peer}, {"messages", amount.messages}, {"bytes", amount.bytes}});
  }
  return {{"rank", number},
          {"host", rank.host},
          {"seconds", rank.elapsed},
          {"mpi_seconds", rank.in_mpi},
          {"waiting_seconds", rank.waiting},
          {"caused_waiting_seconds", rank.caused},
          {"sent_to", std::move(sent)}};
}

json site_as_json(const site_summary& site) {
  json late = json::array();
  for (const auto& [rank, time] : site.waiting_for) {
    late.push_back({{"rank", rank}, {"seconds", time}});
  }
  return {{"call", site.call},
          {"file", site.place.file},
          {"line", site.place.line},
          {"function", site.place.function},
          {"module", site.place.module},
          {"offset", site.place.offset},
          {"ranks", site.ranks},
          {"calls", site.calls},
          {"seconds", site.time},
          {"waiting_seconds", site.waiting},
          {"transfer_seconds", site.transfer()},
          {"waiting_for", std::move(late)},
          {"messages", site.sent.messages},
          {"bytes", site.sent.bytes}};
}

}  // namespace

std::string as_json(const summary& job) {
  json whole = {{"format", "onward-profile"},
                {"version", format_version},
                {"program", job.program},
                {"size", job.size},
                {"complete", job.cut_short.empty()},
                {"cut_short", job.cut_short},
                {"seconds", job.elapsed},
                {"rank_seconds", job.total},
                {"mpi_seconds", job.in_mpi},
                {"waiting_seconds", job.waiting},
                {"load_balance", job.balance},
                {"sample_seconds", job.sample_interval}};
  for (const char* list : {"findings", "sites", "sizes", "ranks"}) whole[list] = json::array();
  for (const finding& found : job.findings) {
    whole["findings"].push_back({{"kind", found.kind},
                                 {"seconds", found.cost},
                                 {"site", found.site},
                                 {"ranks", found.ranks},
                                 {"text", found.text},
                                 {"advice", found.advice}});
  }
  for (const site_summary& site : job.sites) whole["sites"].push_back(site_as_json(site));
  for (const auto& [bits, sent] : job.by_size) {
    whole["sizes"].push_back(
        {{"from_bytes", least_size(bits)}, {"messages", sent.messages}, {"bytes", sent.bytes}});
  }
  for (const auto& [number, rank] : job.ranks) whole["ranks"].push_back(rank_as_json(number, rank));
  return whole.dump(1, ' ', false, json::error_handler_t::replace) + '\n';
}

}  // namespace onward::detail::profile
