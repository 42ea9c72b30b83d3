#pragma once

#include <cstdint>
#include <vector>

#include <onward/buffer.hpp>

namespace onward::simulator {

using words = std::vector<std::uint32_t>;

inline mutable_buffer view(words& data) {
  return {data.data(), data.size() * sizeof(std::uint32_t)};
}

}  // namespace onward::simulator
