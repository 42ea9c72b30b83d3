#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <deque>
#include <functional>
#include <stdexcept>

#include <gtest/gtest.h>

#include "simulator/fake_fabric.hpp"
#include "support/unique_fd.hpp"

namespace onward::simulator {

/// Adds memory that the ranks of a host share to a fake fabric.
class sharing_fabric final : public fabric {
 public:
  explicit sharing_fabric(std::uint64_t seed)
      : wires_(seed, {.max_body = 16384, .chunk_size = 16384}) {}

  detail::network& join(const detail::directory& peers) override {
    detail::network& net = wires_.join(peers);
    net.add(nodes_.emplace_back(*this, peers.job().rank));
    return net;
  }
  bool tick() override { return wires_.tick(); }
  [[nodiscard]] std::vector<std::string> complaints() const override { return wires_.complaints(); }

  int refusing_rank = -1;  ///< It can neither allocate nor map.
  std::function<void(int rank)> on_wake = [](int /*rank*/) {};
  std::vector<detail::unique_fd> blocks;  ///< Closed once released.

 private:
  class node final : public detail::transport, detail::host_memory {
   public:
    node(sharing_fabric& host, int rank) : host_(host), rank_(rank) {}

    [[nodiscard]] std::string_view name() const noexcept override { return "memory"; }
    [[nodiscard]] int descriptor() const noexcept override { return -1; }
    bool poll() noexcept override { return false; }
    detail::channel& channel_to(detail::peer_id /*peer*/) override {
      throw std::logic_error("it has none");
    }
    host_memory* shared_memory() noexcept override { return this; }

    [[nodiscard]] bool shared_with(detail::peer_id /*peer*/) const noexcept override {
      return true;
    }
    std::optional<std::uint64_t> allocate(std::size_t size) noexcept override {
      if (rank_ == host_.refusing_rank) return {};
      const int file = host_.blocks.emplace_back(::memfd_create("board", MFD_CLOEXEC)).get();
      EXPECT_EQ(::ftruncate(file, static_cast<off_t>(size)), 0);
      return host_.blocks.size() - 1;
    }
    detail::mapping map(std::uint64_t block, std::size_t size) noexcept override {
      if (rank_ == host_.refusing_rank) return {};
      return detail::mapping::shared(host_.blocks[block].get(), 0, size);
    }
    void release(std::uint64_t block, std::size_t /*size*/) noexcept override {
      // Any later use of the block is then a bus error.
      EXPECT_EQ(::ftruncate(host_.blocks[block].get(), 0), 0);
      host_.blocks[block] = {};
    }
    void wake(detail::peer_id peer) noexcept override { host_.on_wake(index_of(peer)); }

   private:
    sharing_fabric& host_;
    int rank_;
  };

  fake_fabric wires_;
  std::deque<node> nodes_;
};

}  // namespace onward::simulator
