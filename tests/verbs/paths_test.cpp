// Fabrics on which a path that looks good is not, and adapters with habits of their own.

#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "rig.hpp"
#include "simulator/seeds.hpp"

namespace onward::verbs_test {
namespace {

using namespace std::chrono_literals;

const job_shape with_tcp{.has_fallback = true};

/// Messages of every kind in both directions, all with one tag, so that order shows.
testing::AssertionResult converse(rig& test, duration patience = 20s) {
  for (const std::size_t size : {std::size_t{8}, 100 * kib, 6 * kib, std::size_t{0}}) {
    test.all_to_all(size);
  }
  test.wait(patience);
  return test.finish();
}

host on_island(int island) { return {{.island = island}, {}}; }

// Partitions.

host member_of(std::vector<std::uint16_t> keys) {
  return {{.partition_keys = std::move(keys)}, {}};
}

TEST(a_partition, is_one_of_which_the_port_is_a_full_member) {
  rig test({member_of({0x7fff, 0, 0x8001}), member_of({0x7fff, 0x8001})});
  EXPECT_TRUE(converse(test));
}

TEST(a_partition, may_be_named) {
  std::vector hosts{member_of({0xffff, 0x8002, 0x8001}), member_of({0x8003, 0x0001})};
  EXPECT_TRUE(mentions(rig(hosts).fabric.transport(0).obstacle(detail::peer_id{1}),
                       "key 0xffff, and rank 1 has 0x8003; set ONWARD_VERBS_PKEY"));
  for (host& each : hosts) each.settings.partition = 1;
  rig test(hosts);
  EXPECT_TRUE(converse(test));
}

TEST(a_partition, of_limited_members_is_no_path) {
  rig test(2, member_of({0x7fff}), with_tcp);
  EXPECT_TRUE(converse(test, 0s));
  EXPECT_FALSE(test.on_verbs(0, 1));
}

// Dead paths.

TEST(a_dead_path, moves_its_pairs_to_the_next_transport_and_no_others) {
  simulator::for_each_seed(20, [](std::uint64_t seed) {
    rig test({on_island(1), on_island(1), on_island(2), on_island(2)},
             {.seed = seed, .has_fallback = true});
    EXPECT_TRUE(converse(test));
    EXPECT_TRUE(test.on_verbs(0, 1) && test.on_verbs(2, 3));
    EXPECT_FALSE(test.on_verbs(0, 2) || test.on_verbs(1, 3));
    ASSERT_FALSE(test.fabric.notes(0).empty());
    EXPECT_TRUE(mentions(test.fabric.notes(0)[0], "from fake0:1, LID 1, to LID"));
  });
}

TEST(a_dead_path, may_be_dead_in_one_direction_or_for_connections_only) {
  simulator::for_each_seed(30, [](std::uint64_t seed) {
    rig test(2, host{}, {.seed = seed, .has_fallback = true});
    test.fabric.drops = [seed](const fake::device& from, auto&, const fake::packet& load) {
      return (seed % 3 == 0 || from.lid == seed % 3) &&
             (seed % 2 == 0 || load.head.type == IBV_QPT_RC);
    };
    test.send(0, 1, 100 * kib);
    test.wait(20s);
    test.receive(1, 0, 100 * kib);
    EXPECT_TRUE(converse(test));
    EXPECT_FALSE(test.on_verbs(0, 1));
  });
}

TEST(a_dead_path, is_not_assumed_of_a_rank_that_does_not_run) {
  rig test(2, host{}, with_tcp);
  test.job().freeze(1);
  test.send(0, 1, 8);
  test.wait(120s);
  test.job().thaw(1);
  test.receive(1, 0, 8);
  EXPECT_TRUE(converse(test));
  EXPECT_TRUE(test.on_verbs(0, 1));
}

TEST(a_dead_path, is_not_assumed_of_a_rank_that_is_swamped_with_requests) {
  constexpr int senders = 16;
  rig test(senders + 1, host{}, with_tcp);
  test.fabric.drops = [&, next = duration()](auto&, const ibv_ah_attr& to,
                                             const fake::packet& load) mutable {
    if (to.dlid != 1 || load.head.type != IBV_QPT_UD) return false;
    if (test.fabric.now() < next) return true;
    next = test.fabric.now() + 900ms;
    return false;
  };
  for (int from = 1; from <= senders; ++from) {
    test.send(from, 0, 8);
    test.receive(0, from, 8);
  }
  test.wait(40s);
  ASSERT_TRUE(test.finish());
  for (int from = 1; from <= senders; ++from) EXPECT_TRUE(test.on_verbs(0, from)) << from;
}

TEST(a_dead_path, may_come_to_life_at_any_moment) {
  std::array<int, 2> outcomes{};
  for (std::uint64_t seed = 1; seed <= 60; ++seed) {
    rig test(2, host{}, {.seed = seed, .has_fallback = true});
    const duration mended = duration(150 * seed);
    test.fabric.drops = [&](auto&, auto&, const fake::packet& load) {
      return load.head.type == IBV_QPT_UD && test.fabric.now() < mended;
    };
    ASSERT_TRUE(converse(test)) << seed;
    ++outcomes[test.on_verbs(0, 1) ? 1 : 0];
  }
  EXPECT_TRUE(outcomes[0] != 0 && outcomes[1] != 0);
}

TEST(a_dead_path, gives_way_to_the_next_port) {
  std::vector<host> hosts{on_island(1), on_island(2)};  // InfiniBand that stays within each host.
  for (host& each : hosts) each.more_devices = {fake::profile("mlx5_roce")};
  rig test(hosts, with_tcp);
  EXPECT_TRUE(converse(test));
  EXPECT_TRUE(test.on_verbs(0, 1));
  test.send(0, 1, always_registered, 0);
  test.receive(1, 0, always_registered, 0);
  EXPECT_TRUE(test.finish());
  EXPECT_GE(test.fabric.device(0, 1).counted.bytes_by_rdma(), always_registered);
  ASSERT_EQ(test.fabric.notes(0).size(), 1U);
  EXPECT_TRUE(mentions(test.fabric.notes(0)[0], "trying mlx5_0:1 instead of fake0:1"));
}

TEST(a_dead_path, on_every_port_ends_in_the_next_transport) {
  simulator::for_each_seed(10, [](std::uint64_t seed) {
    std::vector<host> hosts{on_island(1), on_island(2)};
    for (host& each : hosts) {
      each.more_devices = {{.name = "fake1", .island = each.device.island},
                           {.name = "fake2", .island = each.device.island}};
    }
    rig test(hosts, {.seed = seed, .has_fallback = true});
    EXPECT_TRUE(converse(test, 40s));
    EXPECT_FALSE(test.on_verbs(0, 1));
  });
}

TEST(a_small_mtu_in_between, is_found_before_a_message_is_lost) {
  for (const std::size_t mtu : {4096, 1024}) {
    host each;
    each.settings.mtu = mtu;
    rig test(2, each, with_tcp);
    test.fabric.drops = [](auto&, auto&, const fake::packet& load) {
      return load.head.mtu > IBV_MTU_1024 && load.head.size > 1024;
    };
    EXPECT_TRUE(converse(test));
    EXPECT_EQ(test.on_verbs(0, 1), mtu == 1024);
    if (mtu == 1024) continue;
    EXPECT_TRUE(mentions(test.fabric.notes(0).at(0), "lower ONWARD_VERBS_MTU"));
  }
}

TEST(a_lost_arp_reply, is_asked_for_again) {
  for (std::size_t lost = 1; lost <= 2; ++lost) {  // For the address handle, then for RTR.
    host each{fake::profile("mlx5_roce"), {}};
    each.device.loses_arp = [=](std::size_t nth) { return nth == lost || nth == lost + 1; };
    rig test(2, each);
    EXPECT_TRUE(converse(test));
  }
}

TEST(a_change_of_state, that_fails_once_is_tried_again) {
  for (const ibv_qp_state failing : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    host each;
    each.device.refuses_state = [failing, done = false](ibv_qp_state wanted) mutable {
      return wanted == failing && !std::exchange(done, true);
    };
    rig test(2, each);
    EXPECT_TRUE(converse(test)) << failing;
  }
}

TEST(a_lost_arp_reply, every_time_is_a_dead_path) {
  host deaf{fake::profile("mlx5_roce"), {}};
  deaf.device.loses_arp = [](std::size_t) { return true; };
  rig test({deaf, {fake::profile("mlx5_roce"), {}}}, with_tcp);
  EXPECT_TRUE(converse(test));
  EXPECT_FALSE(test.on_verbs(0, 1));
}

TEST(the_lossless_class, is_the_default_and_may_be_another) {
  for (const bool by_default : {true, false}) {
    host each{fake::profile("mlx5_roce"), {}};
    if (!by_default) each.settings = {.service_level = 5, .traffic_class = 160};
    rig test(2, each);
    test.fabric.drops = [=](auto&, const ibv_ah_attr& to, auto&) {
      return to.grh.traffic_class != (by_default ? 106 : 160) || to.sl != (by_default ? 0 : 5);
    };
    EXPECT_TRUE(converse(test));
  }
}

TEST(a_port_that_changes, keeps_its_connections_and_makes_no_more) {
  for (const bool renumbered : {true, false}) {
    rig test(3, host{}, with_tcp);
    ASSERT_TRUE(test.transfer(0, 1, 8));
    fake::device& changed = test.fabric.device(0);
    if (renumbered) {
      changed.spec.lid_shift = 100;
      changed.raise(IBV_EVENT_LID_CHANGE);
    } else {
      changed.break_datagrams();
    }
    test.wait(1s);
    EXPECT_TRUE(converse(test, 2s));
    EXPECT_TRUE(test.on_verbs(0, 1));
    EXPECT_FALSE(test.on_verbs(0, 2));
    EXPECT_TRUE(
        mentions(test.fabric.notes(0).at(0), renumbered ? "LID change" : "a datagram ended"));
  }
}

TEST(a_port_that_changes, in_ways_that_do_not_matter_is_left_alone) {
  rig test(2, host{});
  test.fabric.device(0).raise(IBV_EVENT_GID_CHANGE);
  test.fabric.device(0).raise(IBV_EVENT_PKEY_CHANGE);
  test.wait(1s);
  EXPECT_TRUE(converse(test, 0s));
}

// Quirks.

/// A sender fills its window again and again, for a receiver that stops after each poll.
bool overruns_receives(std::optional<bool> shared_queue) {
  host each{fake::profile("cxgb4"), {}};
  each.settings.shared_queue = shared_queue;
  rdma_fabric fabric({each, each}, {});
  simulator::cluster job(2, fabric, 1);
  fabric.transport(0).channel_to(detail::peer_id{1});
  job.settle();
  fabric.ranks_sleep = false;
  std::deque<send_operation> sends;
  std::vector<operation*> started;
  for (int i = 0; i < 300; ++i) {
    sends.emplace_back(job.world(0).send({nullptr, 0}, 1)).start();
    started.push_back(&sends.back());
  }
  job.application = [&job](int rank) {
    if (rank == 1) job.freeze(1);
    return false;
  };
  for (int turn = 0; turn < 100; ++turn, job.thaw(1)) job.settle();
  const bool overrun = !fabric.complaints().empty();
  EXPECT_TRUE(overrun || sends.back().done());
  job.abandon(started);
  return overrun;
}

TEST(an_iwarp_adapter, gets_no_shared_queue_unless_asked) {
  EXPECT_FALSE(overruns_receives(std::nullopt));
  EXPECT_TRUE(overruns_receives(true)) << "the fake has lost its quirk";
}

TEST(an_iwarp_adapter, may_negate_its_errors) {
  rig test(2, {fake::profile("cxgb4"), {}});
  ASSERT_TRUE(test.transfer(0, 1, 8));
  test.fabric.device(0).spec.refuses_post = [](std::size_t) { return true; };
  const operation& send = test.send(0, 1, 8);
  test.job().settle();
  EXPECT_TRUE(mentions(failure_of(send), "ibv_post_send failed: Cannot allocate memory"));
}

TEST(a_library_that_hides_pages_from_a_child, gets_no_cache) {
  rig test(2, {{.hides_registered_pages = true}, {}});
  ASSERT_TRUE(test.transfer(0, 1, 8));
  const std::size_t pool = test.counted(0).regions;
  EXPECT_TRUE(test.transfer(0, 1, mib));
  EXPECT_EQ(test.counted(0).bytes_by_rdma(), mib);
  EXPECT_EQ(test.counted(0).regions, pool);
}

TEST(root_in_a_user_namespace, is_held_to_the_lock_limit) {
  constexpr int no_namespace = 2;
  const pid_t child = ::fork();
  if (child == 0) {
    const rlimit limit{16 * kib, 64 * kib};
    if (::setrlimit(RLIMIT_MEMLOCK, &limit) != 0 || ::unshare(CLONE_NEWUSER) != 0)
      ::_exit(no_namespace);
    ::_exit(detail::verbs::options::from_settings().pin_limit == limit.rlim_max ? 0 : 1);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  if (WEXITSTATUS(status) == no_namespace) GTEST_SKIP() << "no user namespaces";
  EXPECT_EQ(status, 0);
}

TEST(a_passing_shortage_of_queue_pairs, costs_no_inline_space) {
  for (const std::size_t refused : {1, 2}) {  // At start-up, and for the connection.
    host each;
    each.device.refuses_queue_pair = [=](std::size_t nth) { return nth == refused; };
    rig test(2, each);
    ASSERT_TRUE(converse(test));
    const std::size_t before = test.counted(0).inlined;
    EXPECT_TRUE(test.transfer(0, 1, 180));
    EXPECT_EQ(test.counted(0).inlined, before + 1);
  }
}

TEST(a_port_that_states_no_largest_message, still_writes) {
  rig test(2, {{.states_max_message = false}, {}});
  EXPECT_TRUE(test.transfer(0, 1, 3 * mib));
  EXPECT_EQ(test.counted(0).bytes_by_rdma(), 3 * mib);
}

TEST(relaxed_ordering, is_for_buffers_but_not_for_windows) {
  host each;
  each.settings.relaxed_ordering = true;
  rig test(2, each);
  ASSERT_TRUE(test.transfer(0, 1, mib));
  std::vector<std::byte> window(64);
  EXPECT_EQ(test.counted(1).relaxed_regions,
            test.counted(1).regions - 1);  // But for the datagrams'.
  const auto region = test.fabric.transport(1).remote()->share(window);
  EXPECT_EQ(test.counted(1).relaxed_regions, test.counted(1).regions - 2);
}

}  // namespace
}  // namespace onward::verbs_test
