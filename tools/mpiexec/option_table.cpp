#include "option_table.hpp"

#include "text_file.hpp"

namespace onward::mpiexec {
namespace {

using in_use = const option_use&;
using enum treatment;
using map_way = mapping::way;
using bind_way = binding::way;

void add_hosts(host_list& to, const std::string& text) {
  const host_list more = parse_host_option(text);
  to.insert(to.end(), more.begin(), more.end());
}

// The two libraries read a list of hosts differently, so a note needs to know whose it is.
void note_dialect(in_use u) {
  const bool hydra =
      is_one_of(u.name, "f machine machines machinelist hosts hostlist ppn perhost grr") ||
      u.name.find("HYDRA") != std::string::npos || u.name == "I_MPI_PERHOST";
  u.job.hydra_hosts |= hydra;
  u.job.open_mpi_hosts |= !hydra && u.name.ends_with("hostfile");
}

void hold_back_variables(in_use u, const words& but) {
  u.job.exported = but;
  if (!u.name.starts_with('g')) u.job.held_back_by = u.spelling;
}

void only_if(in_use u, const char* choices) {
  if (!is_one_of(lower(u.value()), choices)) u.reject(join(split(choices, " "), " or "));
}

// clang-format off
constexpr option_row option_rows[] = {
    // Programs
    {obeyed, "-n -np -c", "N", "Start N ranks; by default, one for each slot",
     [](in_use u) { u.part.ranks = u.value() == "0" ? 0 : u.count(); }},
    {obeyed, "-configfile -app", "FILE", "Read the programs from FILE, one on each line",
     [](in_use u) { u.job.program_file = u.value(); }},
    {obeyed, "-wdir -wd", "DIR", "Run this program in DIR",
     [](in_use u) { u.part.what.directory = u.value(); }},
    {obeyed, "-path", "DIRS", "Look for this program in DIRS before PATH",
     [](in_use u) { u.part.what.search_path = u.value(); }},
    {obeyed, "-gwdir", "DIR", "Run every program in DIR",
     [](in_use u) { u.job.defaults.directory = u.value(); }},
    {obeyed, "-gpath", "DIRS", "Look for every program in DIRS before PATH",
     [](in_use u) { u.job.defaults.search_path = u.value(); }},
    {obeyed, "-prefix", "DIR", "Use the Onward that is installed in DIR on every host",
     [](in_use u) { u.job.settings.prefix = u.value(); }},
    {obeyed, "-no-redirect", "", "Let programs load the MPI library that they were linked with",
     [](in_use u) { u.job.settings.redirect_mpi = false; }},

    // Hosts
    {obeyed, "-hostfile -machinefile -machine -f", "FILE", "Read hosts, as NAME:4 or NAME slots=4",
     [](in_use u) { u.part.host_files.push_back(u.value()); note_dialect(u); }},
    {obeyed, "-default-hostfile orte_default_hostfile prte_default_hostfile HYDRA_HOST_FILE "
     "I_MPI_HYDRA_HOST_FILE", "FILE", "Read hosts from FILE, unless another is named",
     [](in_use u) { u.job.default_host_file = u.value(); note_dialect(u); }},
    {obeyed, "-host -H", "A,B:4", "Run this program on these hosts",
     [](in_use u) { add_hosts(u.part.hosts, u.value()); }},
    {obeyed, "-hosts -hostlist -machines -machinelist", "A,B:4", "Run the job on these hosts",
     [](in_use u) { add_hosts(u.job.hosts, u.value()); note_dialect(u); }},
    {obeyed, "-ppn -npernode -N -perhost -grr I_MPI_PERHOST HYDRA_PPN rmaps_base_n_pernode "
     "rmaps_ppr_n_pernode", "N", "Give each host N slots",
     [](in_use u) { set_ranks_per_host(u); note_dialect(u); }},
    {obeyed, "-pernode rmaps_base_pernode rmaps_ppr_pernode", "", "Give each host one slot",
     [](in_use u) { set_ranks_per_host(u.with_value("1")); }},
    {obeyed, "orte_set_default_slots prte_set_default_slots", "N",
     "Give N slots to a line of a host file that has no count",
     [](in_use u) { u.job.default_slots = u.count(); }},
    {obeyed, "ras", "^LIST", "Take no hosts from these: slurm, tm, lsf or gridengine",
     [](in_use u) {
       if (!u.value().starts_with('^')) return u.ignore("; the batch system is known by its variables");
       u.job.ignored_allocations = split(lower(u.value()), "^,");
       if (std::ranges::count(u.job.ignored_allocations, "pbs") != 0) u.job.ignored_allocations.emplace_back("tm");
     }},
    {obeyed, "-rmk HYDRA_RMK I_MPI_HYDRA_RMK", "user", "Take no hosts from a batch system",
     [](in_use u) {
       if (lower(u.value()) != "user") return u.ignore("; the batch system is known by its variables");
       u.job.ignored_allocations = {"all"};
     }},
    {obeyed, "-nolocal -skip-launch-node rmaps_base_no_schedule_local", "",
     "Run no rank on this host", [](in_use u) { u.job.skip_this_host = true; }},
    {obeyed, "-nooversubscribe rmaps_base_no_oversubscribe", "", "Refuse more ranks than slots",
     [](in_use u) { u.job.may_oversubscribe = false; }},
    {obeyed, "-oversubscribe", "", "Allow them, as is the default",
     [](in_use u) { u.job.may_oversubscribe = true; }},
    {obeyed, "rmaps_base_oversubscribe", "1", "The same",
     [](in_use u) {
       if (!u.is_on(u.value())) return u.ignore("; to refuse more ranks than slots, use --nooversubscribe");
       u.job.may_oversubscribe = true;
     }},
    {obeyed, "-usize MPIEXEC_UNIVERSE_SIZE", "N", "Set MPI_UNIVERSE_SIZE; by default, the slots",
     [](in_use u) {
       if (lower(u.value()) == "infinite") return u.ignore("; it is the slots, but a job may spawn more");
       if (lower(u.value()) != "system") u.job.universe_size = u.count();
     }},

    // Mapping, ranking and binding
    {obeyed, "-map-by -mapby rmaps_base_mapping_policy rmaps_default_mapping_policy "
     "prte_rmaps_default_mapping_policy HYDRA_MAPPING",
     "HOW", "slot, node, seq, cycle, an object or ppr:N:OBJECT; then :PE=N, :span and so on", set_mapping},
    {obeyed, "-bynode -rr rmaps_base_bynode", "", "Deal ranks out to the hosts",
     [](in_use u) { u.shape.map = {map_way::node}; }},
    {obeyed, "-byslot", "", "Fill each host in turn", [](in_use u) { u.shape.map = mapping{}; }},
    {obeyed, "-bycore", "", "The same, with a core for each rank",
     [](in_use u) { u.shape.map = {map_way::slot, level::core}; }},
    {obeyed, "-bysocket", "", "Deal a host's ranks out to its sockets",
     [](in_use u) { u.shape.map = {map_way::slot, level::package}; }},
    {obeyed, "-ppr rmaps_ppr_pattern", "N:OBJECT", "Start N ranks on each such object",
     [](in_use u) { set_mapping(u.with_value("ppr:" + u.value())); }},
    {obeyed, "-npersocket rmaps_base_n_persocket rmaps_ppr_n_persocket", "N", "Start N ranks on each socket",
     [](in_use u) { u.shape.map = {map_way::pattern, level::package, u.count()}; }},
    {obeyed, "rmaps", "seq", "Follow the lines of the host file",
     [](in_use u) { only_if(u, "seq"); u.shape.map = {map_way::sequence}; }},
    {obeyed, "-rankfile -rf rmaps_rank_file_path orte_rankfile", "FILE",
     "Place each rank as FILE says: rank 0=HOST slot=0-3", read_rank_file},
    {obeyed, "-rank-by -rankby rmaps_base_ranking_policy rmaps_default_ranking_policy", "HOW",
     "Number the ranks by slot, node, fill or span", set_ranking},
    {obeyed, "-bind-to -bindto -binding hwloc_base_binding_policy hwloc_default_binding_policy "
     "prte_hwloc_default_binding_policy HYDRA_BINDING", "OBJECT",
     "none, hwthread, core, l1cache to l3cache, numa or socket; by default, a share", set_binding},
    {obeyed, "-bind-to-core hwloc_base_bind_to_core mpi_paffinity_alone", "", "Bind to a core",
     [](in_use u) { u.shape.bind = {bind_way::objects, level::core}; }},
    {obeyed, "-bind-to-socket hwloc_base_bind_to_socket", "", "Bind to a socket",
     [](in_use u) { u.shape.bind = {bind_way::objects, level::package}; }},
    {obeyed, "-bind-to-none", "", "Do not bind", [](in_use u) { u.shape.bind = {bind_way::none}; }},
    {obeyed, "-cpu-bind", "HOW", "none, core, thread, depth, numa, list:0-3:4-7 or mask:f:f0",
     set_pals_binding},
    {obeyed, "-cpus-per-proc -cpus-per-rank -d -depth rmaps_base_cpus_per_proc "
     "rmaps_base_cpus_per_rank", "N", "Bind each rank to N cores",
     [](in_use u) { u.shape.cpus_per_rank = u.count(); }},
    {obeyed, "-cpu-set -cpu-list hwloc_base_cpu_set hwloc_base_cpu_list hwloc_default_cpu_list",
     "0-3,8", "Use only these cores of each host", set_cpu_set},
    {obeyed, "-use-hwthread-cpus hwloc_base_use_hwthreads_as_cpus", "",
     "Count hardware threads in place of cores", [](in_use u) { u.shape.threads_are_cpus = true; }},
    {obeyed, "I_MPI_PIN", "0", "Do not bind", set_pin_switch},
    {obeyed, "I_MPI_PIN_DOMAIN", "DOMAIN", "auto, omp, a size, an object or masks: [f,f0]",
     set_pin_domain},
    {obeyed, "I_MPI_PIN_PROCESSOR_LIST I_MPI_PIN_PROCS", "LIST",
     "A CPU for each rank of a host, or all or allcores", set_pin_list},
    {obeyed, "I_MPI_PIN_ORDER", "ORDER", "compact, bunch, range, scatter or spread", set_pin_order},
    {obeyed, "I_MPI_PIN_CELL", "CELL", "core or unit", set_pin_cell},
    {obeyed, "I_MPI_OFFLOAD_PIN", "0", "No rank is given a GPU",
     [](in_use u) { if (u.is_on(u.value())) u.reject("0 (choose GPUs in a script around the program)"); }},
    {obeyed, "-membind -mem-bind HYDRA_MEMBIND hwloc_base_mem_alloc_policy "
     "hwloc_default_mem_alloc_policy", "none", "For another policy, start the program with numactl",
     [](in_use u) {
       if (is_one_of(lower(u.value()), "none firsttouch local")) return;
       u.reject("none (for another policy, start the program with numactl)");
     }},

    // The environment and settings
    {obeyed, "-x", "NAME[=VALUE]", "Set a variable for this program; before the first -n, for all",
     export_variable},
    {obeyed, "-genv", "NAME VALUE", "Set a variable for the job", assign_for_job},
    {obeyed, "-env -set-env", "NAME VALUE", "Set a variable for this program", assign_for_program},
    {obeyed, "mca_base_env_list", "A=1;B", "Set variables for the job", export_list},
    {obeyed, "mca_base_env_list_delimiter", "CHARACTER", "Split that list at this, and not at a semicolon",
     [](in_use u) { u.job.known.list_delimiter = u.value(); }},
    {obeyed, "-genvlist -envlist", "A,B", "Take only these variables to other hosts",
     [](in_use u) {
       words names = u.job.exported.value_or(words{});
       for (const std::string& name : split(u.value(), ",")) names.push_back(name);
       hold_back_variables(u, names);
     }},
    {obeyed, "-genvnone -envnone", "", "Take no variable to other hosts",
     [](in_use u) { hold_back_variables(u, {}); }},
    {obeyed, "-genvall -envall", "", "Take them all, as is the default",
     [](in_use u) { u.job.exported.reset(); }},
    {obeyed, "HYDRA_ENV I_MPI_HYDRA_ENV", "WHICH", "all or none",
     [](in_use u) { only_if(u, "all none"); if (lower(u.value()) == "none") u.job.exported = words{}; }},
    {obeyed, "-mca -gmca -omca -gomca -prtemca -gprtemca -pmixmca -gpmixmca", "NAME VALUE",
     "Give an Open MPI setting, such as btl tcp,self", apply_mca},
    {obeyed, "-am -amca -tune mca_base_param_files mca_param_files mca_base_param_file_prefix "
     "mca_base_envar_file_prefix", "FILES", "Read such settings from files", read_tuning_files},

    // The network
    {obeyed, "pml", "NAME", "With another than ob1, btl is ignored", set_pml},
    {obeyed, "btl", "LIST", "Choose the transports", set_btl},
    {obeyed, "I_MPI_FABRICS", "A:B", "Choose the transports", set_fabrics},
    {obeyed, "-iface HYDRA_IFACE I_MPI_HYDRA_IFACE", "NAME", "Use this network interface",
     [](in_use u) { u.job.interface = u.value(); u.set("ONWARD_TCP_INTERFACES", u.value()); }},
    {obeyed, "btl_tcp_if_include MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE", "LIST",
     "Send data on these interfaces", set_interfaces},
    {obeyed, "I_MPI_TCP_NETMASK I_MPI_NETMASK", "A:B", "The same; ib and eth mean all of their kind",
     set_netmask},
    {obeyed, "btl_tcp_if_exclude", "LIST", "Send no data on these", set_interfaces},
    {obeyed, "oob_tcp_if_include prte_if_include if_include", "LIST", "Start up on these interfaces",
     [](in_use u) { u.job.interface = u.value(); }},
    {obeyed, "oob_tcp_if_exclude prte_if_exclude if_exclude", "LIST", "Do not start up on these",
     [](in_use u) { u.job.interface = '^' + u.value(); }},
    {obeyed, "btl_openib_if_include", "LIST", "Use these RDMA devices",
     [](in_use u) { u.set("ONWARD_VERBS_DEVICE", u.value()); }},
    {obeyed, "mtl", "ofi", "Prefer libfabric, if it has a provider for an adapter",
     [](in_use u) {
       if (lower(u.value()) == "ofi") return u.set("ONWARD_PREFER_OFI", "1");
       u.ignore("; Onward has only ofi");
     }},
    {obeyed, "I_MPI_OFI_PROVIDER", "NAME", "Prefer this provider of libfabric; tcp is Onward's own",
     set_intel_provider},
    {obeyed, "mtl_ofi_provider_include opal_common_ofi_provider_include", "NAME",
     "Use this provider, if libfabric is used", [](in_use u) { u.set("FI_PROVIDER", u.value()); }},
    {obeyed, "btl_vader_single_copy_mechanism btl_sm_single_copy_mechanism", "none",
     "Use no cross-memory attach",
     [](in_use u) {
       u.set("ONWARD_SHM_ATTACH", is_one_of(lower(u.value()), "none emulated") ? "never" : "auto");
     }},
    {obeyed, "btl_openib_gid_index", "N", "Use this GID",
     [](in_use u) { u.set("ONWARD_VERBS_GID", u.value()); }},
    {obeyed, "btl_openib_pkey btl_openib_ib_pkey_val", "KEY", "Use this partition", set_partition},
    {obeyed, "btl_openib_ib_service_level", "N", "Use this service level",
     [](in_use u) { u.set("ONWARD_VERBS_SERVICE_LEVEL", u.value()); }},
    {obeyed, "mpi_leave_pinned opal_leave_pinned", "SWITCH", "Keep memory registered",
     [](in_use u) { if (u.value() != "-1") u.set("ONWARD_VERBS_CACHE", u.is_on(u.value()) ? "1" : "0"); }},
    {obeyed, "oob_tcp_dynamic_ipv4_ports oob_tcp_static_ipv4_ports prte_dynamic_ipv4_ports "
     "MPIEXEC_PORT_RANGE MPIEXEC_PORTRANGE MPICH_PORT_RANGE MPICH_PORTRANGE I_MPI_PORT_RANGE "
     "MPICH_CH3_PORT_RANGE MPIR_CVAR_CH3_PORT_RANGE MPIR_CVAR_PORT_RANGE MPIR_CVAR_PORTRANGE "
     "MPIR_PARAM_PORT_RANGE MPIR_PARAM_PORTRANGE", "LOW:HIGH", "Listen on these TCP ports", add_port_range},
    {obeyed, "btl_tcp_port_min_v4", "PORT", "Listen on TCP ports from this one",
     [](in_use u) { if (!u.yields_to("ONWARD_TCP_PORTS", "")) u.job.first_port = u.count(); }},
    {obeyed, "btl_tcp_port_range_v4", "N", "Listen on this many",
     [](in_use u) { u.job.port_count = u.count(); }},
    {obeyed, "pml_ob1_use_early_completion", "0", "Onward never completes a send early",
     [](in_use u) { if (u.is_on(u.value())) u.ignore(": Onward never completes a send early"); }},

    // Reaching other hosts
    {obeyed, "-engine", "NAME", "Reach other hosts through ssh, slurm, hydra or prrte",
     [](in_use u) { only_if(u, "ssh slurm hydra prrte"); u.job.engine = lower(u.value()); }},
    {obeyed, "-launcher -bootstrap plm HYDRA_LAUNCHER HYDRA_BOOTSTRAP I_MPI_HYDRA_BOOTSTRAP", "NAME",
     "The same, by Hydra's names: ssh, rsh, slurm, sge, lsf, fork and others", set_launcher},
    {obeyed, "-launcher-exec -bootstrap-exec -rsh -r plm_rsh_agent plm_ssh_agent orte_rsh_agent "
     "pls_rsh_agent HYDRA_LAUNCHER_EXEC HYDRA_BOOTSTRAP_EXEC I_MPI_HYDRA_BOOTSTRAP_EXEC", "PROGRAM",
     "Run PROGRAM in place of ssh", [](in_use u) { u.job.remote_shell = u.value(); }},
    {obeyed, "plm_rsh_disable_qrsh plm_ssh_disable_qrsh", "", "Use ssh under Grid Engine",
     [](in_use u) { if (assigned_value(u.job.environment, "PE_HOSTFILE")) u.job.launcher = "ssh"; }},
    {obeyed, "plm_rsh_args plm_ssh_args", "ARGUMENTS", "Give these to ssh",
     [](in_use u) { u.job.shell_arguments = shell_words(u.value()); }},
    {obeyed, "plm_slurm_args", "ARGUMENTS", "Give these to srun",
     [](in_use u) { u.job.srun_arguments = shell_words(u.value()); }},
    {obeyed, "-bootstrap-exec-args HYDRA_LAUNCHER_EXTRA_ARGS HYDRA_LAUNCH_EXTRA_ARGS "
     "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS", "ARGUMENTS", "Give these to ssh or srun",
     [](in_use u) { u.job.launcher_arguments = shell_words(u.value()); }},

    // Input and output
    {obeyed, "-stdin -s", "RANK", "Give standard input to this rank, or none; by default, 0", set_stdin},
    {obeyed, "-l -prepend-rank -tag-output -label orte_tag_output MPIEXEC_PREFIX_DEFAULT", "",
     "Start each line of output with [RANK]", [](in_use u) { u.job.output.label = "[%l] "; }},
    {obeyed, "-prepend-pattern", "PATTERN", "Start it with this: %r is the rank, and %h the host",
     [](in_use u) { u.job.output.label = u.value(); }},
    {obeyed, "-timestamp-output -prepend-timestamp orte_timestamp_output", "",
     "Start it with the time", [](in_use u) { u.job.output.time_stamps = true; }},
    {obeyed, "-merge-stderr-to-stdout iof_base_redirect_app_stderr_to_stdout", "",
     "Send the ranks' errors to standard output", [](in_use u) { u.job.output.merge_errors = true; }},
    {obeyed, "-output-filename -output-directory orte_output_filename", "DIR",
     "Copy output to DIR/1/rank.N/stdout and stderr", set_output_directory},
    {obeyed, "-outfile-pattern -outfile", "PATTERN", "Write standard output to these files",
     [](in_use u) { u.job.output.out_file = u.value(); u.job.output.files_only = true; }},
    {obeyed, "-errfile-pattern -errfile", "PATTERN", "Write standard error to these files",
     [](in_use u) { u.job.output.err_file = u.value(); u.job.output.files_only = true; }},
    {obeyed, "-output", "LIST", "tag, timestamp, merge-stderr-to-stdout, dir=DIR or file=NAME",
     set_output},

    // Time limits and failures
    {obeyed, "-timeout orte_execution_timeout MPIEXEC_TIMEOUT I_MPI_JOB_TIMEOUT I_MPI_MPIEXEC_TIMEOUT",
     "SECONDS", "End the job after this long, with status 124", set_timeout},
    {obeyed, "-get-stack-traces -report-state-on-timeout", "", "Then show where each rank is, by gdb",
     [](in_use u) { u.job.show_stacks = true; }},
    {obeyed, "-with-ft", "ulfm", "Let the job outlive ranks that die", set_recovery},
    {obeyed, "-enable-recovery -disable-auto-cleanup orte_enable_recovery prte_enable_recovery "
     "mpi_ft_enable I_MPI_FAULT_CONTINUE", "", "The same", set_recovery},
    {obeyed, "-disable-recovery -enable-auto-cleanup", "", "End the job with them, as is the default",
     [](in_use u) { u.job.recovery = false; }},
    {obeyed, "orte_abort_on_non_zero_status prte_abort_on_non_zero_status", "1",
     "A rank that fails ends the job",
     [](in_use u) { if (!u.is_on(u.value())) u.reject("1 (to outlive ranks, use --with-ft ulfm)"); }},
    {obeyed, "-runtime-options -rtos", "LIST", "recoverable, donotlaunch, timeout=H:M:S and others",
     set_runtime_options},

    // Reports
    {obeyed, "-check -check-mpi -check_mpi", "",
     "Check every MPI call, and report the program's mistakes",
     [](in_use u) { u.set("ONWARD_CHECK", "1"); }},
    {obeyed, "-profile", "", "Say at the end where the time went, and who waited for whom",
     [](in_use u) { u.set("ONWARD_PROFILE", "1"); }},
    {obeyed, "-display-map -display-devel-map -display-diffable-map -print-rank-map "
     "rmaps_base_display_map", "", "Print where each rank runs", [](in_use u) { u.job.show_map = true; }},
    {obeyed, "-display-allocation -display-devel-allocation ras_base_display_alloc", "",
     "Print the hosts and their slots", [](in_use u) { u.job.show_hosts = true; }},
    {obeyed, "-report-bindings hwloc_base_report_bindings HYDRA_TOPO_DEBUG", "",
     "Print each rank's CPUs", [](in_use u) { u.job.show_bindings = true; }},
    {obeyed, "-display", "LIST", "map, allocation or bindings", set_display},
    {obeyed, "-dry-run -do-not-launch", "", "Print where each rank would run, and stop",
     [](in_use u) { u.job.wanted = options::action::dry_run; }},
    {obeyed, "-version -V -info", "", "Print the version",
     [](in_use u) { u.job.wanted = options::action::version; }},
    {obeyed, "-help -h", "", "Print this text", [](in_use u) { u.job.wanted = options::action::help; }},
    {obeyed, "-help-all", "", "Print every flag, MCA setting and variable, and what becomes of it",
     [](in_use u) { u.job.wanted = options::action::help_all; }},

    {granted, "-allow-run-as-root -q -quiet -disable-x -novm -do-not-resolve -line-buffer "
     "-no-transfer -abort-on-failure -ordered-output -fwd-mpirun-port -hetero-nodes "
     "orte_keep_fqdn_hostnames prte_keep_fqdn_hostnames plm_*_no_tree_spawn plm_*_num_concurrent "
     "orte_allow_run_as_root I_MPI_HYDRA_BRANCH_COUNT", "", ""},
    // These are for compilers and build systems.
    {granted, "I_MPI_ROOT I_MPI_CC I_MPI_CXX I_MPI_FC I_MPI_F77 I_MPI_F90 MPIEXEC_EXECUTABLE "
     "MPIEXEC_*FLAG* MPIEXEC_MAX_NUMPROCS MPIEXEC_ONWARD_*", "", ""},

    {noted, "-v -verbose -print-all-exitcodes -noprefix -enable-x -trace -t -aps -mps -prot "
     "-no-app-prefix -silent-abort -show-progress -output-proctable -display-topo -use-regexp "
     "-debug-devel -debug-daemons -debug-daemons-file -leave-session-attached -pmi-port -no-vni "
     "-disable-hostname-propagation -enable-hostname-propagation -display-comm "
     "-display-comm-finalize -no-aggregate-help *_verbose I_MPI_PIN_MODE I_MPI_PIN_RESPECT_* "
     "I_MPI_OFFLOAD_TOPOLIB I_MPI_OFFLOAD_PRINT_TOPOLOGY rmaps_base_inherit rmaps_default_inherit "
     "hwloc_*_mem_bind_failure_action ras_base_launch_orted_on_hn ras_*_debug "
     "ras_gridengine_show_jobid", "", ""},
    {noted, "I_MPI_JOB_RESPECT_PROCESS_PLACEMENT", "", "; -ppn always outranks the allocation"},
    {noted, "UCX_NET_DEVICES UCX_TLS pml_ucx_devices pml_ucx_tls I_MPI_DEVICE I_MPI_FABRICS_LIST", "LIST",
     "; set ONWARD_TRANSPORTS, ONWARD_TCP_INTERFACES or ONWARD_VERBS_DEVICE"},
    {noted, "FI_TCP_IFACE", "NAME", ", except in libfabric; set ONWARD_TCP_INTERFACES"},
    {noted, "btl_tcp_disable_family", "N", "; choose addresses with ONWARD_TCP_INTERFACES"},
    {noted, "-localhost -demux -topolib -personality -report-uri -report-events -tmpdir -totalnum -pmi "
     "-memory-alloc-kinds -stream-buffering -pmix-prefix -app-pmix-prefix -gpu-support", "VALUE", ""},

    {refused, "-preload-binary -preload-files -transfer -hybrid-hosts", "",
     "copy the files to the same path on every host first"},
    {refused, "-debug -debugger -tv -gdb -gdb-args -gtool -gtoolfile -xterm -stop-on-exec "
     "-stop-in-init -stop-in-app -exec-agent I_MPI_GTOOL orte_fork_agent", "",
     "put the tool before the program, as in mpiexec -n 2 xterm -e gdb ./program"},
    {refused, "-dvm -hnp -terminate -max-vm-size -ompi-server -nameserver I_MPI_HYDRA_NAMESERVER", "",
     "each mpiexec stands alone; start all programs with one, or pass a port's name in a file"},
    {refused, "-launch-agent orte_launch_agent prte_launch_agent", "",
     "name the Onward that other hosts are to run with --prefix"},
    {refused, "-continuous -max-restarts orte_max_restarts", "",
     "no rank is restarted; use --with-ft ulfm, and spawn replacements"},
    {refused, "-xml -xml-file -output-from", "", "label output with --tag-output or --output-filename"},
    {refused, "-report-pid -report-child-jobs-separately -index-argv-by-rank -set-cwd-to-session-dir "
     "-forward-signals",
     "", "leave it out, and do that in a script around mpiexec or the program"},
    {refused, "-gpus-per-proc -gpu-subdevs-per-proc I_MPI_OFFLOAD_*", "",
     "choose each rank's GPUs in a script around the program, by MPI_LOCALRANKID"},
    {refused, "-initial-errhandler -pset", "", "set that up in the program, through MPI"},
    {refused, "-genvexcl -envexcl", "", "unset those variables, or list the others with -genvlist"},
    {refused, "-unset-env -append-env -prepend-env", "",
     "give the whole value with -x, or start the program with env -u NAME"},
    {refused, "HYDRA_CONFIG_FILE", "", "name the file with -configfile"},
    {refused, "-rankmap -order-nodes -hosts-group -cf -cartofile -soft -arch -file rmaps_* ras_* "
     "-add-host -add-hostfile *_default_dash_host I_MPI_HYDRA_HOSTS_GROUP", "",
     "place the ranks with a host file, --map-by or --rankfile"},
    {refused, "-slot-list hwloc_* I_MPI_PIN_* I_MPI_BIND_*", "",
     "bind with --bind-to, --cpu-set or --rankfile"},
    {refused, "*_if_include *_if_exclude *_ipaddr_* *_port_min_* *_port_range_* *_ports", "",
     "set ONWARD_TCP_INTERFACES, ONWARD_TCP_PORTS or ONWARD_VERBS_DEVICE"},
    {refused, "-spawn-timeout orte_startup_timeout MPIEXEC_TIMEOUT_* I_MPI_JOB_*TIMEOUT* "
     "I_MPI_JOB_*SIGNAL", "", "limit the whole job with --timeout, which ends it by SIGTERM"},

    // What is left tunes another library's insides.
    {noted, "[a-z]* HYDRA_* I_MPI_* MPIEXEC_*", "VALUE", "; Onward has no such setting"},
};
// clang-format on

}  // namespace

std::span<const option_row> option_table() { return option_rows; }

}  // namespace onward::mpiexec
