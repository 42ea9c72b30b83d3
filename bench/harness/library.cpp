#include "library.hpp"

#include <algorithm>
#include <cstdlib>

#include <fmt/core.h>

#include "files.hpp"
#include "machine.hpp"
#include "text.hpp"

namespace onward::bench {
namespace {

namespace fs = std::filesystem;

/// What a family needs for one transport. A transport with no entry is one that it lacks.
struct transport_recipe {
  bench::family family;
  std::string_view transport;
  std::string_view flags;
  std::string_view environment;
};

// clang-format off
constexpr transport_recipe transport_recipes[] = {
    {family::onward,       "auto",  "", ""},
    {family::onward,       "shm",   "", "ONWARD_TRANSPORTS=shm"},
    {family::onward,       "tcp",   "", "ONWARD_TRANSPORTS=tcp"},
    {family::onward,       "verbs", "", "ONWARD_TRANSPORTS=verbs"},
    {family::onward,       "ofi",   "", "ONWARD_TRANSPORTS=ofi"},
    {family::open_mpi,     "auto",  "", ""},
    {family::open_mpi,     "shm",   "--mca btl self,sm", ""},
    {family::open_mpi,     "tcp",   "--mca btl self,tcp", ""},
    {family::open_mpi_ucx, "auto",  "", ""},
    {family::open_mpi_ucx, "shm",   "-x UCX_TLS", "UCX_TLS=self,sm"},
    {family::open_mpi_ucx, "tcp",   "-x UCX_TLS", "UCX_TLS=self,tcp"},
    {family::open_mpi_ucx, "verbs", "-x UCX_TLS", "UCX_TLS=self,rc,ud"},
    {family::mpich,        "auto",  "", ""},
    {family::mpich,        "shm",   "", "FI_PROVIDER=tcp"},
    {family::mpich,        "tcp",   "", "FI_PROVIDER=tcp MPIR_CVAR_NOLOCAL=1 UCX_TLS=self,tcp"},
    {family::mpich,        "verbs", "", "FI_PROVIDER=verbs MPIR_CVAR_NOLOCAL=1 UCX_TLS=self,rc,ud"},
    {family::mpich,        "ofi",   "", "MPIR_CVAR_CH4_NETMOD=ofi MPIR_CVAR_NOLOCAL=1"},
    {family::intel,        "auto",  "", ""},
    {family::intel,        "shm",   "", "FI_PROVIDER=tcp I_MPI_FABRICS=shm"},
    {family::intel,        "tcp",   "", "FI_PROVIDER=tcp I_MPI_FABRICS=ofi I_MPI_COLL_INTRANODE=pt2pt"},
    {family::intel,        "verbs", "", "FI_PROVIDER=verbs I_MPI_FABRICS=ofi I_MPI_COLL_INTRANODE=pt2pt"},
    {family::intel,        "ofi",   "", "I_MPI_FABRICS=ofi I_MPI_COLL_INTRANODE=pt2pt"},
    {family::other,        "auto",  "", ""},
};
// clang-format on

void add_words(std::vector<std::string>& to, std::string_view words) {
  for (std::string& word : split(words, ' ')) to.push_back(std::move(word));
}

family recognise(const std::string& name, const fs::path& prefix) {
  if (fs::exists(prefix / "bin/onward")) return family::onward;
  if (fs::exists(prefix / "bin/impi_info")) return family::intel;
  if (fs::exists(prefix / "bin/mpichversion")) return family::mpich;
  if (!fs::exists(prefix / "bin/ompi_info")) return family::other;
  return name.ends_with("ucx") ? family::open_mpi_ucx : family::open_mpi;
}

/// Intel's own packages and conda-forge's arrange their libraries differently.
std::string intel_library_path(const fs::path& prefix) {
  return fmt::format(
      "{0}/lib:{0}/lib/release:{0}/opt/mpi/libfabric/lib:"
      "{0}/opt/mpi/libfabric/lib/prov",
      prefix.string());
}

/// Spreads the ranks evenly, in a form that both Hydra and Open MPI read.
std::string host_list(const std::vector<std::string>& hosts, int ranks) {
  const int count = static_cast<int>(hosts.size());
  std::string list;
  for (int i = 0; i < count && i < ranks; ++i) {
    list += fmt::format(",{}:{}", hosts[i], (ranks + count - 1 - i) / count);
  }
  return list.substr(1);
}

}  // namespace

library own_library(role which) {
  const char* name = which == role::subject ? "onward" : to_text(which);
  const fs::path prefix = own_prefix();
  return {{name, which, ""},
          family::onward,
          prefix,
          prefix / "lib/onward/bench" / (which == role::native ? "native" : "mpi")};
}

library find_peer(const std::string& text) {
  const std::size_t equals = text.find('=');
  const std::string name = text.substr(0, equals);
  const bool usual = equals == std::string::npos;
  if (name.empty() || (usual && std::ranges::count(usual_peers, name) == 0)) {
    throw std::runtime_error(fmt::format(
        "'{}' is not a peer: give openmpi, openmpi-ucx, mpich, intel, or NAME=PREFIX", text));
  }
  const std::string folder = name == "intel" ? "impi" : name.substr(0, name.find('-'));
  const fs::path prefix =
      usual ? cache_folder() / "peers" / folder : fs::path(text.substr(equals + 1));
  if (!fs::exists(prefix / "bin/mpiexec")) {
    throw std::runtime_error(
        fmt::format("there is no {}: {}", (prefix / "bin/mpiexec").string(),
                    usual ? "run scripts/install-peers from Onward's source"
                          : "PREFIX is the folder that holds bin/mpicc and bin/mpiexec"));
  }
  return {{name, role::peer, ""}, recognise(name, prefix), fs::canonical(prefix), {}};
}

invocation compile_command(const library& peer, const fs::path& program) {
  const char* chosen = std::getenv("CC");
  const std::string compiler = chosen != nullptr ? chosen : "cc";
  const fs::path sources = own_prefix() / "share/onward/bench";
  const std::string prefix = peer.prefix;

  invocation command{{prefix + "/bin/mpicc", "-O2", "-o", program, "-pthread"}};
  for (const char* file :
       {"mpi_cases.c", "exchanges.c", "collectives.c", "accesses.c", "driver.c", "floors.c"}) {
    command.arguments.push_back(sources / file);
  }
  // One compiler for all, whichever each wrapper was made with.
  for (const char* name : {"OMPI_CC=", "MPICH_CC=", "I_MPI_CC="}) {
    command.environment.push_back(name + compiler);
  }
  if (peer.family == family::intel && !fs::exists(command.arguments[0])) {
    // Intel's run-time package has no wrapper or header, but it has MPICH's binary interface.
    command.arguments[0] = compiler;
    command.arguments.push_back("-I" + (own_prefix() / "include/onward/mpi/mpich").string());
    command.arguments.push_back(prefix + "/lib/libmpi.so.12");
  }
  command.arguments.push_back("-Wl,-rpath," + prefix + "/lib");
  return command;
}

std::optional<invocation> launch_command(const library& l, const std::string& transport, int ranks,
                                         const placement& place) {
  const auto* recipe = std::ranges::find_if(transport_recipes, [&](const transport_recipe& r) {
    return r.family == l.family && r.transport == transport;
  });
  if (recipe == std::end(transport_recipes)) return std::nullopt;

  const bool local = place.hosts.empty();
  const bool loopback = local && transport != "verbs" && !(transport == "ofi" && has_rdma_device());
  const bool crowded = local && ranks > place.cores;
  invocation command{{l.prefix / "bin/mpiexec"}, {}, loopback && place.isolated};
  auto& flags = command.arguments;
  auto& environment = command.environment;

  switch (l.family) {
    case family::open_mpi:
    case family::open_mpi_ucx:
      add_words(flags, "--allow-run-as-root --oversubscribe");
      if (l.family == family::open_mpi_ucx) {
        add_words(flags, "--mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any");
      } else if (transport != "auto") {
        add_words(flags, "--mca pml ob1");
      }
      add_words(flags, crowded ? "--bind-to none" : "--bind-to core");
      if (loopback) add_words(flags, "--mca btl_tcp_if_include lo");
      break;
    case family::mpich:
      if (!crowded) add_words(flags, "-bind-to core");
      if (local) add_words(flags, "-localhost 127.0.0.1");
      break;
    case family::intel:
      flags[0] += ".hydra";
      if (local) add_words(flags, "-localhost 127.0.0.1");
      if (loopback) environment.emplace_back("I_MPI_HYDRA_IFACE=lo");
      environment.push_back("I_MPI_ROOT=" + l.prefix.string());
      environment.push_back("LD_LIBRARY_PATH=" + intel_library_path(l.prefix));
      environment.push_back("FI_PROVIDER_PATH=" + intel_library_path(l.prefix));
      break;
    case family::onward:
      if (!crowded) add_words(flags, "--bind-to core");
      break;
    case family::other:
      break;
  }
  if (loopback) add_words(environment, "FI_TCP_IFACE=lo UCX_NET_DEVICES=lo");
  add_words(flags, recipe->flags);
  add_words(environment, recipe->environment);
  if (!local) flags.insert(flags.end(), {"-host", host_list(place.hosts, ranks)});
  flags.insert(flags.end(), {"-n", std::to_string(ranks), l.program});
  return command;
}

}  // namespace onward::bench
