// Both ends of PMI-1 cut and read lines with pmi_wire.hpp, so the server's input covers the
// rank's parsing too.
#include <cstdint>

#include "pmi_server.hpp"
#include "process/launch_wire.hpp"
#include "process/launcher.hpp"
#include "require.hpp"

namespace pmi = onward::detail::pmi;
namespace launch_wire = onward::detail::launch_wire;
using onward::detail::spawn_program;
using onward::mpiexec::pmi_server;
using onward::mpiexec::rank_stage;

namespace {

// A line that starts with '+' comes from the second of two ranks.
void serve(pmi_server& server, pmi_server& other_host, std::string_view line) {
  const std::size_t client = line.starts_with('+') ? 1 : 0;
  line.remove_prefix(client);
  const pmi_server::response response = server.handle(client, line);
  require(response.reply.empty() || response.reply.find('\n') == response.reply.size() - 1,
          "a reply is one line");
  require(response.reply.size() <= pmi::max_line_length, "a rank can read the reply");
  const auto waits = [&](std::size_t each) {
    return server.state_of(each).at == rank_stage::in_barrier;
  };
  if (waits(0) && waits(1)) {
    require(!server.release(0).empty() && !server.release(1).empty(), "a barrier ends for all");
  }
  if (response.for_supervisor) {
    launch_wire::decode<std::vector<spawn_program>>(
        pmi::bytes_field(line, "second").value_or("0."));
  }

  if (response.reply.starts_with("cmd=put_result rc=0")) {
    const std::string get = "cmd=get key=" + std::string(pmi::field(line, "key").value_or(""));
    other_host.merge(server.take_new_values());
    std::string reply = other_host.handle(0, get).reply;
    reply.pop_back();
    require(pmi::field(reply, "value") == pmi::field(line, "value"), "a value reaches other hosts");
  }
  if (const auto bytes = pmi::decode(pmi::field(line, "value").value_or(""))) {
    require(pmi::decode(pmi::encode(*bytes)) == bytes, "bytes survive their encoding");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  pmi_server server({3, 3, true, "port"}, {0, 1});
  pmi_server other_host({3, 3, false, ""}, {0});
  other_host.handle(0, "cmd=init pmi_version=1");
  pmi::line_reader lines;
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  const std::size_t piece = size % 61 + 1;
  try {
    for (std::size_t at = 0; at < size; at += piece) {
      lines.feed(text.substr(at, piece));
      while (const auto line = lines.next()) serve(server, other_host, *line);
    }
  } catch (const std::runtime_error&) {
    // mpiexec ends the job here.
  }
  return 0;
}
