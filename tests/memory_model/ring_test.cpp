// The ring, the baton and the shuttle. The explorer finds the writer's stores by watching the
// memory, so they are checked wherever in the product they come to lie.

#include "shm/ring.hpp"

#include <cstdlib>
#include <optional>

#include <gtest/gtest.h>

#include "explorer.hpp"

constinit decltype(onward::detail::counter_values) onward::detail::counter_values{};

void onward::pack(const const_buffer& /*from*/, std::size_t /*offset*/, void* /*to*/,
                  std::size_t /*size*/) noexcept {
  std::abort();  // No body here has a shape.
}

namespace onward::memory_model {
namespace {

namespace shm = detail::shm;

constexpr std::uint32_t data_size = 4096;
constexpr std::size_t short_body = 8;
constexpr std::size_t longest = shm::ring_view::max_body(data_size);

/// One process of a pair. Its frames are numbered, and each is filled with its number.
class side {
 public:
  side(std::byte* out, std::byte* in, const shm::pair_memory& shared)
      : pair_(shared), writer_(out, data_size, pair_), reader_(in, data_size, pair_) {}

  void send(std::size_t size) {
    const shm::ring_writer::head_words head{++sent_, size, 0};
    std::array<std::byte, longest> body{};
    body.fill(static_cast<std::byte>(sent_));
    until([&] {
      return size == short_body
                 ? writer_.try_write_short(head, body.data(), size)
                 : writer_.try_write(std::as_bytes(std::span(head)), {{&body, size}, 0, size});
    });
  }
  void receive() {
    const shm::slot* frame = nullptr;
    until([&] { return (frame = reader_.next_frame()) != nullptr; });
    reader_.read(*frame, [&](detail::bytes head, detail::bytes body) {
      reads(head.data(), head.size());
      reads(body.data(), body.size());
      const shm::ring_writer::head_words expected{++received_, body.size(), 0};
      require(std::ranges::equal(head, std::as_bytes(std::span(expected))));
      require(std::ranges::count(body, static_cast<std::byte>(received_)) == std::ssize(body));
    });
    reader_.release();
  }

 private:
  shm::pair_memory pair_;
  shm::ring_writer writer_;
  shm::ring_reader reader_;
  std::uint64_t sent_ = 0;
  std::uint64_t received_ = 0;
};

class frames : public testing::Test {
 protected:
  using script = void (*)(side&);
  enum class through : std::uint8_t { rings_alone, baton_and_shuttle };

  /// `prologue` is what the lower side has done before the two start.
  verdict run(through way, script prologue, script lower, script upper, weakening control) {
    const auto reset = [&] {
      memory_ = {};
      const auto shared = [&](bool is_lower) {
        return way == through::rings_alone
                   ? shm::pair_memory{}
                   : shm::pair_memory::over(memory_.pair.data(), data_size, is_lower);
      };
      lower_.emplace(memory_.up.data(), memory_.down.data(), shared(true));
      upper_.emplace(memory_.down.data(), memory_.up.data(), shared(false));
      prologue(*lower_);
    };
    return explore({reset,
                    {[&] { lower(lower_.value()); }, [&] { upper(upper_.value()); }},
                    std::as_bytes(std::span(&memory_, 1))},
                   control);
  }

  /// The ring is full but for one slot, so the second and third frame reuse slots.
  verdict lap_of_slots(weakening control = {}) {
    const script nearly_fill = [](side& me) {
      for (std::uint32_t i = 1; i != shm::ring_memory::slot_count; ++i) me.send(short_body);
    };
    const script write = [](side& me) {
      for (int i = 0; i != 3; ++i) me.send(short_body);
    };
    const script read = [](side& me) {
      for (int i = 0; i != 3; ++i) me.receive();
    };
    return run(through::rings_alone, nearly_fill, write, read, control);
  }

  /// The fifth body skips the end of the ring of bytes, and reuses its start.
  verdict lap_of_bodies(weakening control = {}) {
    const script nearly_fill = [](side& me) {
      for (int i = 0; i != 3; ++i) me.send(longest - 100);
    };
    const script write = [](side& me) {
      for (int i = 0; i != 3; ++i) me.send(longest);
    };
    const script read = [](side& me) {
      for (int i = 0; i != 6; ++i) me.receive();
    };
    return run(through::rings_alone, nearly_fill, write, read, control);
  }

  /// A question in the baton and one in the ring, and their answers, which reuse the baton and the
  /// parts of the shuttle that the questions came in.
  verdict conversation(weakening control = {}) {
    const script ask = [](side& me) {
      me.send(100);
      me.send(100);
      me.receive();
      me.send(short_body);
      me.receive();
    };
    const script answer = [](side& me) {
      me.receive();
      me.send(100);
      me.receive();
      me.send(200);
      me.receive();
    };
    return run(
        through::baton_and_shuttle, [](side& /*me*/) {}, ask, answer, control);
  }

 private:
  struct memory {
    alignas(shm::ring_memory) std::array<std::byte, shm::ring_view::footprint(data_size)> up;
    alignas(shm::ring_memory) std::array<std::byte, shm::ring_view::footprint(data_size)> down;
    alignas(shm::slot) std::array<std::byte, shm::pair_memory::footprint(data_size)> pair;
  };

  memory memory_{};
  std::optional<side> lower_;
  std::optional<side> upper_;
};

TEST_F(frames, a_slot_is_never_used_by_both_sides) { EXPECT_EQ(lap_of_slots(), verdict::sound); }

TEST_F(frames, a_body_is_never_used_by_both_sides) { EXPECT_EQ(lap_of_bodies(), verdict::sound); }

TEST_F(frames, the_ring_needs_each_release_and_acquire) {
  EXPECT_EQ(lap_of_bodies({"publish", access::store}), verdict::data_race);
  EXPECT_EQ(lap_of_bodies({"ring_has_frame", access::load}), verdict::data_race);
  EXPECT_EQ(lap_of_slots({"release", access::store}), verdict::data_race);
  EXPECT_EQ(lap_of_slots({"has_room", access::load}), verdict::data_race);
}

TEST_F(frames, the_baton_and_the_shuttle_are_never_shared_and_keep_the_order) {
  EXPECT_EQ(conversation(), verdict::sound);
}

TEST_F(frames, the_baton_needs_its_release_and_acquire) {
  EXPECT_EQ(conversation({"pass", access::store}), verdict::data_race);
  EXPECT_EQ(conversation({"has_frame", access::load}), verdict::data_race);
}

}  // namespace
}  // namespace onward::memory_model
