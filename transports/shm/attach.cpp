#include "shm/attach.hpp"

#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/uio.h>
#include <unistd.h>

namespace onward::detail::shm {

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
  while (!data.empty()) {
    const iovec here{const_cast<std::byte*>(data.data()), data.size()};
    const iovec there{reinterpret_cast<void*>(address), data.size()};
    const ssize_t written = ::process_vm_writev(other.pid, &here, 1, &there, 1, 0);
    if (written <= 0) return false;
    data = data.subspan(static_cast<std::size_t>(written));
    address += static_cast<std::uint64_t>(written);
  }
  return true;
}

}  // namespace onward::detail::shm
