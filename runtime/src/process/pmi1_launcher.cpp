// PMI-1, as mpiexec, Hydra, Flux and Slurm's pmi2 plug-in speak it. Onward's mpiexec says so in
// its greeting, and serves a few more commands, which start with onward_.
#include <linux/sockios.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <mutex>
#include <stdexcept>

#include "process/launch_wire.hpp"
#include "process/protocols.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail {
namespace {

// A value travels in pieces that fit a line. Each starts with one of these marks.
constexpr char more_pieces = 'm';
constexpr char last_piece = 'e';

[[noreturn]] void fail_lost(const char* cause) {
  fail_pmi1(std::string("lost the connection to the launcher (") + cause +
            "); its own output should say why it ended the job");
}

[[noreturn]] void fail_reply(std::string_view expected, const std::string& reply) {
  fail_pmi1("expected " + std::string(expected) + ", but the launcher answered '" + reply +
            "'; use a launcher that speaks PMI 1.1, such as Onward's mpiexec");
}

int int_reply(const std::string& reply, std::string_view key) {
  if (const auto value = pmi::int_field(reply, key)) return *value;
  fail_reply("a number for " + std::string(key), reply);
}

bool succeeded(const std::string& reply) { return pmi::field(reply, "rc").value_or("0") == "0"; }

std::string piece_key(int rank, std::string_view key, int piece) {
  return portable_key(key) + '-' + std::to_string(rank) + '-' + std::to_string(piece);
}

class pmi1_launcher final : public launcher {
 public:
  pmi1_launcher(unique_fd socket, int rank, int size) : pmi1_launcher(std::move(socket)) {
    set_identity(rank, size);
    greet();
  }

  /// Over PMI_PORT, the process says which one it is, and the launcher answers with its rank.
  pmi1_launcher(unique_fd socket, int id) : pmi1_launcher(std::move(socket)) {
    request("cmd=initack pmiid=" + std::to_string(id), "initack");
    std::string settings;
    for (int line = 0; line < 3; ++line) settings += reply("set") + ' ';  // size, rank, debug
    set_identity(int_reply(settings, "rank"), int_reply(settings, "size"));
    greet();
  }

  std::string_view name() const override { return "PMI-1"; }

  void put(std::string_view key, std::string_view value) override {
    const std::lock_guard lock(mutex_);
    for (int piece = 0; piece == 0 || !value.empty(); ++piece) {
      const std::string_view bytes = value.substr(0, piece_bytes_);
      value.remove_prefix(bytes.size());
      const std::string answer =
          request("cmd=put kvsname=" + store_ + " key=" + piece_key(rank(), key, piece) +
                      " value=" + (value.empty() ? last_piece : more_pieces) + pmi::encode(bytes),
                  "put_result");
      if (!succeeded(answer)) fail_reply("'" + std::string(key) + "' to be stored", answer);
    }
  }

  void fence(const std::function<void(int)>& wait_readable) override {
    {
      const std::lock_guard lock(mutex_);
      send("cmd=barrier_in");
      in_fence_ = true;
    }
    while (!fence_is_over()) wait_readable(fence_events_.get());
  }

  std::string get(int rank, std::string_view key) override {
    const std::lock_guard lock(mutex_);
    std::string value;
    for (int piece = 0;; ++piece) {
      const std::string answer = request(
          "cmd=get kvsname=" + store_ + " key=" + piece_key(rank, key, piece), "get_result");
      if (!succeeded(answer)) throw_missing_key(rank, key);
      const std::string_view text = pmi::field(answer, "value").value_or("");
      const bool marked = text.starts_with(more_pieces) || text.starts_with(last_piece);
      const auto bytes = marked ? pmi::decode(text.substr(1)) : std::nullopt;
      if (!bytes) fail_reply("the value of '" + std::string(key) + "'", answer);
      value += *bytes;
      if (text.starts_with(last_piece)) return value;
    }
  }

  bool fences_without_the_dead() const override { return under_mpiexec_; }

  void started() override {
    const std::lock_guard lock(mutex_);
    if (under_mpiexec_) send("cmd=onward_started");
  }

  std::optional<std::string> ask_mpiexec(std::string_view command, std::string_view first,
                                         std::string_view second) override {
    if (!under_mpiexec_) return launcher::ask_mpiexec(command, first, second);
    const std::string line = "cmd=onward_ask service=" + std::string(command) +
                             " first=" + pmi::encode(first) + " second=" + pmi::encode(second);
    if (line.size() > pmi::max_line_length) {
      throw std::runtime_error("the request to " + std::string(command) +
                               " is over 512 KiB; pass long arguments in a file or a message");
    }
    const std::lock_guard lock(mutex_);
    const std::string answer = request(line, "onward_answer");
    if (const auto cause = pmi::bytes_field(answer, "error")) throw std::runtime_error(*cause);
    return pmi::bytes_field(answer, "value");
  }

  int lifeline() const override { return socket_.get(); }

  void finalize() override {
    const std::lock_guard lock(mutex_);
    request("cmd=finalize", "finalize_ack");
  }

 private:
  explicit pmi1_launcher(unique_fd socket)
      : socket_(std::move(socket)),
        fence_over_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
        fence_events_(::epoll_create1(EPOLL_CLOEXEC)) {
    for (const int fd : {socket_.get(), fence_over_.get()}) {
      epoll_event event{.events = EPOLLIN, .data = {}};
      if (!fence_over_ || !fence_events_ ||
          ::epoll_ctl(fence_events_.get(), EPOLL_CTL_ADD, fd, &event) != 0) {
        fail_pmi1(std::string("cannot watch the launcher's socket: ") + std::strerror(errno) +
                  "; check ulimit -n");
      }
    }
  }

  void greet() {
    std::string answer = request("cmd=init pmi_version=1 pmi_subversion=1", "response_to_init");
    if (!succeeded(answer)) fail_reply("version 1.1", answer);
    under_mpiexec_ = pmi::int_field(answer, "onward") == launch_wire::version;
    set_parent_port(pmi::bytes_field(answer, "parent"));
    const std::string limits = request("cmd=get_maxes", "maxes");
    answer = request("cmd=get_my_kvsname", "my_kvsname");
    store_ = pmi::field(answer, "kvsname").value_or("");
    if (store_.empty()) fail_reply("the name of the job's store", answer);
    answer = request("cmd=get_appnum", "appnum");
    if (succeeded(answer)) set_program_index(pmi::int_field(answer, "appnum").value_or(-1));
    answer = request("cmd=get_universe_size", "universe_size");
    if (succeeded(answer)) set_universe_size(pmi::int_field(answer, "size").value_or(-1));

    constexpr long put_overhead = 96;  // the words of a put, and its key
    const long line_room = static_cast<long>(pmi::portable_line_length) - put_overhead -
                           static_cast<long>(store_.size());
    const long digits = std::min<long>(int_reply(limits, "vallen_max"), line_room) - 2;
    if (digits < 2) fail_reply("room for values", limits);
    piece_bytes_ = static_cast<std::size_t>(digits / 2);
  }

  // It takes no lock: the thread that holds it may be stuck, which can be why we abort.
  void request_abort(int status) noexcept override {
    const std::string line = "cmd=abort exitcode=" + std::to_string(status) + '\n';
    ::send(socket_.get(), line.data(), line.size(), MSG_NOSIGNAL);
  }

  std::string request(const std::string& line, std::string_view expected) {
    if (in_fence_) wait_until_launcher_has_read();
    send(line);
    return reply(expected);
  }

  // Slurm takes whatever one read returns for one command, so a request must not run into an
  // unread barrier_in.
  void wait_until_launcher_has_read() const {
    int unread = 0;
    pollfd hangup{.fd = socket_.get(), .events = POLLRDHUP, .revents = 0};
    while (::ioctl(socket_.get(), SIOCOUTQ, &unread) == 0 && unread > 0) {
      if (::poll(&hangup, 1, 1) > 0) return;
    }
  }

  void send(const std::string& line) {
    const std::string text = line + '\n';
    for (std::string_view rest = text; !rest.empty();) {
      const ssize_t sent = ::send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent >= 0) {
        rest.remove_prefix(static_cast<std::size_t>(sent));
      } else if (errno != EINTR) {
        fail_lost(std::strerror(errno));
      }
    }
  }

  std::string reply(std::string_view expected) {
    std::optional<std::string> line;
    while (!(line = next_reply())) receive(0);
    if (pmi::field(*line, "cmd") != expected) fail_reply(expected, *line);
    reject_unasked_reply();
    return *line;
  }

  bool fence_is_over() {
    const std::lock_guard lock(mutex_);
    if (in_fence_) {
      receive(MSG_DONTWAIT);
      reject_unasked_reply();
    }
    if (in_fence_) return false;
    eventfd_t ignored = 0;
    ::eventfd_read(fence_over_.get(), &ignored);
    return true;
  }

  // With no request open, the only line that may come during a fence is its end. That must not
  // stay in the buffer, where it would wake nobody.
  void reject_unasked_reply() {
    if (!in_fence_) return;
    if (const auto line = next_reply()) fail_reply("barrier_out", *line);
  }

  /// The next buffered line. The end of a fence can come between any two, and is dealt with here.
  std::optional<std::string> next_reply() {
    std::optional<std::string> line = lines_.next();
    if (!in_fence_ || !line || pmi::field(*line, "cmd") != "barrier_out") return line;
    if (!succeeded(*line)) fail_reply("the barrier to succeed", *line);
    in_fence_ = false;
    ::eventfd_write(fence_over_.get(), 1);
    return lines_.next();
  }

  void receive(int flags) {
    std::array<char, 4096> buffer;
    const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), flags);
    if (count > 0) return lines_.feed({buffer.data(), static_cast<std::size_t>(count)});
    if (count == 0) fail_lost("it hung up");
    if (errno != EINTR && errno != EAGAIN) fail_lost(std::strerror(errno));
  }

  unique_fd socket_;
  // A get() may read the end of a fence off the socket, so a fence waits for both of them.
  unique_fd fence_over_;
  unique_fd fence_events_;
  std::mutex mutex_;
  pmi::line_reader lines_;
  std::string store_;
  std::size_t piece_bytes_ = 0;
  bool in_fence_ = false;
  bool under_mpiexec_ = false;
};

}  // namespace

std::unique_ptr<launcher> connect_pmi1(unique_fd socket, int rank, int size) {
  return std::make_unique<pmi1_launcher>(std::move(socket), rank, size);
}

std::unique_ptr<launcher> connect_pmi1(unique_fd socket, int id) {
  return std::make_unique<pmi1_launcher>(std::move(socket), id);
}

}  // namespace onward::detail
