#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "fake/device.hpp"
#include "simulator/dice.hpp"
#include "simulator/fabric.hpp"
#include "verbs/options.hpp"
#include "verbs/verbs.hpp"

namespace onward::verbs_test {

using detail::verbs::duration;

struct host {
  fake::device_spec device;
  detail::verbs::options settings;
};

/// The simulator's fabric, made of the real transport on fake devices. Each rank has a device of
/// its own. A rank that finds nothing to do sleeps on its descriptor, so a lost wake-up is a hang.
class rdma_fabric final : public simulator::fabric, private fake::medium {
 public:
  rdma_fabric(const std::vector<host>& hosts, std::uint64_t seed);
  ~rdma_fabric() override;

  detail::network& join(const detail::directory& peers) override;
  bool tick() override;
  [[nodiscard]] std::vector<std::string> complaints() const override { return breaches_; }

  fake::device& device(int rank) { return *devices_[rank]; }
  detail::transport& transport(int rank);
  detail::transport& verbs(int rank);
  [[nodiscard]] const std::vector<std::string>& notes(int rank) const { return notes_[rank]; }
  /// From now on, nothing reaches or leaves this rank's device.
  void cut(int rank) { cut_[rank] = true; }
  void advance_clock(duration by) { now_ += by; }
  [[nodiscard]] duration now() const { return now_; }
  /// Destroys the transports, so that complaints() covers that too.
  void tear_down();

  int datagrams_to_lose = 0;
  bool ranks_sleep = true;
  /// Completions wait until nothing else can happen, so credits come back long before them.
  bool late_completions = false;
  /// On Ethernet, whether packets from this GID get anywhere.
  std::function<bool(const ibv_gid_entry&)> routes = [](const ibv_gid_entry&) { return true; };
  /// Lets a test give a rank another idea of its job.
  std::function<void(detail::job_map&)> alter_map;

 private:
  class node;

  ibv_wc_status carry(fake::device& from, const ibv_ah_attr& to, const fake::packet& load) override;
  void on_breach(const std::string& what) override { breaches_.push_back(what); }
  fake::device* find_target(const fake::device& from, const ibv_ah_attr& to);
  bool drive(bool (fake::device::*stage)(std::uint64_t), int chance);

  simulator::dice dice_;
  duration now_{1};
  int idle_seconds_ = 0;
  bool datagram_lost_ = false;
  std::vector<bool> cut_;
  std::vector<std::string> breaches_;
  std::vector<std::vector<std::string>> notes_;
  std::vector<std::unique_ptr<fake::device>> devices_;
  std::vector<std::string> addresses_;
  std::vector<std::unique_ptr<node>> nodes_;
};

}  // namespace onward::verbs_test
