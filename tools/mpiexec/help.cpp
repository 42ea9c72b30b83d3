// Prints the table of options.
#include <utility>

#include "option_table.hpp"

namespace onward::mpiexec {
namespace {

// Wrapped, with each line indented.
std::string paragraph(const words& items, const std::string& indent) {
  std::string text;
  std::string line = indent;
  for (const std::string& item : items) {
    if (line.size() + item.size() > 96) text += std::exchange(line, indent) + '\n';
    line += (line == indent ? "" : " ") + item;
  }
  return text + line + '\n';
}

}  // namespace

std::string help_text(bool all) {
  using enum treatment;
  std::string text =
      "Usage: mpiexec [OPTION...] PROGRAM [ARGUMENT...] [: [OPTION...] PROGRAM [ARGUMENT...]]...\n"
      "Starts a parallel job. Every option takes one dash or two.\n";
  if (all) {
    text +=
        "A name in lower case is for --mca, a tuning file, OMPI_MCA_NAME or PRTE_MCA_NAME.\n"
        "A name in upper case is a variable. The first entry that matches applies.\n";
  }
  text += '\n';
  for (const option_row& row : option_rows) {
    words names = split(row.names, " ");
    if (!all) std::erase_if(names, [](const std::string& name) { return !name.starts_with('-'); });
    if (names.empty() || (!all && row.kind != obeyed)) continue;
    for (std::string& name : names) name += &name == &names.back() ? "" : ",";
    if (!row.values.empty()) names.emplace_back(row.values);
    text += paragraph(names, "  ") + "        " +
            (row.kind == granted   ? "Accepted: there is nothing to do"
             : row.kind == noted   ? "Ignored, with a note"
             : row.kind == refused ? "Refused: "
                                   : "") +
            std::string(row.text) + '\n';
  }
  return text;
}

}  // namespace onward::mpiexec
