#include "plots.hpp"

#include <algorithm>
#include <cctype>
#include <span>

#include <fmt/core.h>

#include "files.hpp"
#include "supervisor.hpp"
#include "text.hpp"

namespace onward::bench {
namespace {

constexpr double gnuplot_patience = 60;
constexpr std::size_t most_bars = 40;

// Okabe and Ito's colours, which people with any common colour blindness can tell apart.
constexpr const char* own_colour = "#0072b2";
constexpr const char* native_colour = "#56b4e9";
constexpr const char* floor_colour = "#888888";
constexpr const char* loss_colour = "#d55e00";
constexpr const char* peer_colours[] = {"#e69f00", "#d55e00", "#009e73", "#cc79a7", "#000000"};
constexpr int peer_marks[] = {5, 9, 11, 13};  // As gnuplot numbers its filled shapes.

/// A script for one plot. gnuplot's language can run commands, so no text from a result file goes
/// into it: a token stands for each label until the picture is drawn.
class drawing {
 public:
  drawing(const std::string& name, int width, int height) : name_(name) {
    std::ranges::replace_if(
        name_, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.'; }, '-');
    script = fmt::format(
        "set terminal svg size {},{} dynamic noenhanced font 'sans-serif,13' background 'white'\n"
        "set border 3 lc '#555555'\nset tics nomirror\nunset mxtics\n",
        width, height);
  }

  /// The token is as long as the text, so that gnuplot leaves room for it.
  std::string label(const std::string& text) {
    const std::string number = std::to_string(labels_.size());
    std::string token =
        fmt::format("${:x<{}}$", number, std::clamp<std::size_t>(text.size(), 3, 60) - 2);
    labels_.emplace_back(token, escape_markup(text));
    return "'" + token + "'";
  }

  [[nodiscard]] plot render(supervisor& runner, const std::filesystem::path& folder) const {
    const std::string script_path = folder / "plot.gnuplot";
    write_file(script_path, script);
    const ending end = runner.run(
        {{"/bin/sh", "-c", R"(exec gnuplot --default-settings "$0" >"$0.svg")", script_path}},
        gnuplot_patience);
    if (!end.succeeded()) {
      throw std::runtime_error(
          printable("the plots need gnuplot (Debian's gnuplot-nox), which failed: " + end.output));
    }
    const std::string drawn = read_file(script_path + ".svg");
    std::string svg;
    for (std::size_t at = std::min(drawn.find("<svg"), drawn.size()); at < drawn.size();) {
      const auto found =
          drawn[at] != '$' ? labels_.end() : std::ranges::find_if(labels_, [&](const auto& l) {
            return drawn.compare(at, l.first.size(), l.first) == 0;
          });
      svg += found != labels_.end() ? found->second : drawn.substr(at, 1);
      at += found != labels_.end() ? found->first.size() : 1;
    }
    return {name_ + ".svg", svg};
  }

  std::string script;

 private:
  std::string name_;
  std::vector<std::pair<std::string, std::string>> labels_;
};

std::string cores_phrase(core_state state) {
  return state == core_state::unknown ? "" : fmt::format(", {} cores", to_text(state));
}

drawing draw_ratios(std::span<const row* const> rows, const std::string& name, core_state state) {
  constexpr double widest = 2;
  const int count = static_cast<int>(rows.size());
  drawing d(name, 640, 110 + 22 * count);
  std::string labels;
  double reach = 1.2;
  std::size_t longest_label = 0;
  d.script += "$bars << END\n";
  for (int i = 0; i < count; ++i) {
    const point& p = rows[i]->where;
    const ratio q = rows[i]->against_best.value_or(ratio{});
    const std::string size = size_label(p);
    std::string text = fmt::format("{} {}{}{}", p.transport, p.name, size.empty() ? "" : " ", size);
    if (p.ranks != 2) text += fmt::format(", {} ranks", p.ranks);
    if (rows[i]->state == core_state::mixed) text += cores_phrase(core_state::mixed);
    labels += fmt::format(",{} {}", d.label(text), i);
    longest_label = std::max(longest_label, text.size());
    d.script += fmt::format("{} {} {} {} {:.2f}\n", i, std::min(q.value, widest),
                            std::min(q.least, widest), std::min(q.greatest, widest), q.value);
    reach = std::max(reach, std::min(q.greatest, widest) + 0.15);
  }
  d.script +=
      fmt::format("END\nset lmargin {}\n", 2 + std::min<std::size_t>(longest_label, 60) * 3 / 4);
  d.script += fmt::format(
      "set title {}\nset xlabel 'Less is better. Whiskers span the rounds.'\nunset key\n"
      "set xrange [0:{}]\nset yrange [{}:-0.7]\nset ytics ({}) scale 0\nset grid xtics lc "
      "'#dddddd'\n"
      "set arrow from 1,graph 0 to 1,graph 1 nohead front dt 2 lc '#555555'\n"
      "set style fill solid noborder\n"
      "plot $bars using 2:1:(0):2:($1-0.36):($1+0.36):($2>1 ? 0x{} : 0x{})"
      " with boxxyerror lc rgb variable,"
      " $bars using 2:1:3:4 with xerrorbars pt 0 lc '#222222',"
      " $bars using 4:1:(stringcolumn(5)) with labels left offset 0.7,0\n",
      d.label("Onward's time as a share of the best peer's" + cores_phrase(state)), reach,
      count - 0.3, labels.substr(1), loss_colour + 1, own_colour + 1);
  return d;
}

std::string line_style(role who, int& peers) {
  switch (who) {
    case role::subject:
      return fmt::format("lc '{}' lw 3 pt 7 ps 0.7", own_colour);
    case role::native:
      return fmt::format("lc '{}' lw 1.5 pt 6 ps 0.6", native_colour);
    case role::floor:
      return fmt::format("lc '{}' lw 1.5 dt 2 pt 0", floor_colour);
    case role::peer:
      break;
  }
  const int n = peers++;
  return fmt::format("lc '{}' lw 1.5 pt {} ps 0.6", peer_colours[n % std::size(peer_colours)],
                     peer_marks[n % std::size(peer_marks)]);
}

/// `rows` differ only in size, and are sorted by it. Nothing comes of rows without a figure.
std::optional<drawing> draw_sweep(const results& run, const std::vector<const row*>& rows) {
  const row& first = *rows[0];
  const point& p = first.where;
  std::string name = fmt::format("{:.60}-{:.20}-{}", p.name, p.transport, p.ranks);
  if (first.state != core_state::unknown) name += fmt::format("-{}", to_text(first.state));
  drawing d(name, 640, 420);

  std::string curves;
  int peers = 0;
  for (std::size_t l = 0; l < run.libraries.size(); ++l) {
    const std::string style = line_style(run.libraries[l].role, peers);
    std::string data;
    for (const row* r : rows) {
      const double median = r->cells[l].median;
      if (median > 0) data += fmt::format("{} {}\n", r->where.size, median);
    }
    if (data.empty()) continue;
    d.script += fmt::format("$curve{} << END\n{}END\n", l, data);
    curves += fmt::format(", $curve{} with linespoints {} title {}", l, style,
                          d.label(run.libraries[l].name));
  }
  if (curves.empty()) return std::nullopt;

  std::string ticks;
  for (std::size_t i = 0; i < rows.size(); i += (rows.size() + 6) / 7) {
    ticks += fmt::format(",{} {}", d.label(size_label(rows[i]->where)), rows[i]->where.size);
  }
  d.script += fmt::format(
      "set title {}\nset ylabel {}\nset logscale xy\nset format y '%g'\nset xtics ({})\n"
      "set xrange [{}/1.3:{}*1.3]\nset grid lc '#dddddd'\nset key below Left reverse samplen 2\n"
      "plot {}\n",
      d.label(fmt::format("{}, {}, {} ranks{}", p.name, p.transport, p.ranks,
                          cores_phrase(first.state))),
      d.label(first.unit == "us"  ? "microseconds"
              : first.unit == "B" ? "bytes"
                                  : first.unit),
      ticks.substr(1), p.size, rows.back()->where.size, curves.substr(2));
  return d;
}

}  // namespace

std::vector<plot> draw_plots(const results& run, const std::vector<row>& rows) {
  std::vector<const row*> compared[2];  // The far state has a plot of its own.
  std::map<std::pair<point, core_state>, std::vector<const row*>> sweeps;
  for (const row& r : rows) {
    if (r.against_best) compared[r.state == core_state::far ? 1 : 0].push_back(&r);
    const point any_size{r.where.name, r.where.transport, r.where.ranks};
    if (r.where.size > 0) sweeps[{any_size, r.state}].push_back(&r);
  }

  std::vector<drawing> drawings;
  for (const bool far : {false, true}) {
    const std::span<const row* const> all = compared[far ? 1 : 0];
    for (std::size_t at = 0; at < all.size(); at += most_bars) {
      std::string name = far ? "ratios-far" : "ratios";
      if (at > 0) name += fmt::format("-{}", at / most_bars + 1);
      drawings.push_back(draw_ratios(all.subspan(at, std::min(most_bars, all.size() - at)), name,
                                     far ? core_state::far : core_state::unknown));
    }
  }
  for (auto& [key, sweep] : sweeps) {
    if (sweep.size() < 2) continue;
    std::ranges::sort(sweep, {}, [](const row* r) { return r->where.size; });
    if (auto d = draw_sweep(run, sweep)) drawings.push_back(std::move(*d));
  }

  supervisor runner;
  const scratch_folder folder(std::filesystem::temp_directory_path());
  std::vector<plot> plots;
  plots.reserve(drawings.size());
  for (const drawing& d : drawings) plots.push_back(d.render(runner, folder.path()));
  return plots;
}

}  // namespace onward::bench
