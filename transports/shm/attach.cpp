#include "shm/attach.hpp"

#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>

namespace onward::detail::shm {
namespace {

/// In the order of the protocol's data frames, and for the same reason.
bool copy_from_the_end(decltype(::process_vm_readv)* copy, pid_t other, std::uint64_t address,
                       std::span<std::byte> local) noexcept {
  constexpr std::size_t piece = std::size_t{256} << 10U;
  for (std::size_t left = local.size(); left != 0;) {
    const std::size_t size = std::min(left, piece);
    left -= size;
    const iovec here{local.data() + left, size};
    const iovec there{reinterpret_cast<void*>(address + left), size};
    if (copy(other, &here, 1, &there, 1, 0) != static_cast<ssize_t>(size)) return false;
  }
  return true;
}

}  // namespace

process_identity offer_attach() noexcept {
  static std::uint64_t nonce = 0;
  if (::getrandom(&nonce, sizeof nonce, 0) != sizeof nonce) return {};
  if (const pid_t parent = ::getppid(); parent > 1) ::prctl(PR_SET_PTRACER, parent, 0, 0, 0);
  return {::getpid(), reinterpret_cast<std::uintptr_t>(&nonce), nonce};
}

bool can_attach(const process_identity& other) noexcept {
  std::uint64_t found = 0;
  const iovec here{&found, sizeof found};
  const iovec there{reinterpret_cast<void*>(other.nonce_address), sizeof found};
  return other.pid != 0 && ::process_vm_readv(other.pid, &here, 1, &there, 1, 0) == sizeof found &&
         found == other.nonce;
}

bool write_to_process(const process_identity& other, std::uint64_t address, bytes data) noexcept {
  return copy_from_the_end(::process_vm_writev, other.pid, address,
                           {const_cast<std::byte*>(data.data()), data.size()});
}

bool read_from_process(const process_identity& other, std::uint64_t address,
                       std::span<std::byte> to) noexcept {
  return copy_from_the_end(::process_vm_readv, other.pid, address, to);
}

}  // namespace onward::detail::shm
