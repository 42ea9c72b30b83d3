#pragma once

#include <deque>
#include <optional>
#include <span>

#include <gtest/gtest.h>

#include "observe/thresholds.hpp"
#include "rdma_fabric.hpp"
#include "simulator/cluster.hpp"

namespace onward::verbs_test {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = kib * kib;
/// A message this long is registered even on a host where nothing can be cached.
inline constexpr std::size_t always_registered = detail::threshold::register_for_one_use;

void fill(std::span<std::byte> data, std::uint64_t seed);
bool holds(std::span<const std::byte> data, std::uint64_t seed);
testing::AssertionResult mentions(std::string_view text, std::string_view part);

std::string failure_of(const operation& op);

/// For devices that are joined to nothing. The test fails if their rules are broken.
struct no_wires final : fake::medium {
  ibv_wc_status carry(fake::device&, const ibv_ah_attr&, fake::packet&) override {
    return IBV_WC_RETRY_EXC_ERR;
  }
  void on_breach(const std::string& what) override { ADD_FAILURE() << what; }
};

/// A job on fake devices, and its messages. The test fails if a device's rules are broken.
class rig {
 public:
  explicit rig(const std::vector<host>& hosts, const job_shape& shape = {});
  rig(int ranks, const host& each, const job_shape& shape = {})
      : rig(std::vector<host>(static_cast<std::size_t>(ranks), each), shape) {}
  ~rig();

  /// These start an operation on memory of the caller's.
  operation& send(int from, int to, std::span<const std::byte> data, int tag = 0);
  operation& receive(int at, int from, std::span<std::byte> data, int tag = 0);
  /// These start one on memory of the rig's, with bytes that depend on the ranks and the tag.
  operation& send(int from, int to, std::size_t size, int tag = 0);
  operation& receive(int at, int from, std::size_t size, int tag = 0);

  /// Runs until all is still. Succeeds if every operation has then completed with the right bytes,
  /// and forgets them.
  testing::AssertionResult finish();
  testing::AssertionResult transfer(int from, int to, std::size_t size);
  /// Lets this much time pass, a second at a time.
  void wait(duration time);

  /// Starts a message from each of the ranks to each other one, and the receives for them.
  void all_to_all(std::size_t size, int tag = 0);
  /// Whether both ends of a pair have it on verbs, rather than both on the other transport.
  bool on_verbs(int rank, int peer);

  simulator::cluster& job() { return *job_; }
  const fake::counts& counted(int rank) { return fabric.device(rank).counted; }

  rdma_fabric fabric;

 private:
  struct expectation {
    std::span<const std::byte> data;
    std::uint64_t seed;
  };

  std::optional<simulator::cluster> job_;
  std::deque<std::vector<std::byte>> memory_;
  std::vector<expectation> expected_;
  std::deque<send_operation> sends_;
  std::deque<receive_operation> receives_;
  std::vector<operation*> started_;
};

}  // namespace onward::verbs_test
