#include <gtest/gtest.h>

#include <deque>
#include <random>

#include "recording_sink.hpp"
#include "tcp/outbox.hpp"

namespace onward::detail::tcp {
namespace {

/// An outbox and an inbox, joined by a socket that takes any number of bytes at a time.
class stream_model {
 public:
  explicit stream_model(unsigned seed) : random_(seed) {}

  void run() {
    for (int step = 0; step < 300; ++step) {
      const std::size_t choice = below(100);
      if (choice < 3) {
        add_bulk();
      } else if (choice < 70 && out_.has_room()) {
        add_frame();
      } else {
        write();
      }
    }
    out_.add_goodbye();
    while (!out_.empty()) write();

    EXPECT_TRUE(in_.said_goodbye());
    EXPECT_TRUE(sink_.frames == frames_);
    EXPECT_TRUE(sink_.regions == regions_);
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }
  /// Small more often than large.
  std::size_t size_up_to(std::size_t most) { return below((most >> below(16)) + 1); }

  bytes fresh_bytes(std::size_t size) {
    std::vector<std::byte>& data = kept_.emplace_back(size);
    for (std::size_t at = 0; at < size; at += 1 + at / 64) data[at] = std::byte(random_());
    return data;
  }

  void add_frame() {
    const bytes head = fresh_bytes(8 + 8 * below(max_head_size / 8));
    const bytes body = fresh_bytes(size_up_to(max_frame_body));
    out_.add_frame(head, {{body.data(), body.size()}, 0, body.size()});
    frames_.push_back(recording_sink::text(head) + '|' + recording_sink::text(body));
  }

  void add_bulk() {
    const bytes source = fresh_bytes(1 + size_up_to(3 * max_segment));
    out_.add_bulk(100 + regions_.size(), regions_.size(), source);
    regions_.emplace_back(source.begin(), source.end());
    sink_.regions.emplace_back(source.size());
  }

  void write() {
    iovec vectors[outbox::max_pieces];
    std::vector<std::byte> taken;
    const std::size_t room = size_up_to(256 << 10);
    for (const iovec& one : std::span(vectors, out_.gather(vectors))) {
      const auto* first = static_cast<const std::byte*>(one.iov_base);
      taken.insert(taken.end(), first, first + std::min(one.iov_len, room - taken.size()));
    }
    out_.advance(taken.size());
    ASSERT_TRUE(sink_.feed(in_, taken));

    // Something counts as committed exactly when the other end can have all of it.
    committed_ += out_.take_committed();
    ASSERT_EQ(committed_, sink_.frames.size());
    while (const auto local = out_.take_finished_bulk()) ASSERT_EQ(*local, 100 + finished_++);
    ASSERT_EQ(finished_, sink_.transfers.size());
  }

  std::minstd_rand random_;
  outbox out_;
  inbox in_{peer_id{1}};
  recording_sink sink_;
  std::deque<std::vector<std::byte>> kept_;
  std::vector<std::string> frames_;
  std::vector<std::vector<std::byte>> regions_;
  std::size_t committed_ = 0;
  std::size_t finished_ = 0;
};

TEST(stream, arrives_whole_wherever_it_is_cut) {
  for (unsigned seed = 1; seed <= 30; ++seed) {
    SCOPED_TRACE(seed);
    stream_model(seed).run();
  }
}

struct record {
  record_header header;
  segment_head head{};
  std::byte body[8]{};
};

bool accepts(std::initializer_list<record> records) {
  recording_sink sink;
  sink.regions.emplace_back(16);
  inbox in(peer_id{1});
  return std::ranges::all_of(
      records, [&](const record& one) { return sink.feed(in, std::as_bytes(std::span(&one, 1))); });
}

TEST(stream, malformed_records_are_refused) {
  using enum record_kind;
  EXPECT_TRUE(accepts({{{frame, 16, 8}}, {{segment, 16, 8}}, {{last_segment, 16, 8}, {0, 8}}}));

  EXPECT_FALSE(accepts({{{record_kind{}, 16, 8}}}));
  EXPECT_FALSE(accepts({{{frame, 12, 12}}}));
  EXPECT_FALSE(accepts({{{frame, max_head_size + 8, 0}}}));
  EXPECT_FALSE(accepts({{{frame, 16, max_frame_body + 1}}}));
  EXPECT_FALSE(accepts({{{last_segment, 16, 8}, {1, 0}}})) << "an unknown transfer";
  EXPECT_FALSE(accepts({{{last_segment, 16, 17}}})) << "too long";
  EXPECT_FALSE(accepts({{{last_segment, 16, 8}}})) << "too short";
  EXPECT_FALSE(accepts({{{last_segment, 16, 8}, {0, 8}}})) << "a gap";
  EXPECT_FALSE(accepts({{{segment, 16, 8}}, {{last_segment, 16, 8}}})) << "an overlap";
  EXPECT_FALSE(accepts({{{goodbye, 0, 0}}})) << "bytes after a goodbye";
}

}  // namespace
}  // namespace onward::detail::tcp
