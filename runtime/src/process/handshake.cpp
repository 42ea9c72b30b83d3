#include "process/handshake.hpp"

#include <sodium/crypto_auth_hmacsha256.h>
#include <sodium/utils.h>
#include <sys/random.h>

#include <cerrno>
#include <cstdlib>
#include <type_traits>
#include <utility>

namespace onward::detail::net {
namespace {

// Fields travel in the host's byte order, so the magic also turns away a host of the other order.
constexpr std::uint64_t handshake_magic = 0x0a0d'6472'6177'6e6f;  // "onward\r\n"
constexpr std::uint32_t handshake_version = 2;

void randomize(std::span<std::byte> nonce) noexcept {
  // So small a read is never short, and the job's secret has shown that the call works.
  while (::getrandom(nonce.data(), nonce.size(), 0) < 0) {
    if (errno != EINTR) std::abort();
  }
}

}  // namespace

handshake handshake::dial(const job_secret& secret, service purpose, int self, int peer,
                          std::uint64_t own_job) noexcept {
  handshake result(secret, purpose, self, true);
  transcript& talk = result.talk_;
  talk.magic = handshake_magic;
  talk.version = handshake_version;
  talk.purpose = purpose;
  talk.from_job = own_job;
  talk.from = self;
  talk.to = peer;
  randomize(talk.dialler_nonce);
  result.say(talk.hello_mac);
  result.expect(talk.challenge_mac);
  return result;
}

handshake handshake::accept(const job_secret& secret, service purpose, int self) noexcept {
  handshake result(secret, purpose, self, false);
  result.expect(result.talk_.hello_mac);
  return result;
}

std::span<const std::byte> handshake::output() noexcept {
  return std::as_bytes(std::span(&talk_, 1)).first(known_).last(std::exchange(unsent_, 0));
}

std::span<std::byte> handshake::input() noexcept {
  if (expected_ <= known_) return {};
  return std::as_writable_bytes(std::span(&talk_, 1)).subspan(known_, expected_ - known_);
}

handshake::progress handshake::received(std::size_t count) noexcept {
  known_ += count;
  if (known_ >= sizeof talk_.magic && talk_.magic != handshake_magic) return progress::rejected;
  if (known_ < expected_) return progress::waiting;

  if (dialler_) {
    if (!genuine(talk_.challenge_mac)) return progress::rejected;
    introduced_ = true;
    say(talk_.proof_mac);
    return progress::proven;
  }
  if (introduced_) return genuine(talk_.proof_mac) ? progress::proven : progress::rejected;

  if (!genuine(talk_.hello_mac) || talk_.version != handshake_version ||
      talk_.purpose != purpose_ || talk_.to != self_) {
    return progress::rejected;
  }
  introduced_ = true;
  randomize(talk_.acceptor_nonce);
  say(talk_.challenge_mac);
  expect(talk_.proof_mac);
  return progress::waiting;
}

std::size_t handshake::offset_of(const mac& field) const noexcept {
  static_assert(std::has_unique_object_representations_v<transcript>, "it must have no padding");
  return static_cast<std::size_t>(field.data() - reinterpret_cast<const std::byte*>(&talk_));
}

job_secret derive_secret(const job_secret& secret, service purpose) noexcept {
  job_secret derived;
  ::crypto_auth_hmacsha256(reinterpret_cast<unsigned char*>(derived.data()),
                           reinterpret_cast<const unsigned char*>(&purpose), sizeof purpose,
                           reinterpret_cast<const unsigned char*>(secret.data()));
  return derived;
}

handshake::mac handshake::mac_before(const mac& field) const noexcept {
  static_assert(sizeof(job_secret) == crypto_auth_hmacsha256_KEYBYTES);
  static_assert(sizeof(mac) == crypto_auth_hmacsha256_BYTES);
  mac result;
  ::crypto_auth_hmacsha256(reinterpret_cast<unsigned char*>(result.data()),
                           reinterpret_cast<const unsigned char*>(&talk_), offset_of(field),
                           reinterpret_cast<const unsigned char*>(secret_->data()));
  return result;
}

bool handshake::genuine(const mac& field) const noexcept {
  return ::sodium_memcmp(mac_before(field).data(), field.data(), field.size()) == 0;
}

void handshake::say(mac& through) noexcept {
  through = mac_before(through);
  const std::size_t end = offset_of(through) + through.size();
  unsent_ = end - std::exchange(known_, end);
}

void handshake::expect(const mac& through) noexcept {
  expected_ = offset_of(through) + through.size();
}

}  // namespace onward::detail::net
