// Hosts with several adapters.

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <fmt/format.h>

#include "rig.hpp"

namespace onward::verbs_test {
namespace {

using namespace std::chrono_literals;

/// Rails that do not meet, so that both ends of a pair must choose the same.
host with_two_rails() { return {{}, {}, {{.name = "fake1", .island = 1}}}; }

/// Two packages of two NUMA nodes of two processors. The first node of each package has an adapter.
class two_packages {
 public:
  two_packages() {
    ::setenv("HWLOC_SYNTHETIC", "package:2 numa:2 pu:2", 1);
    for (const int package : {0, 1}) {
      std::filesystem::create_directories(root_ / std::to_string(package) / "device");
      std::ofstream(root_ / std::to_string(package) / "device/local_cpus")
          << fmt::format("{:x}\n", 3 << 4 * package);
    }
  }
  ~two_packages() {
    ::unsetenv("HWLOC_SYNTHETIC");
    std::filesystem::remove_all(root_);
  }

  [[nodiscard]] host on(std::string processors) const {
    host made = with_two_rails();
    made.device.sysfs_directory = root_ / "0";
    made.more_devices[0].sysfs_directory = root_ / "1";
    made.settings.processors = std::move(processors);
    return made;
  }

 private:
  std::filesystem::path root_ = testing::TempDir() + "onward-" + std::to_string(::getpid());
};

TEST(several_adapters, each_serve_the_ranks_that_are_near) {
  const two_packages machine;
  // Ranks 1 and 3 are on a node without an adapter.
  rig test({machine.on("1"), machine.on("2-3"), machine.on("4"), machine.on("7")},
           {.ranks_per_host = 4});
  for (const int package : {0, 1}) {
    const int rank = 2 * package;
    ASSERT_TRUE(test.transfer(rank, rank + 1, mib));
    EXPECT_EQ(test.fabric.device(rank, package).counted.bytes_by_rdma(), mib);
    EXPECT_EQ(test.fabric.device(rank, 1 - package).counted.work_requests, 0U);
  }
  // This pair takes the choice of its second rank, and the next of its first.
  for (const auto& [first, second, rail] : {std::tuple(1, 3, 1), {1, 2, 0}}) {
    const std::size_t before = test.fabric.device(first, rail).counted.bytes_by_rdma();
    ASSERT_TRUE(test.transfer(first, second, mib));
    EXPECT_EQ(test.fabric.device(first, rail).counted.bytes_by_rdma(), before + mib);
  }
}

TEST(several_adapters, are_taken_in_turn_by_ranks_that_are_not_bound) {
  const two_packages machine;
  rig test(std::vector(4, machine.on("0-7")), {.ranks_per_host = 4});
  for (const int rank : {0, 1}) {
    ASSERT_TRUE(test.transfer(rank, rank + 2, mib));
    EXPECT_EQ(test.fabric.device(rank, rank).counted.bytes_by_rdma(), mib);
  }
}

TEST(hosts_that_differ, use_the_kind_of_port_that_both_have) {
  const fake::device_spec roce = fake::profile("mlx5_roce");
  rig test({{{}, {}, {roce}}, {roce, {}}});
  ASSERT_TRUE(test.transfer(0, 1, mib));
  EXPECT_EQ(test.fabric.device(0, 1).counted.bytes_by_rdma(), mib);
}

TEST(hosts_that_differ, by_a_port_that_is_down_keep_their_other_rails_together) {
  host whole = with_two_rails();
  whole.more_devices.push_back({.name = "fake2", .island = 2});
  host lacking = whole;
  lacking.device.state = IBV_PORT_DOWN;
  rig test({whole, lacking});
  for (int round = 0; round < 2; ++round) {  // The second would be striped.
    EXPECT_TRUE(test.transfer(0, 1, mib));
    EXPECT_TRUE(test.transfer(1, 0, mib));
  }
  EXPECT_LT(test.fabric.now(), 1s) << "a dead path was tried";
}

detail::remote_access::state get_from(rig& test, int origin, int target,
                                      const detail::remote_region& region) {
  std::array<std::byte, 8> local{};
  detail::remote_access access{.what = detail::remote_access::verb::get,
                               .peer = detail::peer_id{target},
                               .key = region.key,
                               .local = local};
  test.fabric.transport(origin).remote()->start(access);
  while (access.outcome == detail::remote_access::state::pending) test.wait(1s);
  return access.outcome;
}

TEST(a_region, is_on_the_nearest_rail_of_its_owner) {
  const two_packages machine;
  rig test({machine.on("0"), machine.on("4")}, {.ranks_per_host = 2});
  std::array<std::byte, 8> memory{};
  for (const int owner : {0, 1}) {
    const auto region = test.fabric.transport(owner).remote()->share(memory);
    EXPECT_EQ(get_from(test, 1 - owner, owner, *region), detail::remote_access::state::done);
    EXPECT_EQ(test.fabric.device(owner, owner).counted.bytes_served, memory.size());
  }
}

TEST(a_region, on_a_rail_that_leads_nowhere_keeps_its_origin_waiting_only_once) {
  const two_packages machine;
  // Rank 0's messages to the odd ranks take its own choice of rail, which is the sound one.
  std::vector hosts(6, machine.on("4"));
  hosts[0] = machine.on("0");
  hosts[0].more_devices[0].island = 2;
  rig test(hosts, {.has_fallback = true, .ranks_per_host = 6});
  std::array<std::byte, 8> memory{};
  std::optional<duration> after_first;
  for (const int owner : {1, 3, 5}) {
    const auto region = test.fabric.transport(owner).remote()->share(memory);
    EXPECT_EQ(get_from(test, 0, owner, *region), detail::remote_access::state::refused);
    after_first = after_first.value_or(test.fabric.now());
  }
  EXPECT_EQ(test.fabric.now(), after_first);
  test.wait(90s);
  EXPECT_TRUE(test.fabric.notes(0).empty());
}

/// The bytes of one message from rank 0 to rank 1 that each rail carries.
std::array<std::size_t, 2> stripes_of(rig& test, std::size_t size) {
  const auto carried = [&](int rail) {
    return test.fabric.device(0, rail).counted.bytes_by_rdma();
  };
  const std::array before{carried(0), carried(1)};
  EXPECT_TRUE(test.transfer(0, 1, size));
  return {carried(0) - before[0], carried(1) - before[1]};
}

void connect_both_rails(rig& test) {
  ASSERT_TRUE(test.transfer(0, 1, 8));
  ASSERT_TRUE(test.transfer(0, 1, mib));
}

TEST(a_long_message, is_striped_only_where_an_adapter_would_be_idle) {
  for (const int ranks_per_host : {1, 2}) {
    rig test(2, with_two_rails(), {.ranks_per_host = ranks_per_host});
    connect_both_rails(test);
    const std::size_t second = ranks_per_host == 1 ? mib + 1 : 0;
    EXPECT_EQ(stripes_of(test, 2 * mib + 1), (std::array{2 * mib + 1 - second, second}));
    EXPECT_EQ(stripes_of(test, 256 * kib)[1], 0U);
  }
}

TEST(a_long_message, is_not_striped_over_a_slower_port) {
  host each = with_two_rails();
  each.more_devices[0].speed /= 2;
  rig test(2, each);
  connect_both_rails(test);
  EXPECT_EQ(stripes_of(test, mib)[1], 0U);
}

TEST(a_striped_message, may_be_truncated_in_either_stripe) {
  rig test(2, with_two_rails());
  connect_both_rails(test);
  std::vector<std::byte> source(2 * mib);
  fill(source, 5);
  for (const std::size_t room : {600 * kib, mib, mib + 8}) {
    std::vector<std::byte> target(room + 1);
    auto send = test.job().world(0).send({source.data(), source.size()}, 1);
    auto receive = test.job().world(1).receive({target.data(), room}, 0);
    send.start();
    receive.start();
    test.job().settle();
    EXPECT_TRUE(send.done() && !send.failed() && receive.error_code() == errc::truncated);
    EXPECT_TRUE(holds(std::span(target).first(room), 5) && target.back() == std::byte{});
  }
}

TEST(a_second_rail, that_leads_nowhere_is_given_up_in_silence) {
  std::vector hosts(2, with_two_rails());
  hosts[1].more_devices[0].island = 2;
  rig test(hosts, {.has_fallback = true});
  connect_both_rails(test);
  test.wait(90s);
  const std::size_t attempts = test.fabric.device(0, 1).counted.queue_pairs;
  EXPECT_EQ(stripes_of(test, mib), (std::array{mib, std::size_t{0}}));
  EXPECT_EQ(test.fabric.device(0, 1).counted.queue_pairs, attempts);
  EXPECT_TRUE(test.on_verbs(0, 1) && test.fabric.notes(0).empty());
}

TEST(a_second_rail, may_fail_at_any_step_of_a_transfer) {
  for (int steps = 0; steps < 12; ++steps) {
    host each = with_two_rails();
    each.device.max_message = each.more_devices[0].max_message = 64 * kib;
    rig test(2, each);
    connect_both_rails(test);
    for (const int tag : {1, 2}) {
      test.send(0, 1, mib, tag);
      test.receive(1, 0, mib, tag);
    }
    for (int i = 0; i < steps; ++i) test.job().step();
    test.fabric.device(1, 1).spec.island = 2;
    test.wait(15s);
    EXPECT_TRUE(test.finish()) << steps;
    EXPECT_EQ(stripes_of(test, mib)[0], mib) << steps;
  }
}

TEST(a_striped_message, lets_go_of_both_rails_when_the_first_fails) {
  for (int steps = 0; steps < 8; ++steps) {
    host each = with_two_rails();
    each.settings.cache = false;
    each.device.max_message = each.more_devices[0].max_message = 64 * kib;
    rig test(2, each);
    connect_both_rails(test);
    const auto pinned = [&] {
      return test.fabric.device(0, 1).counted.pinned + test.fabric.device(1, 1).counted.pinned;
    };
    const std::size_t pools = pinned();
    const operation& send = test.send(0, 1, mib);
    const operation& receive = test.receive(1, 0, mib);
    for (int i = 0; i < steps; ++i) test.job().step();
    test.fabric.cut(1);
    test.wait(15s);
    EXPECT_TRUE(send.done() && receive.done()) << steps;
    EXPECT_EQ(pinned(), pools) << steps;
  }
}

}  // namespace
}  // namespace onward::verbs_test
