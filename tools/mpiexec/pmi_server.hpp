// The launcher's side of PMI-1. It makes no system calls, so that it can be fuzzed.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace onward::mpiexec {

enum class rank_stage : std::uint8_t { outside, initialised, in_barrier, finalised };

constexpr bool is_in_mpi(rank_stage at) {
  return at == rank_stage::initialised || at == rank_stage::in_barrier;
}

/// What a job's ranks may ask about it.
struct job_facts {
  int size = 1;
  int universe_size = 1;
  bool spawned = false;
  std::string parent_port;

  auto fields() { return std::tie(size, universe_size, spawned, parent_port); }
};

/// Serves one job's ranks on one host, which it knows by their index there.
class pmi_server {
 public:
  struct client_state {
    int program = 0;
    rank_stage at = rank_stage::outside;
    bool past_start_up = false;

    bool operator==(const client_state&) const = default;
  };

  struct response {
    std::string reply;  // With its newline; empty if there is none yet.
    bool for_supervisor = false;
  };

  /// `programs` holds each client's position in `prog1 : prog2`.
  pmi_server(job_facts facts, const std::vector<int>& programs);

  /// Throws std::runtime_error for a line that breaks the protocol.
  response handle(std::size_t client, std::string_view line);

  [[nodiscard]] const client_state& state_of(std::size_t client) const { return clients_[client]; }

  /// Takes a client out of the barrier, and returns the line to send it, if it was there.
  std::string release(std::size_t client);

  /// What was put since the last call, in the form that another host's merge() takes.
  std::string take_new_values();
  void merge(std::string_view values);

 private:
  std::string greet(client_state& client, std::string_view line) const;
  std::string put(std::string_view line);
  [[nodiscard]] std::string get(std::string_view line) const;

  job_facts facts_;
  std::vector<client_state> clients_;
  std::map<std::string, std::string, std::less<>> values_;
  std::string new_values_;
};

}  // namespace onward::mpiexec
