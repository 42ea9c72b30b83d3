#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include <onward/error.hpp>
#include <onward/layout.hpp>

namespace onward {
namespace {

/// A layout beside the plainest model of it: the offset of every byte.
struct modelled_layout {
  layout shape;
  std::vector<std::ptrdiff_t> bytes;

  void place(const modelled_layout& part, std::ptrdiff_t offset, std::size_t count,
             std::ptrdiff_t stride) {
    for (; count != 0; --count, offset += stride) {
      for (const std::ptrdiff_t byte : part.bytes) bytes.push_back(offset + byte);
    }
  }
  [[nodiscard]] std::vector<std::ptrdiff_t> array(std::size_t count) const {
    modelled_layout all;
    all.place(*this, 0, count, shape.extent());
    return all.bytes;
  }
};

class layout_generator {
 public:
  explicit layout_generator(unsigned seed) : random_(seed) {}

  std::ptrdiff_t between(std::ptrdiff_t low, std::ptrdiff_t high) {
    return low + static_cast<std::ptrdiff_t>(random_() % (high - low + 1));
  }

  modelled_layout make(int depth) {
    modelled_layout made;
    if (depth == 0) {
      made.bytes.resize(between(0, 3) == 0 ? between(0, between(0, 4) == 0 ? 600 : 70) : 4);
      std::iota(made.bytes.begin(), made.bytes.end(), 0);
      made.shape = layout::bytes(made.bytes.size());
      return made;
    }
    const modelled_layout part = make(depth - 1);
    const std::ptrdiff_t extent = part.shape.extent();
    switch (between(0, 3)) {
      case 0: {
        const std::size_t count = between(0, 5);
        const std::ptrdiff_t stride = distance(extent);
        made.shape = layout::strided(part.shape, count, stride);
        made.place(part, 0, count, stride);
        break;
      }
      case 1: {
        std::vector<layout::block> blocks(between(0, depth == 1 ? 30 : 5));
        std::ptrdiff_t offset = 0;
        for (layout::block& block : blocks) {
          block = {offset += distance(extent), static_cast<std::size_t>(between(0, 2))};
          made.place(part, block.offset, block.count, extent);
        }
        made.shape = layout::indexed(part.shape, blocks);
        break;
      }
      case 2: {
        const modelled_layout other = make(depth - 1);
        const layout::field fields[]{{0, 1, &part.shape}, {distance(extent), 2, &other.shape}};
        made.shape = layout::concatenated(fields);
        made.place(part, 0, 1, extent);
        made.place(other, fields[1].offset, 2, other.shape.extent());
        break;
      }
      default:
        made = {part.shape.resized(between(-8, 8), distance(extent)), part.bytes};
    }
    return made;
  }

 private:
  /// Favours multiples of the extent, since those are what a layout folds.
  std::ptrdiff_t distance(std::ptrdiff_t extent) {
    return between(0, 2) == 0 ? between(-100, 100) : extent * between(1, 3);
  }

  std::mt19937 random_;
};

void expect_runs(const layout& shape, const std::vector<std::ptrdiff_t>& bytes, std::size_t offset,
                 std::size_t length) {
  std::vector<std::ptrdiff_t> visited;
  shape.for_each_run(offset, length, [&](layout::run run) {
    EXPECT_NE(run.size, 0U);
    EXPECT_TRUE(visited.empty() || visited.back() + 1 != run.offset) << "not a longest run";
    for (std::size_t i = 0; i < run.size; ++i) visited.push_back(run.offset + i);
  });
  EXPECT_TRUE(std::ranges::equal(visited, std::span(bytes).subspan(offset, length)));
}

TEST(layout, random_nests_agree_with_a_list_of_bytes) {
  for (unsigned seed = 0; seed < 3000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    layout_generator generator(seed);
    const int depth = static_cast<int>(seed % 5);
    const modelled_layout made = generator.make(depth);
    const std::size_t count = generator.between(1, depth < 3 ? 80 : 3);
    const std::vector<std::ptrdiff_t> bytes = made.array(count);
    ASSERT_EQ(made.shape.size(), made.bytes.size());
    if (bytes.empty()) continue;

    const auto [low, high] = std::ranges::minmax(bytes);
    ASSERT_EQ(made.shape.footprint(count).offset, low);
    ASSERT_EQ(made.shape.footprint(count).size, static_cast<std::size_t>(high - low + 1));

    const std::size_t offset = generator.between(0, std::ssize(bytes));
    const std::size_t length = generator.between(0, std::ssize(bytes) - offset);
    expect_runs(made.shape, bytes, offset, length);
    std::vector<std::byte> description;
    made.shape.serialize(description);
    expect_runs(layout::deserialize(description), bytes, 0, bytes.size());

    std::vector<unsigned char> memory(high - low + 1);
    for (unsigned char& byte : memory) byte = generator.between(1, 255);
    const const_buffer source = made.shape.view(detail::displace(memory.data(), -low), count);
    std::vector<unsigned char> packed(length);
    pack(source, offset, packed.data(), length);
    std::vector<unsigned char> expected(memory.size());
    for (std::size_t i = 0; i < length; ++i) {
      const std::size_t at = bytes[offset + i] - low;
      ASSERT_EQ(packed[i], memory[at]);
      expected[at] = memory[at];
    }

    std::vector<unsigned char> other(memory.size());
    const mutable_buffer target = made.shape.view(detail::displace(other.data(), -low), count);
    unpack(target, offset, packed.data(), length);
    ASSERT_EQ(other, expected);

    copy(source, target);
    for (const std::ptrdiff_t byte : bytes) expected[byte - low] = memory[byte - low];
    ASSERT_EQ(other, expected);
  }
}

TEST(layout, finds_contiguity_however_it_was_spelt) {
  const layout word = layout::bytes(4);
  const layout::block touching[]{{8, 2}, {16, 0}, {16, 3}};
  EXPECT_TRUE(layout::indexed(word, touching).contiguous(9));
  EXPECT_TRUE(layout::strided(layout::array(word, 3), 5, 12).contiguous(9));
  EXPECT_TRUE(word.resized(0, 8).contiguous(1));
  EXPECT_FALSE(word.resized(0, 8).contiguous(2));
  EXPECT_FALSE(layout::strided(word, 2, -4).contiguous(1));
}

TEST(layout, seeks_far_into_a_huge_array_at_once) {
  const layout row = layout::strided(layout::bytes(1), 1U << 20, 2);
  const layout plane = layout::strided(row, 1U << 20, 1 << 22);
  std::vector<std::ptrdiff_t> offsets;
  plane.for_each_run(plane.size() - 1, 1, [&](layout::run run) { offsets.push_back(run.offset); });
  EXPECT_EQ(offsets, std::vector{plane.extent() - 1});
}

TEST(layout, describes_shared_parts_once) {
  layout shape = layout::bytes(1);
  for (int level = 0; level < 25; ++level) {
    const layout::block blocks[]{{0, 2}, {2 * shape.extent() + 1, 3}};
    shape = layout::indexed(shape, blocks);
  }
  std::vector<std::byte> description;
  shape.serialize(description);
  EXPECT_LT(description.size(), 8192U);
  EXPECT_EQ(layout::deserialize(description).size(), shape.size());
}

TEST(layout, refuses_sizes_that_overflow) {
  const layout huge = layout::bytes(std::size_t{1} << 62);
  EXPECT_THROW(layout::bytes(SIZE_MAX), error);
  EXPECT_THROW(layout::array(huge, 2), error);
  EXPECT_THROW(layout::strided(huge, 4, 0), error);
  EXPECT_THROW(layout::strided(layout::bytes(1), 3, PTRDIFF_MAX / 2 + 1), error);
  EXPECT_THROW((void)huge.resized(PTRDIFF_MAX, 1), error);
  EXPECT_THROW((void)huge.footprint(2), error);
}

TEST(layout, a_damaged_description_is_refused_or_stays_within_its_footprint) {
  int refused = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    layout_generator generator(seed);
    std::vector<std::byte> description;
    generator.make(3).shape.serialize(description);
    EXPECT_THROW(layout::deserialize(std::span(description).first(description.size() - 1)), error);
    description[generator.between(0, std::ssize(description) - 1)] =
        static_cast<std::byte>(generator.between(0, 255));
    try {
      const layout shape = layout::deserialize(description);
      const layout::run all = shape.footprint(1);
      shape.for_each_run(0, std::min<std::size_t>(shape.size(), 500), [&](layout::run run) {
        EXPECT_GE(run.offset, all.offset) << seed;
        EXPECT_LE(run.offset - all.offset + run.size, all.size) << seed;
      });
    } catch (const error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace onward
