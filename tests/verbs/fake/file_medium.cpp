// Joins the fake devices of several processes, for tests that start real jobs. A packet is appended
// to its target's file as soon as it is posted, so it arrives even if the sender is then stopped,
// and no sender ever waits for a stopped receiver. The target takes it in when it next looks.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <array>
#include <cstdio>
#include <cstdlib>

#include "objects.hpp"
#include "support/unique_fd.hpp"

namespace onward::fake {
namespace {

using detail::unique_fd;

int number_from(const char* name, int fallback) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::atoi(text) : fallback;
}

class file_medium final : public medium {
 public:
  explicit file_medium(std::string directory) : directory_(std::move(directory)) {
    do {
      inbox_.reset(::open(path_of(++lid_).c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    } while (!inbox_ && errno == EEXIST);
    // The lock tells senders that this process lives.
    if (!inbox_ || ::flock(inbox_.get(), LOCK_EX) != 0 ||
        ::mkfifo(bell_of(lid_).c_str(), 0600) != 0) {
      on_breach("cannot create files in " + directory_);
    }
  }

  [[nodiscard]] std::uint16_t lid() const { return lid_; }

  int open_bell() override { return open_bell_of(lid_); }

  ibv_wc_status carry(device& from, const ibv_ah_attr& to, packet& load) override {
    // On Ethernet, an address ends with the number that would have been the LID.
    const int lid = from.spec.ethernet ? to.grh.dgid.raw[14] << 8 | to.grh.dgid.raw[15] : to.dlid;
    if (from.spec.island != 0) return IBV_WC_RETRY_EXC_ERR;
    const unique_fd inbox(::open(path_of(lid).c_str(), O_WRONLY | O_APPEND | O_CLOEXEC));
    if (!inbox || ::flock(inbox.get(), LOCK_SH | LOCK_NB) == 0) return IBV_WC_RETRY_EXC_ERR;
    const std::array<iovec, 2> parts{
        {{&load.head, sizeof load.head}, {load.data.data(), load.data.size()}}};
    if (::writev(inbox.get(), parts.data(), parts.size()) !=
        static_cast<ssize_t>(sizeof load.head + load.data.size())) {
      on_breach("no room in " + directory_);
    }
    std::ignore = ::write(unique_fd(open_bell_of(lid)).get(), "ding dong", 8);
    return IBV_WC_SUCCESS;
  }

  void on_doorbell(device& rung) override {
    while (rung.transmit(0) || rung.complete(0)) {
    }
  }

  void on_look(device& looking) override {
    const off_t before = taken_;
    for (packet load;
         ::pread(inbox_.get(), &load.head, sizeof load.head, taken_) == sizeof load.head;) {
      const off_t body = taken_ + static_cast<off_t>(sizeof load.head);
      load.data.resize(load.head.size);
      if (::pread(inbox_.get(), load.data.data(), load.head.size, body) != load.head.size) break;
      taken_ = body + load.head.size;
      looking.receive(load);
    }
    if (taken_ >> 20 != before >> 20) {
      ::fallocate(inbox_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, taken_ >> 20 << 20);
    }
  }

  void on_breach(const std::string& what) override {
    std::fprintf(stderr, "fake verbs device: %s\n", what.c_str());
    std::abort();
  }

 private:
  [[nodiscard]] std::string path_of(int lid) const {
    return directory_ + "/" + std::to_string(lid);
  }
  [[nodiscard]] std::string bell_of(int lid) const { return path_of(lid) + ".bell"; }
  [[nodiscard]] int open_bell_of(int lid) const {
    return ::open(bell_of(lid).c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
  }

  std::string directory_;
  std::uint16_t lid_ = 0;
  unique_fd inbox_;
  off_t taken_ = 0;
};

}  // namespace

device* device_from_environment() {
  const char* directory = std::getenv("FAKE_VERBS_DIRECTORY");
  if (directory == nullptr) return nullptr;
  // Never destroyed: the job may still be running while the process exits.
  static auto* const wires = new file_medium(directory);
  static device* const only = [] {
    const char* adapter = std::getenv("FAKE_VERBS_PROFILE");
    device_spec spec = adapter != nullptr ? profile(adapter) : device_spec{};
    spec.responder_depth = 0;  // Only its own process can look into a target's memory.
    spec.island = number_from("FAKE_VERBS_APART", 0) != 0 ? wires->lid() : 0;
    spec.max_inline = number_from("FAKE_VERBS_INLINE", static_cast<int>(spec.max_inline));
    spec.max_qp_wr = number_from("FAKE_VERBS_DEPTH", adapter != nullptr ? spec.max_qp_wr : 16);
    spec.max_message = 8 << 20;
    return new device(spec, wires->lid(), *wires);
  }();
  return only;
}

}  // namespace onward::fake
