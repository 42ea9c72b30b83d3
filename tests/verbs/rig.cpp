#include "rig.hpp"

#include <cstring>

namespace onward::verbs_test {
namespace {

std::uint64_t seed_for(int from, int to, int tag) { return (from * 1000ULL + to) << 32 | tag; }

/// Calls `use(place, word, size)` for each word of the pattern, until it returns false.
template <class Byte, class Use>
bool walk_pattern(std::span<Byte> data, std::uint64_t seed, Use use) {
  std::uint64_t word = simulator::dice(seed).next();
  std::size_t at = 0;
  for (; at + 8 <= data.size(); at += 8, word += 0x9e3779b97f4a7c15) {
    if (!use(data.data() + at, word, 8)) return false;
  }
  return at == data.size() || use(data.data() + at, word, data.size() - at);
}

}  // namespace

void fill(std::span<std::byte> data, std::uint64_t seed) {
  walk_pattern(data, seed, [](std::byte* place, std::uint64_t word, std::size_t size) {
    return std::memcpy(place, &word, size) != nullptr;
  });
}

bool holds(std::span<const std::byte> data, std::uint64_t seed) {
  return walk_pattern(data, seed, [](const std::byte* place, std::uint64_t word, std::size_t size) {
    return std::memcmp(place, &word, size) == 0;
  });
}

testing::AssertionResult mentions(std::string_view text, std::string_view part) {
  if (text.find(part) != std::string_view::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << '"' << text << "\" lacks \"" << part << '"';
}

std::string failure_of(const operation& op) {
  return op.done() && op.failed() ? op.error().what() : "no failure";
}

rig::rig(const std::vector<host>& hosts, const job_shape& shape) : fabric(hosts, shape) {
  job_.emplace(static_cast<int>(hosts.size()), fabric, shape.seed, detail::protocol_limits{}, 1,
               shape.absent_ranks);
}

rig::~rig() {
  std::erase_if(started_, [](const operation* each) { return each->done(); });
  if (!started_.empty()) job_->abandon(started_);
  sends_.clear();
  receives_.clear();
  std::vector<std::string> complaints = job_->complaints();
  job_.reset();
  fabric.tear_down();
  if (complaints.empty()) complaints = fabric.complaints();
  if (!complaints.empty()) ADD_FAILURE() << complaints.front();
}

operation& rig::send(int from, int to, std::span<const std::byte> data, int tag) {
  operation& op = sends_.emplace_back(job_->world(from).send({data.data(), data.size()}, to, tag));
  op.start();
  return *started_.emplace_back(&op);
}

operation& rig::receive(int at, int from, std::span<std::byte> data, int tag) {
  operation& op =
      receives_.emplace_back(job_->world(at).receive({data.data(), data.size()}, from, tag));
  op.start();
  return *started_.emplace_back(&op);
}

operation& rig::send(int from, int to, std::size_t size, int tag) {
  std::vector<std::byte>& data = memory_.emplace_back(size);
  fill(data, seed_for(from, to, tag));
  return send(from, to, data, tag);
}

operation& rig::receive(int at, int from, std::size_t size, int tag) {
  std::vector<std::byte>& data = memory_.emplace_back(size);
  expected_.push_back({data, seed_for(from, at, tag)});
  return receive(at, from, data, tag);
}

testing::AssertionResult rig::finish() {
  job_->settle();
  for (const operation* each : started_) {
    if (!each->done()) return testing::AssertionFailure() << "the job hangs";
    if (each->failed()) return testing::AssertionFailure() << each->error().what();
  }
  for (const auto& [data, seed] : expected_) {
    if (!holds(data, seed)) return testing::AssertionFailure() << "the wrong bytes arrived";
  }
  started_.clear();
  expected_.clear();
  sends_.clear();
  receives_.clear();
  return testing::AssertionSuccess();
}

testing::AssertionResult rig::transfer(int from, int to, std::size_t size) {
  send(from, to, size);
  receive(to, from, size);
  return finish();
}

void rig::all_to_all(std::size_t size, int tag) {
  for (int from = 0; from < job_->size(); ++from) {
    for (int to = 0; to < job_->size(); ++to) {
      if (from == to) continue;
      send(from, to, size, tag);
      receive(to, from, size, tag);
    }
  }
}

bool rig::on_verbs(int rank, int peer) {
  const auto carrier = [this](int from, int to) {
    return job_->engine(from).messages().peers().find(detail::peer_id{to})->transport_name;
  };
  EXPECT_EQ(carrier(rank, peer), carrier(peer, rank)) << "the ends disagree";
  return carrier(rank, peer) == "verbs";
}

void rig::wait(duration time) {
  for (const duration end = fabric.now() + time; fabric.now() < end; job_->settle()) {
    fabric.advance_clock(std::chrono::seconds(1));
  }
}

}  // namespace onward::verbs_test
