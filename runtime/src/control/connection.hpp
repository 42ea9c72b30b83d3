#pragma once

#include <sys/socket.h>

#include <cerrno>
#include <chrono>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

#include <asio/awaitable.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/steady_timer.hpp>
#include <asio/use_awaitable.hpp>

#include "control/control_socket.hpp"
#include "process/handshake.hpp"

namespace onward::detail::control {

/// One call on the control plane. Every step throws once the deadline has passed, so neither a
/// stopped rank nor a stranger can hold it for long.
class connection {
 public:
  connection(const asio::any_io_executor& executor, unique_fd socket)
      : socket_(std::make_shared<descriptor>(executor, socket.get())), deadline_(executor) {
    socket.release();
  }

  [[nodiscard]] int native_handle() { return socket_->native_handle(); }

  void expire_after(std::chrono::milliseconds limit) {
    deadline_.expires_after(limit);
    deadline_.async_wait([socket = std::weak_ptr(socket_)](std::error_code cancelled) {
      // It stays open, as a parent_only may hold its number.
      const auto alive = socket.lock();
      if (alive && !cancelled) ::shutdown(alive->native_handle(), SHUT_RDWR);
    });
  }
  void expire_never() { deadline_.cancel(); }

  asio::awaitable<void> write(std::span<const std::byte> data) {
    while (!data.empty()) {
      const ssize_t sent = ::send(native_handle(), data.data(), data.size(), MSG_NOSIGNAL);
      data = data.subspan(transferred(sent));
      if (sent < 0) co_await socket_->async_wait(descriptor::wait_write, asio::use_awaitable);
    }
  }
  asio::awaitable<void> read(std::span<std::byte> data) {
    while (!data.empty()) {
      const ssize_t got = ::recv(native_handle(), data.data(), data.size(), 0);
      data = data.subspan(transferred(got));
      if (got < 0) co_await socket_->async_wait(descriptor::wait_read, asio::use_awaitable);
    }
  }

  asio::awaitable<void> send(std::string message) {
    const auto size = static_cast<std::uint32_t>(message.size());
    message.insert(0, reinterpret_cast<const char*>(&size), sizeof size);
    co_await write(std::as_bytes(std::span(message)));
  }
  asio::awaitable<std::string> receive() {
    std::uint32_t size = 0;
    co_await read(std::as_writable_bytes(std::span(&size, 1)));
    if (size > max_message_size) throw std::runtime_error("the message is too long");
    std::string message(size, '\0');
    co_await read(std::as_writable_bytes(std::span(message)));
    co_return message;
  }

  /// Returns the rank at the other end.
  asio::awaitable<int> authenticate(net::handshake proof) {
    auto progress = net::handshake::progress::waiting;
    while (progress == net::handshake::progress::waiting) {
      co_await write(proof.output());
      const std::span<std::byte> wanted = proof.input();
      co_await read(wanted);
      progress = proof.received(wanted.size());
    }
    if (progress != net::handshake::progress::proven) {
      throw std::system_error(std::make_error_code(std::errc::permission_denied));
    }
    co_await write(proof.output());
    co_return proof.peer();
  }

 private:
  using descriptor = asio::posix::stream_descriptor;

  static std::size_t transferred(ssize_t result) {
    if (result > 0) return static_cast<std::size_t>(result);
    if (result < 0 && (errno == EAGAIN || errno == EINTR)) return 0;
    throw std::system_error(result < 0 ? errno : ECONNRESET, std::generic_category());
  }

  std::shared_ptr<descriptor> socket_;  // The deadline's handler may run after this is gone.
  asio::steady_timer deadline_;
};

}  // namespace onward::detail::control
