// Every name in the table of options does what its row says.
#include "option_table.hpp"

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <set>

#include <fmt/format.h>

#include "failure.hpp"
#include "placement.hpp"
#include "text_file.hpp"

namespace onward::mpiexec {
namespace {

// All that a command line comes to, as text. Each host has two sockets of two cores of two threads.
std::string outcome(const words& arguments, const words& environment) {
  try {
    options job = parse_options(arguments, environment);
    if (job.programs.empty()) return fmt::format("action={}", static_cast<int>(job.wanted));
    const job_plan plan = place_ranks(job, {{"a", 2}, {"localhost", 2}},
                                      assume_topology(synthetic_topology("pack:2 core:2 pu:2")));
    std::string text = "seats";
    for (const seat& each : plan.seats) {
      text += ' ' + plan.hosts[each.host] + describe_cpus(each.cpus);
    }
    text += "; without=" + join(job.ignored_allocations, ",");
    job.notes.insert(job.notes.end(), plan.notes.begin(), plan.notes.end());
    const output_style& style = job.output;
    const std::pair<const char*, bool> switches[] = {{"redirect", job.settings.redirect_mpi},
                                                     {"oversubscribe", job.may_oversubscribe},
                                                     {"map", job.show_map},
                                                     {"hosts", job.show_hosts},
                                                     {"bindings", job.show_bindings},
                                                     {"stacks", job.show_stacks},
                                                     {"stamps", style.time_stamps},
                                                     {"merge", style.merge_errors},
                                                     {"only", style.files_only}};
    for (const auto& [name, on] : switches) text += fmt::format("; {}={:d}", name, on);
    for (const program& what : plan.programs) {
      text += fmt::format("; runs {} in {} by {} with {}", join(what.arguments, " "),
                          what.directory, what.search_path, join(what.variables, " "));
    }
    return text + fmt::format(
                      "; action={}; prefix={}; universe={}; exported={}; interface={}; engine={}; "
                      "launcher={}; shell={}; ssh={}; srun={}; either={}; stdin={}; label={}; "
                      "out={}; err={}; timeout={}; notes={};",
                      static_cast<int>(job.wanted), job.settings.prefix,
                      job.universe_size.value_or(0), join(job.exported.value_or(words{"all"}), ","),
                      job.interface, job.engine, job.launcher, job.remote_shell,
                      join(job.shell_arguments, "|"), join(job.srun_arguments, "|"),
                      join(job.launcher_arguments, "|"), job.settings.stdin_rank, style.label,
                      style.out_file, style.err_file, job.timeout_seconds, join(job.notes, "|"));
  } catch (const failure& cause) {
    return cause.what();
  }
}

struct example {
  const char* values;
  const char* effect;
  const char* before = "";  // Other flags, which give it something to change.
  const char* program = "p";
};

// For each row that is obeyed, by its first name.
const std::map<std::string, example> examples = {
    {"-n", {"1", "seats a0-7;"}},
    {"-configfile", {"programs", "runs q 1 in", "", ""}},
    {"-wdir", {"d", "in d by"}},
    {"-path", {"d", "by d with"}},
    {"-gwdir", {"d", "in d by"}},
    {"-gpath", {"d", "by d with"}},
    {"ras", {"^slurm", "without=slurm;"}},
    {"-rmk", {"user", "without=all;"}},
    {"rmaps_base_oversubscribe", {"1", "oversubscribe=1", "HYDRA_MAPPING=slot:nooversubscribe"}},
    {"mca_base_env_list_delimiter", {",", "with A=1 B=2;", "--mca mca_base_env_list A=1,B=2"}},
    {"pml", {"ucx", "with ;", "--mca btl self,vader"}},
    {"-prefix", {"d", "prefix=d;"}},
    {"-no-redirect", {"", "redirect=0"}},
    {"-hostfile", {"hosts", "seats c0-3 b0-7 c4-7;", "--map-by seq"}},
    {"-default-hostfile", {"hosts", "seats c0-3 c4-7 b0-7;"}},
    {"-host", {"c", "seats c0-7;"}},
    {"-hosts", {"c", "seats c0-7;"}},
    {"-ppn", {"1", "seats a0-7 localhost0-7;"}},
    {"-pernode", {"", "seats a0-7 localhost0-7;"}},
    {"orte_set_default_slots", {"2", "c6-7 b0-3 b4-7;", "-f hosts"}},
    {"-nolocal", {"", "seats a0-3 a4-7;"}},
    {"-nooversubscribe", {"", "leaves room for 4", "-n 5"}},
    {"-oversubscribe", {"", "oversubscribe=1", "HYDRA_MAPPING=slot:nooversubscribe"}},
    {"-usize", {"9", "universe=9"}},
    {"-map-by", {"core", "seats a0-1 a2-3 l"}},
    {"-bynode", {"", "seats a0-3 localhost0-3 a4-7"}},
    {"-byslot", {"", "seats a0-3 a4-7", "HYDRA_MAPPING=node"}},
    {"-bycore", {"", "seats a0-1 a2-3 l"}},
    {"-ppr", {"2:socket", "seats a0-3 a0-3 a4-7 a4-7 l"}},
    {"-bysocket", {"", "seats a0-1 a4-5", "--bind-to core"}},
    {"-npersocket", {"2", "seats a0-3 a0-3 a4-7 a4-7 l"}},
    {"rmaps", {"seq", "seats c0-3 b0-7 c4-7;", "-f hosts"}},
    {"-rankfile", {"ranks", "seats c6-7 a0-1;"}},
    {"-rank-by", {"node", "seats a0-3 localhost0-3 a4-7"}},
    {"-bind-to", {"hwthread", "seats a0 a1 l"}},
    {"-bind-to-core", {"", "seats a0-1 a2-3 l"}},
    {"-bind-to-socket", {"", "seats a0-3;", "-n 1"}},
    {"-bind-to-none", {"", "seats a a l"}},
    {"-cpu-bind", {"list:1,2:5", "seats a1-2 a5 l"}},
    {"-cpus-per-proc", {"1", "seats a0-1 a2-3 l"}},
    {"-cpu-set", {"1,3", "seats a2-3,6-7 a2-3,6-7 l"}},
    {"-use-hwthread-cpus", {"", "seats a0-2 a4-6 l", "-d 3"}},
    {"I_MPI_PIN", {"off", "seats a a l"}},
    {"I_MPI_PIN_DOMAIN", {"2:compact", "seats a0-1 a2-3 l"}},
    {"I_MPI_PIN_PROCESSOR_LIST", {"7,2", "seats a7 a2 l"}},
    {"I_MPI_PIN_ORDER", {"scatter", "seats a0-1 a4-5 l", "I_MPI_PIN_DOMAIN=core"}},
    {"I_MPI_PIN_CELL", {"unit", "seats a0 a1 l", "-d 1"}},
    {"-membind", {"interleave:0", "start the program with numactl"}},
    {"-x", {"A=1", "with A=1;"}},
    {"-genv", {"A 1", "with A=1;"}},
    {"-env", {"A 1", "with A=1;"}},
    {"mca_base_env_list", {"A=1;B=2", "with A=1 B=2;"}},
    {"-genvlist", {"A,B", "exported=A,B;"}},
    {"-genvnone", {"", "exported=;"}},
    {"-genvall", {"", "exported=all;", "HYDRA_ENV=none"}},
    {"HYDRA_ENV", {"none", "exported=;"}},
    {"-mca", {"btl tcp", "ONWARD_TRANSPORTS=tcp"}},
    {"-am", {"tuning", "with ONWARD_TRANSPORTS=tcp A=1 ONWARD_VERBS_CACHE=0;"}},
    {"btl", {"self,vader", "ONWARD_TRANSPORTS=shm;"}},
    {"I_MPI_FABRICS", {"shm:tcp", "ONWARD_TRANSPORTS=shm,tcp;"}},
    {"mtl", {"ofi", "ONWARD_PREFER_OFI=1;"}},
    {"-iface", {"ib0", "interface=ib0"}},
    {"btl_tcp_if_include", {"ib0", "ONWARD_TCP_INTERFACES=ib0;"}},
    {"I_MPI_TCP_NETMASK", {"ib:eth1:10.0.0.0/8", "ONWARD_TCP_INTERFACES=ib*,eth1,10.0.0.0/8;"}},
    {"btl_tcp_if_exclude", {"lo,ib0", "ONWARD_TCP_INTERFACES=^lo,ib0;"}},
    {"oob_tcp_if_include", {"ib0", "interface=ib0;"}},
    {"oob_tcp_if_exclude", {"ib0", "interface=^ib0;"}},
    {"btl_openib_if_include", {"mlx5_0:1,mlx5_1", "ONWARD_VERBS_DEVICE=mlx5_0:1,mlx5_1;"}},
    {"btl_openib_gid_index", {"3", "ONWARD_VERBS_GID=3;"}},
    {"btl_openib_pkey", {"32769", "ONWARD_VERBS_PKEY=0x8001;"}},
    {"btl_openib_ib_service_level", {"3", "ONWARD_VERBS_SERVICE_LEVEL=3;"}},
    {"mpi_leave_pinned", {"0", "ONWARD_VERBS_CACHE=0;"}},
    {"oob_tcp_dynamic_ipv4_ports", {"5000:5100", "ONWARD_TCP_PORTS=5000-5100"}},
    {"btl_tcp_port_min_v4", {"5000", "ONWARD_TCP_PORTS=5000-65535;"}},
    {"btl_tcp_port_range_v4", {"10", "PORTS=5000-5009;", "--mca btl_tcp_port_min_v4 5000"}},
    {"pml_ob1_use_early_completion", {"1", "never completes a send early"}},
    {"-engine", {"hydra", "engine=hydra"}},
    {"-launcher", {"srun", "launcher=slurm"}},
    {"-launcher-exec", {"rsh", "shell=rsh"}},
    {"plm_rsh_disable_qrsh", {"", "launcher=ssh", "PE_HOSTFILE=pe"}},
    {"plm_rsh_args", {"'-p 22'", "ssh=-p|22;"}},
    {"plm_slurm_args", {"--gres=none", "srun=--gres=none;"}},
    {"-bootstrap-exec-args", {"'-p 22'", "either=-p|22;"}},
    {"-stdin", {"none", "stdin=-1"}},
    {"-l", {"", "label=[%l] ;"}},
    {"-prepend-pattern", {"%r:", "label=%r:;"}},
    {"-timestamp-output", {"", "stamps=1"}},
    {"-merge-stderr-to-stdout", {"", "merge=1"}},
    {"-output-filename", {"5%", "out=5%%/%j/rank.%R/stdout;"}},
    {"-outfile-pattern", {"o.%r", "out=o.%r;"}},
    {"-errfile-pattern", {"e.%r", "err=e.%r;"}},
    {"-output", {"timestamp,merge,file=f:nocopy", "stamps=1; merge=1; only=1"}},
    {"-timeout", {"90", "timeout=90;"}},
    {"-get-stack-traces", {"", "stacks=1"}},
    {"-with-ft", {"mpi", "ONWARD_RECOVERY=1"}},
    {"-enable-recovery", {"", "ONWARD_RECOVERY=1"}},
    {"-disable-recovery", {"", "with ;", "--with-ft ulfm"}},
    {"orte_abort_on_non_zero_status", {"0", "use --with-ft ulfm"}},
    {"I_MPI_OFI_PROVIDER", {"efa", "FI_PROVIDER=efa ONWARD_PREFER_OFI=1;"}},
    {"mtl_ofi_provider_include", {"efa", "FI_PROVIDER=efa;"}},
    {"btl_vader_single_copy_mechanism", {"none", "ONWARD_SHM_ATTACH=never;"}},
    {"-runtime-options", {"donotlaunch,timeout=1:30", "timeout=90;"}},
    {"-check", {"", "ONWARD_CHECK=1"}},
    {"-profile", {"", "ONWARD_PROFILE=1"}},
    {"-display-map", {"", "map=1"}},
    {"-display-allocation", {"", "hosts=1"}},
    {"-report-bindings", {"", "bindings=1"}},
    {"-display", {"map,bind", "map=1; hosts=0; bindings=1"}},
    {"-dry-run", {"", "action=1"}},
    {"-version", {"", "action=4"}},
    {"-help", {"", "action=2"}},
    {"-help-all", {"", "action=3"}},
};

// The outcome of each way to give a name, or with no name, of the example's other flags alone.
words outcomes(std::string name, const example& with) {
  const words values = shell_words(with.values);
  const std::string value = values.empty() ? "1" : values[0];
  const auto run = [&](const words& flags, const std::string& variable) {
    words arguments = shell_words(with.before);
    words environment{variable};
    if (!arguments.empty() && !arguments[0].starts_with('-')) {
      environment.push_back(std::exchange(arguments, {})[0]);
    }
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    if (*with.program != 0) arguments.emplace_back(with.program);
    return outcome(arguments, environment);
  };
  if (name.empty()) return {run({}, "")};
  if (name.starts_with('[')) name = "coll_tuned_priority";
  std::ranges::replace(name, '*', name == lower(name) ? 'x' : 'X');
  if (name.starts_with('-')) {
    words flags = values;
    flags.insert(flags.begin(), name);
    const std::string with_one_dash = run(flags, "");
    flags[0] = '-' + name;
    return {with_one_dash, run(flags, "")};
  }
  if (name != lower(name)) return {run({}, name + '=' + value), run({"-genv", name, value}, "")};
  return {run({"--mca", name, value}, ""), run({}, "OMPI_MCA_" + name + '=' + value),
          run({}, "PRTE_MCA_" + name + '=' + value)};
}

class option_rows : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(::mkdtemp(scratch_.data()), nullptr);
    std::filesystem::current_path(scratch_);
    std::ofstream("programs") << "-n 1 p\n-n 1 q 1\n";
    std::ofstream("hosts") << "c\nb\nc\n";
    std::ofstream("ranks") << "rank 1=+n0 slot=0\nrank 0=c slot=1:1\n";
    std::ofstream("tuning") << "btl = tcp # no more\n-x A=1 --mca mpi_leave_pinned 0\n";
  }
  void TearDown() override {
    std::filesystem::current_path("/");
    std::filesystem::remove_all(scratch_);
  }

  static void check(const option_row& row, const example& with, const std::string& effect) {
    for (const std::string& name : split(row.names, " ")) {
      for (const std::string& got : outcomes(name, with)) {
        EXPECT_NE(got.find(effect), std::string::npos) << name << " gave " << got;
      }
    }
  }

 private:
  std::string scratch_ = testing::TempDir() + "option_rows.XXXXXX";
};

TEST_F(option_rows, are_treated_as_they_say) {
  for (const option_row& row : option_table()) {
    const example plain{row.values.empty() ? "" : "1", ""};
    if (row.kind == treatment::granted) check(row, plain, "timeout=0; notes=;");
    if (row.kind == treatment::noted) check(row, plain, "timeout=0; notes=ignoring ");
    if (row.kind == treatment::refused) check(row, plain, "supported: " + std::string(row.text));
    if (row.kind != treatment::obeyed) continue;
    const auto found = examples.find(split(row.names, " ")[0]);
    ASSERT_NE(found, examples.end()) << row.names << " needs an example";
    const example& with = found->second;
    EXPECT_EQ(outcomes("", with)[0].find(with.effect), std::string::npos)
        << row.names << " changes nothing";
    check(row, with, with.effect);
  }
}

TEST_F(option_rows, have_names_of_their_own) {
  std::set<std::string> seen;
  for (const option_row& row : option_table()) {
    for (const std::string& name : split(row.names, " ")) {
      EXPECT_TRUE(seen.insert(name).second) << name;
    }
  }
}

TEST_F(option_rows, give_way_to_the_command_line) {
  const std::string got =
      outcome({"-hosts", "z", "--timeout", "5", "--bind-to", "none", "p"},
              {"HYDRA_HOST_FILE=missing", "MPIEXEC_TIMEOUT=9", "HYDRA_BINDING=core"});
  EXPECT_TRUE(got.starts_with("seats z;") && got.find("timeout=5;") != std::string::npos) << got;
}

struct line_case {
  const char* environment;
  const char* line;
  const char* effect;
};

void check_lines(std::initializer_list<line_case> cases) {
  for (const auto& [environment, line, effect] : cases) {
    const std::string got = outcome(shell_words(line), shell_words(environment));
    EXPECT_NE(got.find(effect), std::string::npos) << environment << ' ' << line << " gave " << got;
  }
}

TEST_F(option_rows, take_the_last_word_on_a_setting) {
  std::filesystem::create_directory(".openmpi");
  std::ofstream(".openmpi/mca-params.conf") << "btl = tcp,self\n";
  check_lines({
      {"OMPI_MCA_mpi_ft_enable=1", "--mca mpi_ft_enable 0 p", "with ;"},
      {"OMPI_MCA_rmaps_base_no_oversubscribe=1", "--mca rmaps_base_no_oversubscribe 0 -n 9 p",
       "oversubscribe=1"},
      {"I_MPI_PIN_PROCESSOR_LIST=0,1", "-genv I_MPI_PIN_PROCESSOR_LIST 4,5 p", "seats a4 a5"},
      {"I_MPI_PIN=0", "-genv I_MPI_PIN 1 -genv I_MPI_PIN_DOMAIN core p", "seats a0-1 a2-3"},
      {"I_MPI_FABRICS=tcp", "-genv I_MPI_FABRICS shm:ofi p",
       "with I_MPI_FABRICS=shm:ofi ONWARD_PREFER_OFI=1;"},
      {"MPIEXEC_PORT_RANGE=1:2", "-genv MPIEXEC_PORT_RANGE 3:4 p", "ONWARD_TCP_PORTS=3-4 "},
      {"I_MPI_PERHOST=allcores", "-hosts a -ppn 1 p", "seats a0-7;"},
      {"HOME=.", "p", "with ONWARD_TRANSPORTS=tcp;"},
      {"HOME=. OMPI_MCA_btl=vader", "p", "with ONWARD_TRANSPORTS=shm;"},
      {"HOME=. ONWARD_TRANSPORTS=verbs", "p", "with ;"},
      {"OMPI_MCA_btl=tcp ONWARD_TRANSPORTS=verbs", "p", "btl=tcp, as ONWARD_TRANSPORTS is set"},
      {"OMPI_MCA_btl=tcp ONWARD_TRANSPORTS=tcp", "p", "notes=;"},
      {"ONWARD_TRANSPORTS=verbs", "--mca btl tcp p", "with ONWARD_TRANSPORTS=tcp;"},
      {"MPIEXEC_PORT_RANGE=1:2 OMPI_MCA_btl_tcp_port_min_v4=5 ONWARD_TCP_PORTS=3-4", "p", "with ;"},
      {"OMPI_MCA_rmaps_base_mapping_policy=slot:PE=2", "--map-by core -n 2 p", "seats a0-1 a2-3;"},
      {"", "--mca btl ^vader,tcp,openib,uct --mca pml ucx p", "with ;"},
      {"OMPI_MCA_pml=ucx", "--mca btl tcp --mca pml ^ucx p", "with ONWARD_TRANSPORTS=tcp;"},
  });
}

TEST_F(option_rows, say_where_the_other_launchers_would_differ) {
  std::ofstream("turns") << "a\nb\na\nb\n";
  std::ofstream("bare") << "a\nb\n";
  check_lines({
      {"", "-f turns p", "add --map-by cycle"},
      {"", "-hosts a,b -ppn 2 -n 8 p", "add --map-by cycle"},
      {"", "-hosts a,b -ppn 2 -n 4 p", "notes=;"},
      {"", "-f turns --map-by cycle --bind-to none p", "seats a b a b;"},
      {"HYDRA_MAPPING=cycle", "-hosts a:2,b --bind-to none -n 4 p : -n 3 q",
       "seats a a b a a b a;"},
      {"", "-hosts a,b,a,b p", "add --map-by cycle"},
      {"", "--hostfile bare p", "not one for each core"},
      {"", "--hostfile bare -n 2 p", "notes=;"},
      {"", "--hostfile turns p", "notes=;"},
      {"", "--hostfile bare -n 1 -host c p", "c is not in the host file"},
      {"", "--map-by ppr:1:socket -n 5 p", "places 4 of 5 ranks"},
      {"", "-N 1 -n 3 p", "places 2 of 3 ranks"},
      {"", "-N 1 -n 2 p", "notes=;"},
      {"", "-x UCX_NET_DEVICES=mlx5_0:1 p", "ignoring UCX_NET_DEVICES=mlx5_0:1; set ONWARD_"},
      {"UCX_LOG_LEVEL=info FI_PROVIDER=efa MPICH_CC=cc", "p", "notes=;"},
      {"", "-envnone p : q", "-envnone holds for all programs"},
      {"", "--mca btl_tcp_if_include lo --mca btl_tcp_if_exclude docker0 p", "not both"},
      {"I_MPI_OFFLOAD_DEVICES=0", "p", "; and unset it"},
  });
}

TEST_F(option_rows, obey_the_rarer_forms) {
  check_lines({
      {"", "--bind-to none -hosts a,b -n 2 -ppn 1 p : -n 4 -ppn 2 q", "seats a b a a b b;"},
      {"I_MPI_PERHOST=allcores", "-hosts a p", "seats a0-1 a2-3 a4-5 a6-7;"},
      {"I_MPI_PIN_PROCESSOR_LIST=allcores:map=scatter", "p", "seats a0-1 a4-5 l"},
      {"", "--bind-to cpu-list:ordered --cpu-list 3,1 p", "seats a6-7 a2-3 l"},
      {"", "--map-by socket --rank-by socket:span -hosts a:3,b p", "seats a0-3 a4-7 b0-3 a0-3;"},
      {"", "--map-by socket --rank-by core:span -hosts a:3,b p", "seats a0-3 a0-3 a4-7 b0-3;"},
      {"", "--map-by socket --rank-by l3cache:span p", "name different objects"},
      {"", "--rank-by node:span p", "seats a0-3 localhost0-3 a4-7"},
      {"", "--rank-by frob:slot p", "--rank-by takes"},
      {"", "--set-env A=1 p", "with A=1;"},
      {"", "--mca btl_openib_pkey 0x8002 p", "ONWARD_VERBS_PKEY=0x8002;"},
      {"A_1=1 B=2", "-genvnone -x A_* p", "exported=A_1;"},
      {"A=1", "-genvnone -x A p", "with A=1;"},
      {"HYDRA_ENV=NONE", "p", "exported=;"},
      {"", "--map-by pe-list=3,1:ordered --bind-to core p", "seats a6-7 a2-3 l"},
      {"", "--cpu-bind mask:0x6:A0 p", "seats a1-2 a5,7 l"},
      {"", "--output-filename d:nojobid p", "out=d/rank.%R/stdout;"},
      {"", "--output dir=d:NOJOBID:nocopy p", "out=d/rank.%R/stdout;"},
      {"", "--mca btl_vader_single_copy_mechanism emulated p", "ONWARD_SHM_ATTACH=never;"},
      {"", "-usize INFINITE p", "notes=ignoring -usize INFINITE"},
      {"I_MPI_FABRICS=shm:ofi I_MPI_OFI_PROVIDER=tcp", "p", "ONWARD_TRANSPORTS=shm,tcp;"},
  });
}

TEST_F(option_rows, pin_as_intel_mpi_does) {
  check_lines({
      {"I_MPI_PIN_DOMAIN=[0x6,A0]", "p", "seats a1-2 a5,7 l"},
      {"I_MPI_PIN_DOMAIN=[3,0]", "p", "takes masks that each hold a CPU"},
      {"I_MPI_PIN_DOMAIN=[3,g]", "p", "takes masks in hexadecimal"},
      {"I_MPI_PIN_ORDER=bunch", "-genv I_MPI_PIN_DOMAIN core p", "seats a0-1 a4-5 l"},
      {"I_MPI_PIN_ORDER=scatter", "-rr -genv I_MPI_PIN_DOMAIN core p",
       "seats a0-1 localhost0-1 a4-5 l"},
      // A program's variables are its own.
      {"", "-hosts a -env I_MPI_PIN 0 -n 1 p : -n 2 q", "seats a a0-3 a4-7;"},
      {"", "-hosts a -env I_MPI_PIN_PROCS 7 -n 1 p : -env I_MPI_PIN_PROCS 1,2 -n 2 q",
       "seats a7 a1 a2;"},
      {"", "-hosts a,b -env I_MPI_PIN_PROCS 7 -n 1 p : -n 1 q", "seats a7 b0-7;"},
      {"I_MPI_PIN_PROCS=5,6", "-hosts a -n 1 p : -n 1 q", "seats a5 a6;"},
  });
}

TEST_F(option_rows, keep_the_lines_of_a_file_of_programs_apart) {
  std::ofstream("first") << "-x A=1 -n 1 p\n-n 2 q\n";
  std::ofstream("second") << "-x A=1\n-n 1 p\n-hostfile other -n 2 q\n";
  std::ofstream("other") << "d\n";
  check_lines({
      {"", "--app first", "with A=1; runs q in  by  with ;"},
      {"", "--app second", "with A=1; runs q in  by  with A=1;"},
      {"", "--bind-to none -hostfile hosts --map-by seq --app first", "seats c b c;"},
      {"", "--bind-to none -hostfile hosts --app second", "seats c d d;"},
  });
}

TEST_F(option_rows, read_files_of_programs) {
  const auto read = [](const std::string& contents) {
    std::ofstream("file") << contents;
    return outcome({"-wdir", "d", "--app", "file"}, {});
  };
  const std::string clean = read("-genv A 1\n-n 1 p 'x y'\n-n 2 -env B 2 q\n");
  EXPECT_NE(clean.find("runs p x y in d by  with A=1; runs q in d by  with A=1 B=2;"),
            std::string::npos)
      << clean;
  for (const char* form :
       {"\xef\xbb\xbf# jobs\r\n-genv A 1\r\n\r\n\t-n 1  p \"x y\" # one\r\n-n 2 -env B 2 q",
        "-genv A=1 -n 1 p x\\ y :\n-n\xc2\xa0"
        "2 \\\n  -env B=2 q\n",
        "-genv A 1 -n 1 p 'x y' : -n 2 -env B 2 q\n"}) {
    EXPECT_EQ(read(form), clean) << form;
  }
  EXPECT_EQ(read("p 'x#y' \\\n z\n"), read("p 'x#y' z # \\\n\n"));
  EXPECT_EQ(read("p x \\"), read("p x\n"));
  EXPECT_EQ(read("p x\\\\\nq\n"), read("p 'x\\' : q\n"));
  const std::pair<const char*, const char*> faults[] = {
      {"p x#y \\\n z\n", "file:1: the line ends with a backslash"},
      {"-n 1 p\n-n 1 q 'x\n", "file:2: '-n 1 q 'x' has a quotation mark"},
      {"-n 1 p\n\n-n 2\nq\n", "file:3: a count of ranks has no program"},
      {"-n 1 --frob p\n", "file:1: unknown option"},
      {"--app file\n", "file:1: one file of programs cannot name another"},
      {"# none\n", "file: no programs"},
  };
  for (const auto& [contents, cause] : faults) {
    EXPECT_TRUE(read(contents).starts_with(cause)) << read(contents);
  }
}

TEST_F(option_rows, name_the_bad_line_of_a_tuning_file) {
  for (const char* line :
       {"btl tcp", "-n 4", "two words = 1", "mca_param_files = file", "rmaps_x = 1"}) {
    std::ofstream("file") << "# first\n" << line;
    EXPECT_TRUE(outcome({"--tune", "file", "p"}, {}).starts_with("file:2: ")) << line;
  }
}

}  // namespace
}  // namespace onward::mpiexec
