#include <cmath>

#include "profile/figures.hpp"

namespace onward::detail::profile {
namespace {

constexpr std::string_view page_head = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --line: #8884 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 70em; margin: 2em auto; padding: 0 1em }
h1, li, .site { overflow-wrap: anywhere }
h1 { font-size: 1.5em } h2 { font-size: 1.15em; margin-top: 1.8em } p { margin: .3em 0 }
li { margin-bottom: .5em } section { overflow-x: auto }
table { border-collapse: collapse; width: 100% }
th, td { padding: .2em .6em; text-align: right; white-space: nowrap; border-bottom: 1px solid var(--line) }
.site { text-align: left; white-space: normal; min-width: 18em }
.bar { width: 40%; min-width: 8em } .sites .bar { width: 16% }
.bar div { display: flex; height: 1em } .key i { display: inline-block; width: .8em; height: .8em }
.outside { background: #56b4e9 } .waiting { background: #d55e00 } .transfer { background: #009e73 }
.matrix { width: auto; font-size: 11px }
.matrix th, .matrix td { padding: 0 .2em; border: 0; text-align: center }
.matrix td { width: var(--cell); height: var(--cell); padding: 0; border: 1px solid var(--line) }
.matrix tr:first-child th { max-width: var(--cell); padding: 0; text-align: left }
.matrix th { line-height: 1 }
</style>
)";

constexpr std::string_view colour_key =
    "<p class=key><i class=outside></i> outside MPI &nbsp; <i class=waiting></i> waiting for late "
    "ranks &nbsp; <i class=transfer></i> transfer</p>\n";

/// Every text that comes from the program passes through this.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool special = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    safe += special ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return safe;
}

std::string bar(double whole, double outside, double waiting, double transfer) {
  const auto part = [&](const char* kind, double amount) {
    return fmt::format("<i class={} style=\"width:{:.2f}%\"></i>", kind,
                       whole > 0 ? 100 * amount / whole : 0);
  };
  return "<td class=bar><div>" + part("outside", outside) + part("waiting", waiting) +
         part("transfer", transfer) + "</div>";
}

/// A large job is shown in groups of neighbouring ranks.
struct grouping {
  explicit grouping(int job_size)
      : ranks(job_size), width((job_size + 63) / 64), count((job_size + width - 1) / width) {}

  [[nodiscard]] std::string name(int group) const {
    const int last = std::min(ranks, (group + 1) * width) - 1;
    return last == group * width ? std::to_string(last) : fmt::format("{}-{}", group * width, last);
  }

  int ranks;
  int width;
  int count;
};

std::string advice_section(const summary& job) {
  if (job.findings.empty()) return fmt::format("<p>{}</p>\n", no_advice);
  std::string text = "<ol>\n";
  for (const finding& found : job.findings) {
    text += fmt::format("<li>{} <b>{}</b>\n", escaped(found.text), escaped(found.advice));
  }
  return text + "</ol>\n";
}

std::string sites_section(const summary& job) {
  constexpr std::size_t most = 25;
  std::string text =
      "<table class=sites><tr><th class=site>Call site<th>Calls<th>Mean size<th>Time<th>Waiting"
      "<th>For<th>Transfer<th>\n";
  for (std::size_t i = 0; i != std::min(most, job.sites.size()); ++i) {
    const site_summary& site = job.sites[i];
    text += fmt::format(
        "<tr><td class=site title=\"{}\">{}<td>{}<td>{}<td>{}<td>{}<td>{}<td>{}{}\n",
        escaped(site.place.file), escaped(name_site(site)), site.calls,
        site.sent.messages != 0 ? name_bytes(site.sent.bytes / site.sent.messages) : "",
        name_time(site.time), name_time(site.waiting), name_late_ranks(site),
        name_time(site.transfer()), bar(job.sites[0].time, 0, site.waiting, site.transfer()));
  }
  text += "</table>\n";
  if (job.sites.size() <= most) return text;
  return text + fmt::format("<p>The JSON has {} more.</p>\n", job.sites.size() - most);
}

std::string balance_section(const summary& job) {
  const grouping groups(job.size);
  std::string text(colour_key);
  if (groups.width > 1) text += "<p>Each row shows the rank of its group that works longest.</p>\n";
  text +=
      "<table><tr><th>Rank<th>Host<th>Outside MPI<th>Waiting<th>Transfer<th>Others wait for it"
      "<th>\n";
  const auto outside = [](const auto& rank) { return rank.second.outside(); };
  for (int group = 0; group != groups.count; ++group) {
    const auto end = job.ranks.lower_bound((group + 1) * groups.width);
    const auto shown =
        std::ranges::max_element(job.ranks.lower_bound(group * groups.width), end, {}, outside);
    if (shown == end) continue;
    const rank_summary& rank = shown->second;
    const double transfer = rank.in_mpi - rank.waiting;
    text += fmt::format("<tr><td>{}<td>{}<td>{}<td>{}<td>{}<td>{}{}\n", shown->first,
                        escaped(rank.host), name_time(rank.outside()), name_time(rank.waiting),
                        name_time(transfer), name_time(rank.caused),
                        bar(job.elapsed, rank.outside(), rank.waiting, transfer));
  }
  return text + "</table>\n";
}

std::string sizes_section(const summary& job) {
  if (job.by_size.empty()) return "<p>No message was counted.</p>\n";
  traffic most;
  for (const auto& [bits, sent] : job.by_size) {
    most = {std::max(most.messages, sent.messages), std::max(most.bytes, sent.bytes)};
  }
  const auto share = [](std::uint64_t part, std::uint64_t whole) {
    return bar(static_cast<double>(whole), 0, 0, static_cast<double>(part));
  };
  std::string text = "<table><tr><th>Size from<th>Messages<th><th>Bytes<th>\n";
  for (const auto& [bits, sent] : job.by_size) {
    text += fmt::format("<tr><td>{}<td>{}{}<td>{}{}\n", name_bytes(least_size(bits)), sent.messages,
                        share(sent.messages, most.messages), name_bytes(sent.bytes),
                        share(sent.bytes, most.bytes));
  }
  return text + "</table>\n";
}

std::string matrix_section(const summary& job) {
  const grouping groups(job.size);
  std::map<std::pair<int, int>, traffic> cells;
  std::uint64_t most = 0;
  for (const auto& [from, rank] : job.ranks) {
    for (const auto& [to, sent] : rank.sent_to) {
      traffic& cell = cells[{from / groups.width, to / groups.width}];
      cell.add(sent);
      most = std::max(most, cell.bytes);
    }
  }
  if (cells.empty()) return "<p>No send or one-sided access was counted.</p>\n";
  const int label_step = groups.count > 16 ? 4 : 1;
  std::string text = fmt::format(
      "<p>Sends and one-sided access, from the row's rank to the column's. The strongest colour is "
      "{}. Point at a cell for its figures.</p>\n<table class=matrix "
      "style=\"--cell:{}px\"><tr><th>",
      name_bytes(most), std::clamp(640 / groups.count, 12, 36));
  for (int to = 0; to != groups.count; ++to) {
    text += to % label_step == 0 ? fmt::format("<th>{}", to * groups.width) : "<th>";
  }
  for (int from = 0; from != groups.count; ++from) {
    text += "\n<tr><th>" + groups.name(from);
    for (int to = 0; to != groups.count; ++to) {
      const auto cell = cells.find({from, to});
      if (cell == cells.end()) {
        text += "<td>";
        continue;
      }
      const auto [messages, bytes] = cell->second;
      const double strength =
          std::sqrt(static_cast<double>(bytes + 1) / static_cast<double>(most + 1));
      text +=
          fmt::format("<td style=\"background:rgba(0,158,115,{:.2f})\" title=\"{} to {}: {}, {}\">",
                      0.15 + 0.85 * strength, groups.name(from), groups.name(to),
                      diagnosis::counted(messages, "message"), name_bytes(bytes));
    }
  }
  return text + "\n</table>\n";
}

}  // namespace

std::string as_page(const summary& job) {
  std::string text = fmt::format(
      "{0}<title>Profile of {1}</title>\n<h1>Profile of {1}: {2}, {3}</h1>\n", page_head,
      escaped(job.program), diagnosis::counted(job.size, "rank"), name_time(job.elapsed));
  for (const std::string& line : overview_of(job)) text += "<p>" + escaped(line) + "</p>\n";
  const auto add = [&](const char* title, const std::string& body) {
    text += fmt::format("<h2>{}</h2>\n<section>\n{}</section>\n", title, body);
  };
  add("What to try", advice_section(job));
  add("Balance", balance_section(job));
  add("Call sites, summed over ranks", sites_section(job));
  add("Message sizes", sizes_section(job));
  add("Who talks to whom", matrix_section(job));
  return text + "</html>\n";
}

}  // namespace onward::detail::profile
