#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "fake/device.hpp"
#include "simulator/dice.hpp"
#include "simulator/fake_fabric.hpp"
#include "verbs/options.hpp"
#include "verbs/verbs.hpp"

namespace onward::verbs_test {

using detail::verbs::duration;

/// What one rank has.
struct host {
  fake::device_spec device;
  detail::verbs::options settings;
  std::vector<fake::device_spec> more_devices = {};
};

struct job_shape {
  std::uint64_t seed = 1;
  /// Whether there is a second transport, in the place of TCP.
  bool has_fallback = false;
  int ranks_per_host = 1;
  /// Further ranks, which are in the job's map but never run.
  int absent_ranks = 0;
  /// Lets a test give a rank's transport another idea of its job.
  std::function<void(detail::job_map&)> alter_map = {};
};

/// The simulator's fabric, made of the real transport on fake devices. Each rank has devices of
/// its own. A rank that finds nothing to do sleeps on its descriptor, so a lost wake-up is a hang.
class rdma_fabric final : public simulator::fabric, private fake::medium {
 public:
  rdma_fabric(const std::vector<host>& hosts, const job_shape& shape);
  ~rdma_fabric() override;

  detail::network& join(const detail::directory& peers) override;
  bool tick() override;
  [[nodiscard]] std::vector<std::string> complaints() const override;

  /// A rank's first device has the LID rank + 1.
  fake::device& device(int rank, std::size_t nth = 0);
  detail::transport& transport(int rank);
  [[nodiscard]] const std::vector<std::string>& notes(int rank) const { return notes_[rank]; }
  /// From now on, nothing reaches or leaves this rank's first device.
  void cut(int rank) { device(rank).spec.island = -1 - rank; }
  void advance_clock(duration by) { now_ += by; }
  [[nodiscard]] duration now() const { return now_; }
  /// Destroys the transports, so that complaints() covers that too.
  void tear_down();

  int datagrams_to_lose = 0;
  bool ranks_sleep = true;
  bool traffic_takes_time = true;
  /// Completions wait until nothing else can happen, so credits come back long before them.
  bool late_completions = false;
  /// On Ethernet, whether packets from this GID get anywhere.
  std::function<bool(const ibv_gid_entry&)> routes = [](const ibv_gid_entry&) { return true; };
  /// Whether a switch drops this.
  std::function<bool(const fake::device& from, const ibv_ah_attr& to, const fake::packet&)> drops;

 private:
  class node;

  void open(const host& wanted, detail::job_map map);
  ibv_wc_status carry(fake::device& from, const ibv_ah_attr& to, fake::packet& load) override;
  void on_breach(const std::string& what) override { breaches_.push_back(what); }
  fake::device* find_target(const fake::device& from, const ibv_ah_attr& to);
  bool drive(bool (fake::device::*stage)(std::uint64_t), int chance);

  simulator::dice dice_;
  duration now_{1};
  int idle_seconds_ = 0;
  bool datagram_lost_ = false;
  std::set<std::string> datagrams_seen_;
  std::vector<std::string> breaches_;
  std::vector<std::vector<std::string>> notes_;
  std::vector<std::unique_ptr<fake::device>> devices_;  // By LID.
  std::map<std::pair<int, std::string>, std::string> addresses_;
  std::optional<simulator::fake_fabric> fallback_;
  std::vector<std::unique_ptr<node>> nodes_;
};

}  // namespace onward::verbs_test
