#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "results.hpp"
#include "supervisor.hpp"

namespace onward::bench {

/// Which flags a library needs to use one transport and to bind its ranks.
enum class family : std::uint8_t { onward, open_mpi, open_mpi_ucx, mpich, intel, other };

/// Something to measure, and how to start it.
struct library {
  library_info info;
  bench::family family = family::onward;
  std::filesystem::path prefix;
  std::filesystem::path program;  ///< Empty for a peer, until it is built.
};

/// The measured programs that came with this Onward.
library own_library(role which);

/// Takes NAME, for a peer that scripts/install-peers installs, or NAME=PREFIX for any other.
/// Throws std::runtime_error if there is no MPI there.
library find_peer(const std::string& text);
inline constexpr const char* usual_peers[] = {"openmpi", "openmpi-ucx", "mpich", "intel"};

/// The command that builds the plain MPI source for a peer, as `program`.
invocation compile_command(const library& peer, const std::filesystem::path& program);

/// Where jobs run.
struct placement {
  std::vector<std::string> hosts;  ///< None for this host alone.
  int cores = 1;                   ///< Of this host.
  bool isolated = false;
};

/// The command that starts the library's program, or nothing if it lacks the transport.
std::optional<invocation> launch_command(const library& l, const std::string& transport, int ranks,
                                         const placement& place);

}  // namespace onward::bench
