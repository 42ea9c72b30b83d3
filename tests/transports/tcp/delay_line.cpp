// A slow link for kernels without netem: makes two tun devices, and passes packets between them
// late, and now and then out of order, until it is killed.
//
//   delay_line DEVICE DEVICE MILLISECONDS

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>

namespace {

int make_device(const char* name) {
  ifreq request{};
  request.ifr_flags = IFF_TUN | IFF_NO_PI;
  std::snprintf(request.ifr_name, sizeof request.ifr_name, "%s", name);
  const int fd = ::open("/dev/net/tun", O_RDWR | O_NONBLOCK);
  if (fd < 0 || ::ioctl(fd, TUNSETIFF, &request) != 0) {
    std::perror("delay_line: /dev/net/tun");
    std::exit(1);
  }
  return fd;
}

}  // namespace

int main(int argc, char** argv) {
  using clock = std::chrono::steady_clock;
  if (argc != 4) return 2;
  pollfd ends[2] = {{make_device(argv[1]), POLLIN, 0}, {make_device(argv[2]), POLLIN, 0}};
  const std::chrono::milliseconds delay(std::strtol(argv[3], nullptr, 10));

  std::multimap<clock::time_point, std::pair<int, std::string>> held;
  for (unsigned count = 0;;) {
    ::poll(ends, 2, held.empty() ? -1 : 1);
    for (const int from : {0, 1}) {
      char packet[65536];
      for (ssize_t size = 0; (size = ::read(ends[from].fd, packet, sizeof packet)) > 0;) {
        held.emplace(clock::now() + (++count % 50 == 0 ? 2 : 1) * delay,
                     std::pair(ends[1 - from].fd, std::string(packet, size)));
      }
    }
    for (; !held.empty() && held.begin()->first <= clock::now(); held.erase(held.begin())) {
      const auto& [to, packet] = held.begin()->second;
      // A device that is not up yet loses the packet, as a real link would.
      [[maybe_unused]] const ssize_t written = ::write(to, packet.data(), packet.size());
    }
  }
}
