// The launcher's side of PMI-1. It makes no system calls, so that it can be fuzzed.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onward::mpiexec {

/// Serves the ranks of one host, which it knows by their index on that host.
class pmi_server {
 public:
  enum class stage : std::uint8_t { started, initialised, in_barrier, finalised };

  struct response {
    std::string reply;  // With its newline; empty if there is none yet.
    std::optional<int> abort_status;
  };

  /// `programs` holds each client's position in `prog1 : prog2`.
  pmi_server(int job_size, const std::vector<int>& programs);

  /// Throws std::runtime_error for a line that breaks the protocol.
  response handle(std::size_t client, std::string_view line);

  [[nodiscard]] stage stage_of(std::size_t client) const { return clients_[client].at; }
  [[nodiscard]] std::size_t clients_in_barrier() const { return in_barrier_; }

  /// Ends the barrier, and returns the line to send to every client.
  std::string release_barrier();

  /// What was put since the last call, in the form that another host's merge() takes.
  std::string take_new_values();
  void merge(std::string_view values);

 private:
  struct client_state {
    int program = 0;
    stage at = stage::started;
  };

  std::string put(std::string_view line);
  [[nodiscard]] std::string get(std::string_view line) const;

  int job_size_;
  std::vector<client_state> clients_;
  std::size_t in_barrier_ = 0;
  std::map<std::string, std::string, std::less<>> values_;
  std::string new_values_;
};

}  // namespace onward::mpiexec
