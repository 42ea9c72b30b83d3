// Random programs, with collectives and with ranks frozen at random, on cramped and real devices.

#include "rig.hpp"
#include "simulator/matching_model.hpp"
#include "simulator/seeds.hpp"

namespace onward::verbs_test {
namespace {

host random_host(simulator::dice& choose) {
  host made;
  made.device.max_qp_wr = choose.one_of({2, 4, 16, 1024});
  made.device.max_cqe = choose.one_of({16, 64, 4096});
  made.device.shared_queues = choose.percent(75) || made.device.max_qp_wr == 2;
  made.settings.shared_queue = true;
  made.device.max_inline = choose.one_of({0, 1, 7, 60, 256});
  made.device.max_message = choose.one_of({16 * kib, 1024 * mib});
  made.device.responder_depth = choose.one_of({0, 1, 16, 16});
  made.device.mtu = choose.one_of({IBV_MTU_1024, IBV_MTU_4096});
  made.device.lock_limit = made.settings.pin_limit = choose.one_of({64 * kib, mib, 64 * mib});
  made.settings.cache = false;  // The simulator frees its buffers without telling the devices.
  const std::size_t period = choose.one_of({3, 7, 1000});
  made.device.refuses_registration = [=](std::size_t nth) { return nth > 4 && nth % period == 0; };
  return made;
}

void run_random_program(const std::vector<host>& hosts, simulator::dice& choose,
                        const job_shape& shape) {
  const simulator::program code = simulator::program::random(
      choose, {.ranks = static_cast<int>(hosts.size()),
               .length = 60,
               .large_size = choose.one_of({3 * kib, 3 * kib, 20 * kib, 20 * kib, 280 * kib}),
               .collective_chance = 10});
  rig test(hosts, shape);
  test.fabric.datagrams_to_lose = choose.one_of({0, 5});
  test.fabric.late_completions = choose.percent(30);
  simulator::execution run(code, test.job(), shape.seed);
  for (const std::string& breach : simulator::check_matching(code, run.run())) {
    ADD_FAILURE() << breach;
  }
}

TEST(random_programs, match_the_model) {
  simulator::for_each_seed(120, [&](std::uint64_t seed) {
    simulator::dice choose(seed);
    std::vector<host> hosts(choose.between(2, 6));
    const ibv_transport_type transport =
        choose.percent(25) ? IBV_TRANSPORT_IWARP : IBV_TRANSPORT_IB;
    for (host& each : hosts) {
      each = random_host(choose);
      each.device.transport = transport;
    }
    run_random_program(hosts, choose, {seed});
  });
}

TEST(random_programs, match_the_model_on_each_adapter_with_and_without_dead_paths) {
  for (const char* adapter : {"mlx5", "mlx5_roce", "mlx4", "cxgb4"}) {
    SCOPED_TRACE(adapter);
    simulator::for_each_seed(8, [&](std::uint64_t seed) {
      simulator::dice choose(seed);
      std::vector<host> hosts(choose.between(2, 6), {fake::profile(adapter), {.cache = false}});
      for (host& each : hosts) {
        if (seed % 2 == 0 && choose.percent(30)) each.device.island = 1;
        if (seed % 2 == 0 && choose.percent(30)) each.device.max_qp = 3;
      }
      run_random_program(hosts, choose, {.seed = seed, .has_fallback = true});
    });
  }
}

}  // namespace
}  // namespace onward::verbs_test
