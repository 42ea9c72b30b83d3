// Calls rank 0 of a job, sends it some bytes, and says whether anything came back.
//
//   knock JOB BYTES [USER_ID]

#include <poll.h>
#include <sys/socket.h>

#include <cstdio>
#include <cstring>
#include <string>

#include "control/control_socket.hpp"

int main(int argc, char** argv) {
  if (argc < 3 || (argc > 3 && ::setuid(std::stoul(argv[3])) != 0)) return 2;
  const onward::detail::unique_fd socket = onward::detail::control::connect_to({argv[1], 0});
  if (!socket || ::send(socket.get(), argv[2], std::strlen(argv[2]), MSG_NOSIGNAL) < 0) return 2;
  pollfd watched{socket.get(), POLLIN, 0};
  char byte = 0;
  ::poll(&watched, 1, -1);
  std::puts(::recv(socket.get(), &byte, 1, 0) == 1 ? "answered" : "dropped");
}
