// Prints the table of options.
#include <utility>

#include "option_table.hpp"

namespace onward::mpiexec {
namespace {

// Wrapped so as to fit 80 columns within a manual page's margin.
std::string paragraph(const words& items, const std::string& indent) {
  std::string text;
  std::string line = indent;
  for (const std::string& item : items) {
    if (line.size() + item.size() > 70) text += std::exchange(line, indent) + '\n';
    line += (line == indent ? "" : " ") + item;
  }
  return text + line + '\n';
}

}  // namespace

std::string help_text(bool all) {
  using enum treatment;
  std::string text =
      "Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: MORE OF THE SAME]...\n"
      "Starts a parallel job. Every option takes one dash or two.\n";
  if (all) {
    text +=
        "A name in lower case is for --mca, a tuning file, OMPI_MCA_NAME or\n"
        "PRTE_MCA_NAME. A name in upper case is a variable. The first entry that\n"
        "matches applies.\n";
  }
  text += '\n';
  for (const option_row& row : option_table()) {
    words names = split(row.names, " ");
    if (!all) std::erase_if(names, [](const std::string& name) { return !name.starts_with('-'); });
    if (names.empty() || (!all && row.kind != obeyed)) continue;
    for (std::string& name : names) name += &name == &names.back() ? "" : ",";
    if (!row.values.empty()) names.emplace_back(row.values);
    const std::string verdict = row.kind == granted   ? "Accepted: there is nothing to do"
                                : row.kind == noted   ? "Ignored, with a note"
                                : row.kind == refused ? "Refused: "
                                                      : "";
    text +=
        paragraph(names, "  ") + paragraph(split(verdict + std::string(row.text), " "), "        ");
  }
  return text;
}

}  // namespace onward::mpiexec
