// Every name in the table of options does what its row says.
#include "option_table.hpp"

#include <gtest/gtest.h>

#include <set>

#include "outcome.hpp"
#include "text_file.hpp"

namespace onward::mpiexec {
namespace {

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
    {"I_MPI_OFFLOAD_PIN", {"1", "choose GPUs in a script"}},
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

void check(const option_row& row, const example& with, const std::string& effect) {
  for (const std::string& name : split(row.names, " ")) {
    for (const std::string& got : outcomes(name, with)) {
      EXPECT_NE(got.find(effect), std::string::npos) << name << " gave " << got;
    }
  }
}

using option_rows = with_files;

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

}  // namespace
}  // namespace onward::mpiexec
