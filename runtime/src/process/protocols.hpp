// The protocols among which connect_launcher() chooses.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

#include "process/launcher.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail {

std::unique_ptr<launcher> connect_no_launcher();

std::unique_ptr<launcher> connect_pmi1(unique_fd socket, int rank, int size);
/// The launcher gives the rank and size of the process that it knows as `id`.
std::unique_ptr<launcher> connect_pmi1(unique_fd socket, int id);

/// PMI-1 over the inherited socket that PMI_FD names.
std::unique_ptr<launcher> connect_pmi1_descriptor();

/// PMI-1 over a connection to PMI_PORT, as Hydra's -pmi-port asks for.
std::unique_ptr<launcher> connect_pmi1_port();

std::unique_ptr<launcher> connect_pmix();

/// A digest of `key` that fits every launcher's limits on a key's length and alphabet.
std::string portable_key(std::string_view key);

[[noreturn]] inline void fail_pmi1(const std::string& cause) {
  throw std::runtime_error("PMI-1: " + cause);
}

[[noreturn]] void throw_missing_key(int rank, std::string_view key);

}  // namespace onward::detail
