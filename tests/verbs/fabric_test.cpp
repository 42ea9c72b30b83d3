// Choosing a port and a path, connecting, failing and closing.

#include <arpa/inet.h>

#include <cstdlib>

#include "fake/manager.hpp"
#include "rig.hpp"
#include "verbs/probe.hpp"

namespace onward::verbs_test {
namespace {

using namespace std::chrono_literals;

ibv_gid_entry roce_gid(std::uint32_t index, int version, const std::string& ip) {
  ibv_gid_entry entry{};
  ::inet_pton(AF_INET6, ip.c_str(), entry.gid.raw);
  entry.gid_index = index;
  entry.port_num = 1;
  entry.gid_type = version == 1 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2;
  return entry;
}

host roce_host(std::vector<ibv_gid_entry> gids) {
  host made;
  made.device.ethernet = true;
  made.device.gids = std::move(gids);
  return made;
}

/// One host's devices, joined to nothing.
class lone_host {
 public:
  lone_host(std::initializer_list<fake::device_spec> specs) {
    std::vector<fake::device*> all;
    all.reserve(specs.size());
    for (const fake::device_spec& spec : specs) {
      all.push_back(&devices_.emplace_back(spec, all.size() + 1, wires_));
    }
    fake::plug_in(all);
  }
  ~lone_host() { fake::plug_in({}); }

  /// The name of the device that a job would use, or why there is none.
  std::string choice(const detail::verbs::options& settings = {}, int ranks = 4) {
    detail::directory peers({.size = ranks, .host_of = std::vector<int>(ranks)},
                            {[](std::string_view, std::string_view) {}, {}});
    const detail::opening opening = detail::open_verbs(peers, settings);
    for (const fake::device& each : devices_) {
      if (each.counted.regions != 0) return each.spec.name;
    }
    return (opening.worth_mentioning ? "note: " : "quiet: ") + opening.problem;
  }

 private:
  no_wires wires_;
  std::deque<fake::device> devices_;
};

TEST(the_port, is_the_best_active_one_unless_named) {
  lone_host machine({{.name = "down", .state = IBV_PORT_DOWN, .speed = 128},
                     {.name = "roce",
                      .ethernet = true,
                      .speed = 128,
                      .gids = {roce_gid(0, 2, "::ffff:192.0.2.1")}},
                     {.name = "slow", .speed = 4},
                     {.name = "fast1"},
                     {.name = "fast0"},
                     {.name = "efa", .transport = IBV_TRANSPORT_UNSPECIFIED}});
  detail::verbs::options named;
  named.pin_limit = 8 * mib;  // Too little for a second.
  EXPECT_EQ(machine.choice(named), "fast0");
  named.ports = {{"absent"}, {"roce"}};
  EXPECT_EQ(machine.choice(named), "roce");
  named.gid_index = 3;
  EXPECT_TRUE(mentions(machine.choice(named),
                       "no GID 3; set ONWARD_VERBS_GID to one of GID 0 = 192.0.2.1"));
  named.ports.back().number = 2;
  EXPECT_TRUE(mentions(machine.choice(named), "set it to one of down:1, roce:1, slow:1"));
}

TEST(an_unusable_host, says_why) {
  EXPECT_TRUE(mentions(lone_host({fake::device_spec{.state = IBV_PORT_DOWN}}).choice(),
                       "note: fake0:1: the port is down"));
  EXPECT_TRUE(
      mentions(lone_host({fake::device_spec{.state = IBV_PORT_INIT}}).choice(), "subnet manager"));
  EXPECT_TRUE(mentions(lone_host({fake::device_spec{.ethernet = true}}).choice(), "has no GID"));
  EXPECT_TRUE(
      mentions(lone_host({fake::device_spec{.lock_limit = 0}}).choice(), "raise ulimit -l"));
  detail::verbs::options none;
  none.pin_limit = 0;
  EXPECT_TRUE(mentions(lone_host({fake::device_spec{}}).choice(none),
                       "allows 0 bytes of locked memory; raise it to at least"));
}

TEST(the_probe, lists_ports_and_problems) {
  const lone_host machine(
      {{.name = "a", .state = IBV_PORT_INIT}, {.name = "b", .max_inline = 128}});
  const detail::verbs_report report = detail::probe_verbs();
  EXPECT_TRUE(report.usable);
  ASSERT_EQ(report.facts.size(), 6U);
  EXPECT_EQ(report.facts[2], "b:1: InfiniBand, active, LID 2, MTU 4096, partition keys 0xffff");
  EXPECT_TRUE(mentions(report.facts[4], "jobs use b:1, with 123 bytes inline"));
  ASSERT_FALSE(report.problems.empty());
  EXPECT_TRUE(mentions(report.problems[0], "a:1: the link is up, but no subnet manager"));
}

TEST(the_probe, finds_a_limited_member_and_hidden_pages) {
  const lone_host machine({{.partition_keys = {0x7fff}, .hides_registered_pages = true}});
  const std::string problems = testing::PrintToString(detail::probe_verbs().problems);
  EXPECT_TRUE(mentions(problems, "only a limited member of partition 0x7fff"));
  EXPECT_TRUE(mentions(problems, "unset RDMAV_FORK_SAFE"));
}

TEST(settings, name_a_partition) {
  for (const char* good : {"0x8001", "8001"}) {
    ::setenv("ONWARD_VERBS_PKEY", good, 1);
    EXPECT_EQ(detail::verbs::options::from_settings().partition, 0x8001);
  }
  EXPECT_TRUE(
      mentions(lone_host({fake::device_spec{}}).choice(detail::verbs::options::from_settings()),
               "not in partition 0x8001; set ONWARD_VERBS_PKEY to one of 0xffff"));
  for (const char* bad : {"0x", "0x8000", "0x18001", "default"}) {
    ::setenv("ONWARD_VERBS_PKEY", bad, 1);
    EXPECT_THROW(detail::verbs::options::from_settings(), error) << bad;
  }
  ::unsetenv("ONWARD_VERBS_PKEY");
}

TEST(settings, name_a_device_and_a_port) {
  ::setenv("ONWARD_VERBS_DEVICE", "mlx5_0,mlx5_1:2", 1);
  ::setenv("ONWARD_VERBS_PIN_LIMIT", "4K", 1);
  const auto parsed = detail::verbs::options::from_settings();
  ASSERT_EQ(parsed.ports.size(), 2U);
  EXPECT_TRUE(parsed.ports[0].device == "mlx5_0" && parsed.ports[0].number == 0);
  EXPECT_TRUE(parsed.ports[1].device == "mlx5_1" && parsed.ports[1].number == 2);
  EXPECT_LE(parsed.pin_limit, 4096U);
  for (const char* bad : {"mlx5_1:", "mlx5_1:0", "mlx5_1:1x"}) {
    ::setenv("ONWARD_VERBS_DEVICE", bad, 1);
    EXPECT_THROW(detail::verbs::options::from_settings(), error) << bad;
  }
  ::unsetenv("ONWARD_VERBS_DEVICE");
  ::unsetenv("ONWARD_VERBS_PIN_LIMIT");
}

TEST(the_path, is_the_one_gid_that_routes) {
  const auto table = [](const std::string& id, std::uint32_t good, const std::string& other) {
    return roce_host({roce_gid(0, 1, "fe80::" + id), roce_gid(1, 2, "fe80::" + id),
                      roce_gid(2, 1, "::ffff:192.0.2." + id), roce_gid(4, 2, "::ffff:" + other),
                      roce_gid(good, 2, "::ffff:192.0.2." + id)});
  };
  rig test({table("1", 7, "198.51.100.1"), table("2", 9, "203.0.113.2")});
  test.fabric.routes = [](const ibv_gid_entry& entry) { return entry.gid_index >= 7; };
  EXPECT_TRUE(test.transfer(1, 0, 100 * kib));
  EXPECT_TRUE(test.transfer(0, 1, 100 * kib));
}

TEST(the_path, may_be_roce_v1_or_need_a_global_header) {
  EXPECT_TRUE(rig({roce_host({roce_gid(0, 1, "fe80::1")}), roce_host({roce_gid(0, 1, "fe80::2")})})
                  .transfer(0, 1, 8));
  host routed;
  routed.device.needs_grh = true;
  EXPECT_TRUE(rig({routed, host{}}).transfer(1, 0, 8));
}

TEST(no_path, shows_both_ends) {
  rig test(
      {roce_host({roce_gid(0, 1, "fe80::1")}), roce_host({roce_gid(3, 2, "::ffff:192.0.2.2")})});
  for (const int rank : {0, 1}) {
    const std::string obstacle = test.fabric.transport(rank).obstacle(detail::peer_id{1 - rank});
    EXPECT_TRUE(mentions(obstacle, "GID 0 = fe80::1 (RoCE v1)"));
    EXPECT_TRUE(mentions(obstacle, "GID 3 = 192.0.2.2 (RoCE v2)"));
  }
}

TEST(connections, are_made_only_where_needed_and_may_outgrow_the_first_pool) {
  host small;
  small.settings.pin_limit = 8 * mib;
  rig test(70, small);
  const std::size_t at_start = test.counted(0).pinned;
  for (int rank = 1; rank < 70; ++rank) {
    test.send(rank, 0, 8);
    test.receive(0, rank, 8);
  }
  EXPECT_TRUE(test.finish());
  EXPECT_GT(test.counted(0).pinned, at_start);
  EXPECT_EQ(test.counted(0).queue_pairs, 1U + 69);  // One is the trial at start-up.
  EXPECT_EQ(test.counted(5).queue_pairs, 1U + 1);
}

TEST(connections, survive_lost_and_crossing_requests) {
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    rig test(2, host{}, {seed});
    test.fabric.datagrams_to_lose = static_cast<int>(seed % 8);
    test.send(0, 1, 8);
    test.receive(0, 1, 8);
    test.send(1, 0, 8);
    test.receive(1, 0, 8);
    EXPECT_TRUE(test.finish()) << seed;
  }
}

host iwarp_host(bool shared_queues) {
  return {{.transport = IBV_TRANSPORT_IWARP}, {.shared_queue = shared_queues}};
}

TEST(iwarp, survives_crossing_requests_and_time_outs) {
  const std::size_t blocked = fake::blocking_destroys();
  std::size_t timed_out = 0;
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    rig test(3, iwarp_host(seed % 2 == 0), {seed});
    for (int pair = 0; pair < 9; ++pair) {
      if (pair / 3 == pair % 3) continue;
      test.send(pair / 3, pair % 3, 40 * kib);
      test.receive(pair % 3, pair / 3, 40 * kib);
    }
    for (std::uint64_t i = 0; i < seed % 7; ++i) test.job().step();
    timed_out += fake::time_out_connects();
    test.wait(4s);
    ASSERT_TRUE(test.finish()) << seed;
  }
  EXPECT_GT(timed_out, 0U);
  EXPECT_EQ(fake::blocking_destroys(), blocked);
}

TEST(iwarp, waits_for_a_rank_that_lets_requests_time_out) {
  rig test(2, iwarp_host(true));
  test.job().freeze(1);
  test.send(0, 1, 8);
  for (int i = 0; i < 5; ++i) {
    test.wait(3s);
    EXPECT_EQ(fake::time_out_connects(), 1U);
  }
  test.job().thaw(1);
  test.receive(1, 0, 8);
  test.wait(3s);
  EXPECT_TRUE(test.finish());
}

class either_connector : public testing::TestWithParam<bool> {
 protected:
  host each = GetParam() ? iwarp_host(true) : host{};
};
INSTANTIATE_TEST_SUITE_P(managed, either_connector, testing::Bool());

TEST_P(either_connector, refuses_another_job) {
  rig test(3, each, {.alter_map = [](detail::job_map& map) {
             if (map.rank == 2) map.secret.back() = std::byte{1};
           }});
  const operation& intrusion = test.send(2, 0, 8);
  const operation& ordinary = test.receive(0, 1, 8);
  test.send(1, 0, 8);
  test.wait(5s);
  EXPECT_FALSE(intrusion.done());
  EXPECT_TRUE(ordinary.done() && !ordinary.failed());
  EXPECT_EQ(test.counted(0).queue_pairs, 1U + 1);
}

TEST_P(either_connector, fails_at_both_ends_if_one_has_no_queue_pair) {
  rig test(2, each);
  test.fabric.device(1).spec.refuses_queue_pair = [](std::size_t) { return true; };
  const operation& send = test.send(0, 1, 8);
  const operation& receive = test.receive(1, 0, 8);
  test.wait(10s);
  EXPECT_TRUE(mentions(failure_of(send), "could not set up its side"));
  EXPECT_TRUE(mentions(failure_of(receive), "ibv_create_qp failed"));
}

TEST(a_stopped_rank, is_mentioned_and_waited_for) {
  rig test(3, host{});
  ASSERT_TRUE(test.transfer(2, 1, 8));
  test.job().freeze(1);
  test.send(0, 1, 8);
  test.receive(2, 1, 8);
  test.wait(200s);
  ASSERT_EQ(test.fabric.notes(0).size(), 1U);
  EXPECT_TRUE(mentions(test.fabric.notes(0)[0],
                       "rank 1 has not answered for a minute (from fake0:1, LID 1, to LID 2)"));
  EXPECT_TRUE(mentions(test.fabric.transport(0).channel_to(detail::peer_id{1}).stall_reason(),
                       "no answer yet"));
  test.job().thaw(1);
  test.receive(1, 0, 8);
  test.send(1, 2, 8);
  EXPECT_TRUE(test.finish());
}

TEST(a_silent_link, is_noticed_by_a_rank_that_only_receives) {
  rig test(3, host{});
  ASSERT_TRUE(test.transfer(1, 0, 8));
  test.fabric.cut(1);
  const operation& receive = test.receive(0, 1, 8);
  test.wait(15s);
  EXPECT_TRUE(mentions(failure_of(receive), "the rank has died, or the path to it drops packets"));
}

TEST(a_silent_link, at_any_step_ends_the_transfer_and_unpins_its_memory) {
  for (int run = 0; run < 60; ++run) {
    const int steps = run / 2;
    host each;
    each.device.responder_depth = run % 2;  // Without reads, the sender writes.
    each.device.max_message = 16 * kib;
    each.device.max_qp_wr = 4;
    each.settings.cache = false;
    rig test(2, each);
    ASSERT_TRUE(test.transfer(0, 1, 8));
    const std::size_t pool = test.counted(0).pinned;
    const operation& send = test.send(0, 1, 256 * kib);
    const operation& receive = test.receive(1, 0, 256 * kib);
    for (int i = 0; i < steps; ++i) test.job().step();
    test.fabric.cut(1);
    test.wait(15s);
    EXPECT_TRUE(send.done() && receive.done()) << run;
    EXPECT_EQ(test.counted(0).pinned + test.counted(1).pinned, 2 * pool) << run;
  }
}

TEST(device_events, are_reported) {
  rig test(2, host{});
  ASSERT_TRUE(test.transfer(0, 1, 8));
  test.fabric.device(0).raise(IBV_EVENT_PORT_ERR);
  test.fabric.device(0).raise(IBV_EVENT_PORT_ACTIVE);
  EXPECT_TRUE(test.transfer(0, 1, 8));
  ASSERT_EQ(test.fabric.notes(0).size(), 1U);
  EXPECT_TRUE(mentions(test.fabric.notes(0)[0], "fake0:1 reported \"port error\""));

  const operation& receive = test.receive(0, 1, 8);
  test.fabric.device(0).raise(IBV_EVENT_DEVICE_FATAL);
  test.job().settle();
  EXPECT_TRUE(mentions(failure_of(receive), "local catastrophic error"));
}

TEST(closing, waits_for_the_peers_goodbye_but_not_for_ever) {
  for (const bool answered : {true, false}) {
    rig test(2, host{});
    ASSERT_TRUE(test.transfer(0, 1, 8));
    test.fabric.transport(0).close();
    test.job().settle();
    EXPECT_FALSE(test.fabric.transport(0).closed());
    if (answered) test.fabric.transport(1).close();
    answered ? test.job().settle() : test.wait(6s);
    EXPECT_TRUE(test.fabric.transport(0).closed());
    EXPECT_EQ(test.fabric.transport(1).closed(), answered);
  }
}

TEST(an_old_kernel, gets_fork_protection_and_no_cache) {
  fake::set_fork_status(IBV_FORK_DISABLED);
  rig test(2, host{});
  EXPECT_EQ(ibv_is_fork_initialized(), IBV_FORK_ENABLED);
  fake::set_fork_status(IBV_FORK_UNNEEDED);
  const std::size_t pool = test.counted(0).regions;
  EXPECT_TRUE(test.transfer(0, 1, 100 * kib));
  EXPECT_EQ(test.counted(0).regions, pool);
}

}  // namespace
}  // namespace onward::verbs_test
