#include "options.hpp"

#include <gtest/gtest.h>

#include "describe.hpp"
#include "failure.hpp"
#include "messages.hpp"
#include "placement.hpp"
#include "process/launch_wire.hpp"

namespace onward::mpiexec {
namespace {

surveyor hosts_like(const char* description) {
  return assume_topology(synthetic_topology(description));
}

job_plan plan_of(std::string_view line, const char* host = "pack:2 core:2 pu:2") {
  return place_ranks(parse_options(split(line, " ")), {{"z", 3}}, hosts_like(host));
}

// Each rank's host, which has a one-letter name, or the message of the failure.
std::string placed(std::string_view line) {
  try {
    const job_plan plan = plan_of(line);
    std::string hosts;
    for (const seat& each : plan.seats) hosts += plan.hosts[each.host];
    return hosts;
  } catch (const failure& cause) {
    return cause.what();
  }
}

TEST(options, place_ranks_in_both_dialects) {
  const std::pair<const char*, const char*> cases[] = {
      {"p", "zzz"},
      {"-n 5 p", "zzzzz"},
      {"-n 0 p", "zzz"},
      {"--np=2 --oversubscribe --allow-run-as-root p -n 7", "zz"},
      {"-np 2 -host a,b p", "ab"},
      {"-H a:2,b,a p", "aaab"},
      {"-hosts a,b -n 5 p", "aaabb"},
      {"-hosts a:2,b:2 -n 3 p", "aab"},
      {"-hosts a,b -ppn 3 -n 4 p", "aaab"},
      {"--host a:4,b:4 -npernode 1 p", "ab"},
      {"--host a,b --map-by ppr:2:node p", "aabb"},
      {"--host a:3,b:1 --map-by node p", "abaa"},
      {"--host a,b --map-by node:OVERSUBSCRIBE -n 4 p", "abab"},
      {"-hosts a:2,b:2 -n 1 p : -n 2 q", "aab"},
      {"-hosts a:2,b:2 p : q", "aabb"},
      {"-host b p : -host a:2 q", "baa"},
      {"-hosts a:2,b:3 -host b p", "bbb"},
      {"-hosts a:4,b:4 -host a:1,b:1 p", "ab"},
      {"-n 1 -- -p", "z"},
      {"-H a:0,b -n 2 p", "bb"},
      {"-hosts a:0,b --map-by seq p", "b"},
      {"-hosts a,b --map-by ppr:2:node -n 2 p : -n 2 q", "aabb"},
      {"-H a,b,a --map-by seq p", "aba"},
      // Each host has four cores.
      {"-H a:4,b:4 --map-by slot:PE=2 p", "aabb"},
      {"-H a:4,b:4 -d 3 -n 2 p", "ab"},
      {"-H a:4,b:4 --map-by slot:PE=4 -n 3 p", "aaa"},
      {"-H a:4,b:4 -N 3 -d 2 p", "aaabbb"},
  };
  for (const auto& [line, hosts] : cases) EXPECT_EQ(placed(line), hosts) << line;
}

TEST(options, lose_no_slot_to_the_edge_of_a_socket) {
  EXPECT_EQ(plan_of("-H a:3 --map-by slot:PE=4 p", "pack:2 core:6 pu:1").seats.size(), 3U);
}

TEST(options, place_ranks_alike_in_a_dry_run) {
  options job = parse_options(split("-H a:9,b:9 -d 4 --bind-to hwthread -n 4 p", " "));
  job.skip_binding = true;
  EXPECT_EQ(describe(place_ranks(job, {}, hosts_like("core:4 pu:2")), true),
            "ranks 0-1 on a: p\nranks 2-3 on b: p\n");
}

TEST(options, respect_max_slots) {
  options job = parse_options({"-n", "5", "p"});
  job.hosts = parse_host_file("a slots=1 max_slots=1\nb slots=2 max_slots=4", "nodes");
  EXPECT_EQ(describe(place_ranks(job, {}, hosts_like("pu:1"))),
            "rank 0 on a: p\nranks 1-4 on b: p\n");
  job.programs[0].ranks = 6;
  EXPECT_THROW(place_ranks(job, {}, hosts_like("pu:1")), failure);
}

TEST(options, name_what_is_wrong) {
  const std::pair<const char*, const char*> cases[] = {
      {"", "no program"},
      {"p :", "no program"},
      {"-n", "-n must be followed by N"},
      {"-n -1 p", "not '-1'"},
      {"-n 1 p : -n 0 q", "give 'q' a count"},
      {"-binding pin=1;offset=2 p", "takes pin=, cell=, map="},
      {"-n ./p", "not './p'"},
      {"--frobnicate p", "unknown option '--frobnicate'"},
      {"- p", "unknown option '-'"},
      {"-l=1 p", "takes no value"},
      {"--bind-to moon p", "not 'moon'"},
      {"--map-by ppr:2 p", "not 'ppr:2'"},
      {"-x =1 p", "the name of a variable"},
      {"-f /no/such p", "cannot read the host file '/no/such'"},
      {"-H a:0 p", "no host is left"},
      {"--cpu-set 9 p", "z has only the CPUs 0-3"},
      {"--map-by numa --rank-by socket p", "different objects"},
      {"--map-by seq -n 2 p", "rank 1 has no line"},
      {"--stdin 3 p", "the last rank is 2"},
      {"--nooversubscribe -n 4 p", "room for 3"},
      {"--mca btl=tcp -n 2 p", "not 'btl=tcp -n'"},
      {"--map-by node:2 p", "not 'node:2'"},
      {"--mca btl tcp,^sm p", "'^' may only come first"},
      {"--mca btl ^sm,tcp,openib p", "excludes every transport"},
  };
  for (const auto& [line, cause] : cases) {
    EXPECT_NE(placed(line).find(cause), std::string::npos) << line << " gave " << placed(line);
  }
}

TEST(options, translate_mca_settings) {
  struct row {
    const char* setting;
    words variables;
    std::size_t notes;
  };
  const row rows[] = {
      {"btl tcp,self", {"ONWARD_TRANSPORTS=tcp"}, 0},
      {"btl self,openib,vader,sm", {"ONWARD_TRANSPORTS=shm,verbs"}, 0},
      {"btl ^openib,uct", {"ONWARD_TRANSPORTS=shm,tcp"}, 0},
      {"btl gm,tcp", {"ONWARD_TRANSPORTS=tcp"}, 1},
      {"btl self", {}, 1},
      {"btl_tcp_if_include eth0", {"ONWARD_TCP_INTERFACES=eth0"}, 0},
      {"mpi_leave_pinned 0", {"ONWARD_VERBS_CACHE=0"}, 0},
      {"pml_ob1_use_early_completion 0", {}, 0},
      {"pml_ob1_use_early_completion 1", {}, 1},
      {"pml ucx", {}, 1},
  };
  for (const row& each : rows) {
    const options job = parse_options(split("--mca " + std::string(each.setting) + " p", " "));
    EXPECT_EQ(job.variables, each.variables) << each.setting;
    EXPECT_EQ(job.notes.size(), each.notes) << each.setting;
  }
}

TEST(messages, survive_their_encoding) {
  namespace wire = detail::launch_wire;
  orders::start_job sent;
  sent.programs = plan_of("-x A=. p 1 : -wdir d q").programs;
  sent.programs[0].arguments.emplace_back("");
  sent.settings.stdin_rank = -1;
  const std::string bytes = wire::encode(order(sent));
  const auto got = std::get<orders::start_job>(wire::decode<order>(bytes));
  EXPECT_EQ(got.programs.at(0).arguments, (words{"p", "1", ""}));
  EXPECT_EQ(got.programs.at(1).directory, "d");
  EXPECT_EQ(got.settings.stdin_rank, -1);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_THROW(wire::decode<order>(bytes.substr(0, size)), std::runtime_error) << size;
  }
}

// Each rank's CPUs, or "-".
std::string bound(std::string_view line, const char* host) {
  words lists;
  for (const seat& each : plan_of(line, host).seats) {
    lists.push_back(each.cpus.empty() ? "-" : describe_cpus(each.cpus));
  }
  return join(lists, " ");
}

// placement-cases has the lines that Open MPI takes too.
TEST(binding, follows_the_kernels_numbers) {
  const char* host = "pack:2 core:2 pu:2(indexes=0,4,1,5,2,6,3,7)";
  const std::pair<const char*, const char*> cases[] = {
      {"-n 2 p", "0-1,4-5 2-3,6-7"},
      {"-n 3 p", "0,4 1,5 2,6"},
      {"-n 5 p", "- - - - -"},
      {"-n 2 --bind-to core p", "0,4 1,5"},
      {"-n 3 --bind-to hwthread p", "0 4 1"},
      {"-n 2 --map-by core --bind-to hwthread p", "0 1"},
      {"-n 3 --map-by core --bind-to socket p", "0-1,4-5 0-1,4-5 2-3,6-7"},
      {"-n 1 --bind-to core:3 p", "0-2,4-6"},
      {"-n 2 --bind-to core:3 p", "- -"},
      {"-n 5 --bind-to core:overload-allowed p", "0,4 1,5 2,6 3,7 0,4"},
      {"-n 3 --bind-to socket p", "0-1,4-5 0-1,4-5 2-3,6-7"},
      {"-n 3 --bind-to user:0+2,7 p", "0,2 7 0,2"},
      {"-n 2 -map-by core:2 p", "0-1,4-5 2-3,6-7"},
      {"-n 3 -bind-to core -map-by core:2 --rank-by slot p", "0,4 2,6 1,5"},
      {"-n 2 -bind-to hwthread:3 -map-by hwthread:4 p", "0-1,4 2-3,6"},
      {"-n 2 --map-by core:pe=2 p", "0-1,4-5 2-3,6-7"},
      {"-n 4 --map-by ppr:2:socket --rank-by socket --bind-to core p", "0,4 2,6 1,5 3,7"},
      {"-n 1 --bind-to core p : -n 1 --map-by slot:pe=2 q", "0,4 2-3,6-7"},
      {"-n 1 p : --bind-to none -n 1 q", "- -"},
      {"-x OMP_NUM_THREADS=4 -genv I_MPI_PIN_DOMAIN omp -n 2 p", "0-1,4-5 2-3,6-7"},
      {"-genv I_MPI_PIN_DOMAIN omp -genv OMP_NUM_THREADS 2 -n 2 p", "0,4 1,5"},
  };
  for (const auto& [line, cpus] : cases) EXPECT_EQ(bound(line, host), cpus) << line;
}

TEST(binding, gives_each_rank_a_domain_of_its_own) {
  const std::string line = "-n 4 -genv I_MPI_PIN_DOMAIN numa -genv I_MPI_PIN_ORDER ";
  const char* host = "pack:2 numa:2 core:2 pu:1";
  EXPECT_EQ(bound(line + "bunch p", host), "0-1 2-3 4-5 6-7");
  EXPECT_EQ(bound(line + "scatter p", host), "0-1 4-5 2-3 6-7");
}

TEST(binding, has_no_limit_on_cpus) {
  EXPECT_EQ(bound("-n 2 p", "pack:2 core:600 pu:2"), "0-1199 1200-2399");
}

}  // namespace
}  // namespace onward::mpiexec
