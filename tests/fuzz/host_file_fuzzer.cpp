#include <cstdint>

#include "failure.hpp"
#include "host_file.hpp"
#include "rank_file.hpp"
#include "require.hpp"
#include "text_file.hpp"

using namespace onward::mpiexec;

namespace {

// What was understood must mean the same when it is written out again.
void check_hosts(host_list hosts) {
  std::string again;
  for (host_entry& host : hosts) {
    host.bare = false;  // It is written with its count.
    require(host.slots >= 0 && host.slots <= host.max_slots, "slots are within their bounds");
    require(!host.name.starts_with('-') && host.name.find_first_of(std::string_view(
                                               " \t\n\0,;&|$`'\"<>()*", 17)) == std::string::npos,
            "a name is safe on a command line");
    again += '[' + host.name + "] slots=" + std::to_string(host.slots) +
             " max_slots=" + std::to_string(host.max_slots) + '\n';
  }
  bool same = false;
  try {
    same = parse_host_file(again, "again") == hosts;
  } catch (const failure& cause) {
    require(false, cause.what());
  }
  require(same, "hosts survive being written out");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  try {
    check_hosts(parse_host_file(text, "nodes"));
  } catch (const failure& cause) {
    const std::string_view message = cause.what();
    require(message.starts_with("nodes:") && message.find('\n') == std::string_view::npos,
            "an error is one line that names the file");
  }
  try {
    check_hosts(merge_repeats(parse_host_option(text)));
  } catch (const failure&) {
  }
  try {
    require(parse_slurm_hosts({"a", "b", "c"}, text).size() == 3, "each node gets a count");
  } catch (const failure&) {
  }
  try {
    check_hosts(parse_grid_engine_hosts(text, "pe"));
  } catch (const failure&) {
  }
  try {
    require(!parse_rank_file(text, "ranks").empty(), "a rank file has a rank");
  } catch (const failure& cause) {
    require(std::string_view(cause.what()).starts_with("ranks:"), "an error names the file");
  }
  try {
    for_each_line(text, "programs", [](const std::string& line) {
      require(!shell_words(line).empty(), "a line has a word");
    });
  } catch (const failure&) {
  }
  return 0;
}
