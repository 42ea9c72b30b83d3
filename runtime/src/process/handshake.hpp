#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "process/job_map.hpp"

namespace onward::detail::net {

/// What a connection is for. A proof made for one service is no good for another.
enum class service : std::uint32_t { data = 1, control, verbs, name, ofi, visit, port };

/// A secret for one service, from which the job's own cannot be worked out.
job_secret derive_secret(const job_secret& secret, service purpose) noexcept;

/// Proves to each end of a connection that the other knows the job's secret, which never crosses
/// the wire. It does no input or output itself, and never asks for a byte beyond its own.
///
///   dialler -> hello      service, both ranks, a nonce, and a MAC of them
///   acceptor -> challenge a nonce, and a MAC of all so far
///   dialler -> proof      another MAC of all so far
///
/// The first MAC lets the acceptor drop a stranger without a word. Only the other two, which cover
/// the checking side's own nonce, prove anything: a hello can be replayed.
class handshake {
 public:
  enum class progress : std::uint8_t {
    waiting,   ///< Send output(), if there is any, and read into input().
    proven,    ///< The peer is who it says. Send output(), if there is any, and that is all.
    rejected,  ///< Close the connection.
  };

  /// `secret` must outlive the handshake. A dialler from another job names its own.
  static handshake dial(const job_secret& secret, service purpose, int self, int peer,
                        std::uint64_t own_job = 0) noexcept;
  static handshake accept(const job_secret& secret, service purpose, int self) noexcept;

  /// The next message to send, once; empty if there is none. It is under 100 bytes.
  std::span<const std::byte> output() noexcept;
  /// Where the bytes that it waits for belong.
  std::span<std::byte> input() noexcept;
  /// `count` bytes were stored at the start of input().
  progress received(std::size_t count) noexcept;

  /// Whether the other end has sent one valid message; only then does peer() mean anything.
  [[nodiscard]] bool introduced() const noexcept { return introduced_; }
  [[nodiscard]] int peer() const noexcept { return dialler_ ? talk_.to : talk_.from; }
  [[nodiscard]] std::uint64_t dialler_job() const noexcept { return talk_.from_job; }

 private:
  using nonce = std::array<std::byte, 16>;
  using mac = std::array<std::byte, 32>;

  /// The three messages, end to end. Each MAC covers all that precedes it.
  struct transcript {
    std::uint64_t magic;
    std::uint32_t version;
    service purpose;
    std::uint64_t from_job;
    std::int32_t from;
    std::int32_t to;
    nonce dialler_nonce;
    mac hello_mac;
    nonce acceptor_nonce;
    mac challenge_mac;
    mac proof_mac;
  };

  handshake(const job_secret& secret, service purpose, int self, bool dialler) noexcept
      : secret_(&secret), purpose_(purpose), self_(self), dialler_(dialler) {}

  [[nodiscard]] mac mac_before(const mac& field) const noexcept;
  [[nodiscard]] bool genuine(const mac& field) const noexcept;
  void say(mac& through) noexcept;
  void expect(const mac& through) noexcept;
  [[nodiscard]] std::size_t offset_of(const mac& field) const noexcept;

  const job_secret* secret_;
  service purpose_;
  int self_;
  bool dialler_;
  bool introduced_ = false;
  transcript talk_{};
  std::size_t known_ = 0;     // How much of the transcript this end has.
  std::size_t expected_ = 0;  // Where the message that it waits for ends.
  std::size_t unsent_ = 0;    // How many of the last known bytes output() has yet to hand over.
};

}  // namespace onward::detail::net
