// All that a TCP socket can bring: a handshake, from either end, and the stream that follows it.

#include <algorithm>
#include <cstdint>

#include "../transports/tcp/recording_sink.hpp"
#include "process/address.hpp"
#include "process/handshake.hpp"
#include "require.hpp"

namespace {

using namespace onward::detail;
using net::handshake;

handshake::progress hear(handshake& listener, bytes input, std::size_t step) {
  auto result = handshake::progress::waiting;
  while (!input.empty() && result == handshake::progress::waiting) {
    const std::span<std::byte> room = listener.input();
    require(!room.empty(), "a waiting handshake wants bytes");
    const std::size_t count = std::min({step, room.size(), input.size()});
    std::ranges::copy(input.first(count), room.begin());
    input = input.subspan(count);
    result = listener.received(count);
  }
  return result;
}

/// No input gets in, whichever of the three messages it stands for.
void fuzz_handshake(bytes input, std::size_t step) {
  static constexpr job_secret secret{std::byte{42}};
  handshake fresh = handshake::accept(secret, net::service::data, 0);
  handshake greeted = fresh;
  handshake dialler = handshake::dial(secret, net::service::data, 1, 0);
  hear(greeted, dialler.output(), step);
  require(greeted.introduced(), "a true hello is accepted");

  for (handshake* listener : {&fresh, &dialler, &greeted}) {
    require(hear(*listener, input, step) != handshake::progress::proven, "only the secret gets in");
  }
  require(!fresh.introduced() && fresh.output().empty(), "a stranger gets no answer");
}

/// A stream means the same however it is cut.
void fuzz_stream(bytes input, std::size_t step) {
  tcp::recording_sink sinks[2];
  bool sound[2] = {true, true};
  for (const int cut : {0, 1}) {
    for (const std::size_t size : {64, 1, 300}) sinks[cut].regions.emplace_back(size);
    tcp::inbox in(peer_id{1});
    for (bytes rest = input; sound[cut] && !rest.empty();) {
      const bytes piece = rest.first(cut == 1 ? std::min(step, rest.size()) : rest.size());
      sound[cut] = sinks[cut].feed(in, piece);
      rest = rest.subspan(piece.size());
    }
  }
  require(sound[0] == sound[1] && sinks[0].frames == sinks[1].frames, "cuts change no frame");
  require(sinks[0].transfers == sinks[1].transfers && sinks[0].regions == sinks[1].regions,
          "cuts change no transfer");
}

void fuzz_addresses(bytes input) {
  const std::string text = tcp::recording_sink::text(input);
  if (const auto endpoints = net::decode(text)) {
    require(net::encode(*endpoints) == text, "addresses survive decoding");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  const std::size_t step = 1 + data[0] % 64;
  const bytes input = std::as_bytes(std::span(data, size)).subspan(1);
  fuzz_handshake(input, step);
  fuzz_stream(input, step);
  fuzz_addresses(input);
  return 0;
}
