#include "report.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "text.hpp"

namespace onward::bench {
namespace {

constexpr const char* page_head = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Onward benchmark</title>
<style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c1c1c; background: white;
       max-width: 78rem; margin: 2rem auto; padding: 0 1rem; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.15rem 1.2rem; }
dt { color: #555; }
dd { margin: 0; overflow-wrap: anywhere; }
.plots { display: flex; flex-wrap: wrap; gap: 1.5rem; align-items: flex-start; }
figure { margin: 0; width: min(100%, 38rem); }
.scrolls { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap; }
th, td { padding: 0.15rem 0.6rem; text-align: left; }
th { border-bottom: 1px solid #555; }
tr:nth-child(even) { background: #f3f5f7; }
.figure { text-align: right; }
</style>
</head>
<body>
<h1>Onward benchmark</h1>
)";

std::string definition(const std::string& term, const std::string& meaning) {
  return fmt::format("<dt>{}</dt><dd>{}</dd>\n", escape_markup(term), escape_markup(meaning));
}

std::string table_markup(const table& t) {
  std::string html = "<div class=\"scrolls\"><table>\n";
  for (const auto& line : t.lines) {
    html += "<tr>";
    for (std::size_t i = 0; i < line.size(); ++i) {
      html += fmt::format("<{0}{1}>{2}</{0}>", &line == t.lines.data() ? "th" : "td",
                          i < t.text_columns ? "" : " class=\"figure\"", escape_markup(line[i]));
    }
    html += "</tr>\n";
  }
  html += "</table></div>\n";
  for (const std::string& note : t.notes) html += "<p>" + escape_markup(note) + "</p>\n";
  return html;
}

std::string glossary(const results& run) {
  std::string html;
  std::vector<const case_info*> seen{nullptr};
  for (const measurement& m : run.measurements) {
    const case_info* info = find_case(m.where.name);
    if (std::ranges::count(seen, info) > 0) continue;
    seen.push_back(info);
    html += definition(m.where.name, std::string(info->meaning));
  }
  html += definition("cores",
                     fmt::format("Whether a cache line crossed between the two ranks in "
                                 "less than {} us (near) or more (far), before and after a sample",
                                 run.far_above));
  return html + definition("floor", "Bare shared memory or a bare socket, with no library");
}

}  // namespace

std::string to_html(const results& run, const table& figures, const std::vector<plot>& plots) {
  std::string html = page_head;
  html += "<dl>\n";
  for (const auto& [key, value] : run.machine) html += definition(key, value);
  for (const library_info& l : run.libraries) {
    if (l.role != role::floor) html += definition(l.name, l.version);
  }
  html += "</dl>\n<div class=\"plots\">\n";
  for (const plot& p : plots) html += "<figure>" + p.svg + "</figure>\n";
  html += "</div>\n<h2>Medians</h2>\n" + table_markup(figures);
  return html + "<h2>Terms</h2>\n<dl>\n" + glossary(run) + "</dl>\n</body>\n</html>\n";
}

}  // namespace onward::bench
