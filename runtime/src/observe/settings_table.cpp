// Every setting. This table drives parsing and help, and a test holds docs/settings.md to it.

#include "observe/settings.hpp"

namespace onward::detail {
namespace {

using enum setting_type;

// clang-format off
constexpr setting table[] = {
    {"ONWARD_TRANSPORTS", list, "", "shm,tcp,verbs,ofi",
     "The transports that may carry traffic. By default, the best that reaches each peer."},
    {"ONWARD_PREFER_OFI", flag, "0", "",
     "Whether libfabric, if it has a provider for an adapter, comes before Onward's own verbs."},
    {"ONWARD_WINDOW_RDMA", choice, "all", "all,transfers,none",
     "What windows do by RDMA: transfers is puts and gets; all adds locks and 64-bit atomics."},
    {"ONWARD_COMPLETION", choice, "committed", "committed,delivered,matched",
     "The lowest level at which the application's sends complete."},
    {"ONWARD_BACKGROUND_PROGRESS", flag, "1", "",
     "Whether a progress thread advances operations while the application computes."},
    {"ONWARD_EAGER_MEMORY", number, "16M", "",
     "The memory in which a rank holds messages that no receive wants yet, shared among its peers."},
    {"ONWARD_MAX_UNMATCHED", number, "4M", "",
     "How many messages may wait at one rank for a receive before the job ends with an error."},

    {"ONWARD_ONE_ORDER", flag, "0", "",
     "Whether blocking and nonblocking collectives share one order in MPICH's ABI too."},
    {"ONWARD_RECOVERY", flag, "0", "",
     "Whether the launcher lets the job outlive its ranks. mpiexec --enable-recovery sets it."},
    {"ONWARD_DEADLOCK", choice, "abort", "abort,report,ignore",
     "What a proven deadlock leads to: a report and the end of the job, a report alone, or nothing."},
    {"ONWARD_PATIENCE_MS", number, "1000", "",
     "How long a rank is blocked before a deadlock is looked for. A stall note takes ten times that."},
    {"ONWARD_SUSPICION_MS", number, "10000", "",
     "How long nothing may move or compute before a deadlock that cannot be proved is reported."},
    {"ONWARD_CHECK", flag, "0", "",
     "Whether every MPI call is checked for mistakes. mpiexec --check sets it."},
    {"ONWARD_CHECK_IGNORE", list, "",
     "types,collectives,buffers,requests,messages,handles,buffering,epochs,conflicts,threads",
     "The kinds of mistake that the checker neither reports nor counts."},
    {"ONWARD_PROFILE", flag, "0", "",
     "Whether the job ends with a profile. mpiexec --profile sets it."},
    {"ONWARD_PROFILE_FILE", text, "", "",
     "The profile's path, without .json and .html. By default, onward-PROGRAM-JOB."},

    {"ONWARD_SHM_ATTACH", choice, "auto", "auto,always,never",
     "Whether large messages within a host go by cross-memory attach, where the kernel allows it."},

    {"ONWARD_TCP_IO", choice, "auto", "auto,uring,epoll",
     "How TCP sockets are driven."},
    {"ONWARD_TCP_INTERFACES", text, "", "",
     "The interfaces to use between hosts, by name or subnet, with commas between; ^ first excludes."},
    {"ONWARD_TCP_PORTS", text, "", "",
     "The TCP ports to listen on, as ranges such as 50000-50999 with commas between. By default, any."},
    {"ONWARD_TCP_TIMEOUT", number, "30", "3 to 900",
     "The seconds for which another host may stay silent before its ranks count as failed."},

    {"ONWARD_VERBS_DEVICE", text, "", "",
     "The RDMA devices, each perhaps with a port, as in mlx5_0,mlx5_1:2. By default, the best few."},
    {"ONWARD_VERBS_GID", number, "", "",
     "The index of the one GID to use. By default, the best for each peer by type and subnet."},
    {"ONWARD_VERBS_PKEY", text, "", "",
     "The InfiniBand partition key, in hexadecimal. By default, the first with full membership."},
    {"ONWARD_VERBS_SERVICE_LEVEL", number, "0", "0 to 15",
     "The service level of InfiniBand, or the priority of RoCE."},
    {"ONWARD_VERBS_TRAFFIC_CLASS", number, "106", "0 to 255",
     "The traffic class of RoCE v2: four times the DSCP, and 2 for ECN."},
    {"ONWARD_VERBS_MTU", number, "4096", "256 to 4096",
     "The most bytes in a packet. The ports may allow fewer."},
    {"ONWARD_VERBS_SHARED_QUEUE", choice, "auto", "auto,always,never",
     "Whether connections share a receive queue, where the device has them. By default, not on iWARP."},
    {"ONWARD_VERBS_MAX_INLINE", number, "220", "",
     "The most bytes to send inline, headers included. The device may grant fewer."},
    {"ONWARD_VERBS_PIN_LIMIT", number, "", "",
     "The most memory that a rank pins. By default a quarter of the host's; never over ulimit -l."},
    {"ONWARD_VERBS_CACHE", flag, "1", "",
     "Whether memory stays registered between transfers."},
};
// clang-format on

}  // namespace

std::span<const setting> all_settings() noexcept { return table; }

}  // namespace onward::detail
