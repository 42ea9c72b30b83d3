#include "pmi_server.hpp"

#include <stdexcept>
#include <utility>

#include "process/launch_wire.hpp"
#include "text.hpp"

namespace onward::mpiexec {
namespace {

namespace pmi = detail::pmi;

constexpr std::size_t longest_key = 64;
constexpr std::size_t longest_value = 1024;

}  // namespace

pmi_server::pmi_server(job_facts facts, const std::vector<int>& programs)
    : facts_(std::move(facts)) {
  clients_.reserve(programs.size());
  for (const int program : programs) clients_.push_back({program});
}

pmi_server::response pmi_server::handle(std::size_t client, std::string_view line) {
  using stage = rank_stage;
  stage& at = clients_[client].at;
  const std::string_view command = pmi::field(line, "cmd").value_or("");
  const auto reply = [](const std::string& text) { return response{"cmd=" + text + '\n'}; };

  if (command == "abort") return {"", true};
  if (command == "init") return reply(greet(clients_[client], line));
  if (!is_in_mpi(at)) throw std::runtime_error("it sent " + quote(line) + " before cmd=init");
  if (command == "onward_ask") return {"", true};
  if (command == "onward_started") {
    clients_[client].past_start_up = true;
    return {};
  }
  if (command == "get") return reply(get(line));
  if (command == "put") return reply(put(line));
  if (command == "get_my_kvsname") return reply("my_kvsname rc=0 kvsname=onward");
  if (command == "get_maxes") {
    return reply("maxes rc=0 kvsname_max=256 keylen_max=" + std::to_string(longest_key) +
                 " vallen_max=" + std::to_string(longest_value));
  }
  if (command == "get_appnum") {
    return reply("appnum rc=0 appnum=" + std::to_string(clients_[client].program));
  }
  if (command == "get_universe_size") {
    return reply("universe_size rc=0 size=" + std::to_string(facts_.universe_size));
  }
  if (command == "barrier_in" && at == stage::initialised) {
    at = stage::in_barrier;
    return {};
  }
  if (command == "finalize" && at == stage::initialised) {
    at = stage::finalised;
    return reply("finalize_ack rc=0");
  }
  throw std::runtime_error("it sent " + quote(line) + ", which mpiexec does not serve" +
                           (at == stage::in_barrier ? " during a barrier" : ""));
}

std::string pmi_server::greet(client_state& client, std::string_view line) const {
  // A script may run several programs in turn, but not two at once.
  if (is_in_mpi(client.at)) {
    throw std::runtime_error("it started a second MPI program before the first had finalized");
  }
  const std::string greeting = "response_to_init pmi_version=1 pmi_subversion=1";
  if (pmi::int_field(line, "pmi_version") != 1) return greeting + " rc=-1";
  client = {client.program, rank_stage::initialised, false};
  return greeting + " rc=0 onward=" + std::to_string(detail::launch_wire::version) +
         (facts_.spawned ? " parent=" + pmi::encode(facts_.parent_port) : "");
}

std::string pmi_server::put(std::string_view line) {
  const std::string_view key = pmi::field(line, "key").value_or("");
  const auto value = pmi::field(line, "value");
  if (key.empty() || key.size() > longest_key || !value || value->size() > longest_value) {
    return "put_result rc=-1 msg=bad_key_or_value";
  }
  values_[std::string(key)] = *value;
  new_values_.append(key).append(" ").append(*value) += '\n';
  return "put_result rc=0 msg=success";
}

std::string pmi_server::get(std::string_view line) const {
  const auto found = values_.find(pmi::field(line, "key").value_or(""));
  if (found == values_.end()) return "get_result rc=-1 msg=key_not_found value=unknown";
  return "get_result rc=0 msg=success value=" + found->second;
}

std::string pmi_server::release(std::size_t client) {
  if (clients_[client].at != rank_stage::in_barrier) return "";
  clients_[client].at = rank_stage::initialised;
  return "cmd=barrier_out rc=0\n";
}

std::string pmi_server::take_new_values() { return std::exchange(new_values_, {}); }

void pmi_server::merge(std::string_view values) {
  for (const std::string& line : split(values, "\n")) {
    const std::size_t space = line.find(' ');
    if (space != std::string::npos) values_[line.substr(0, space)] = line.substr(space + 1);
  }
}

}  // namespace onward::mpiexec
