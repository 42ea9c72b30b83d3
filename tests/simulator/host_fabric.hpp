#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "shm/shm.hpp"
#include "simulator/fake_fabric.hpp"

namespace onward::simulator {

/// Gives each rank the product's own shared-memory transport, and a fake one to other hosts. Every
/// rank of the job must join.
class host_fabric final : public fabric {
 public:
  /// Unless `messages_in_memory`, the fake transport carries all messages, with its delays and its
  /// lack of room, and shared memory holds only boards and windows.
  host_fabric(std::uint64_t seed, const fake_options& wiring, bool messages_in_memory)
      : wires_(seed, wiring), messages_in_memory_(messages_in_memory) {}

  detail::network& join(const detail::directory& peers) override {
    const detail::job_map& job = peers.job();
    node& joining = nodes_.emplace_back(job, address_book_of(job.rank));
    std::vector carriers{joining.memory.get(), wires_.join(peers).transports().front()};
    if (!messages_in_memory_) std::ranges::reverse(carriers);
    for (detail::transport* carrier : carriers) joining.network.add(*carrier);
    if (job.rank + 1 == job.size) {
      for (node& each : nodes_) each.memory->join();
    }
    return joining.network;
  }
  bool tick() override { return wires_.tick(); }
  [[nodiscard]] std::vector<std::string> complaints() const override { return wires_.complaints(); }
  fake_fabric& wires() noexcept { return wires_; }

 private:
  struct node {
    node(const detail::job_map& job, detail::address_book addresses)
        : peers(job, std::move(addresses)), memory(detail::open_shm({peers, false}).opened) {}

    detail::directory peers;
    std::unique_ptr<detail::transport> memory;
    detail::network network;
  };

  detail::address_book address_book_of(int self) {
    return {[this, self](std::string_view key, std::string_view value) {
              addresses_[{self, std::string(key)}] = value;
            },
            [this](int rank, std::string_view key) {
              return addresses_.at({rank, std::string(key)});
            }};
  }

  fake_fabric wires_;
  bool messages_in_memory_;
  std::map<std::pair<int, std::string>, std::string> addresses_;
  std::deque<node> nodes_;
};

}  // namespace onward::simulator
