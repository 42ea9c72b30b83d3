#include "catalog.hpp"

#include <algorithm>
#include <charconv>
#include <set>
#include <stdexcept>

#include <fmt/core.h>

#include "text.hpp"

namespace onward::bench {
namespace {

using enum size_kind;
using enum schedule;

constexpr std::uint64_t largest_size = 1 << 30;
constexpr bool mpi_only = true;

// clang-format off
constexpr case_info known_cases[] = {
    {"ping-pong", "us", bytes, "8,64,256,1K,4K,16K,64K,256K,1M,4M", sampled,
     "Half a round trip of a blocking send and receive"},
    {"latency-p50", "us", bytes, "8", sampled,
     "The median of half round trips that are timed one by one"},
    {"latency-p99", "us", bytes, "8", sampled, "The 99th percentile of half round trips"},
    {"latency-p99.9", "us", bytes, "8", sampled, "The 99.9th percentile of half round trips"},
    {"stream", "us", bytes, "8,64,1K,4K,16K,64K,256K", sampled,
     "One of 64 messages in flight, which one empty reply answers"},
    {"match", "us", count, "16,256,4096", sampled,
     "One of this many posted receives with distinct tags, matched in reverse"},
    {"reverse", "us", count, "30000", sampled,
     "One of this many outstanding sends with distinct tags, received in reverse"},
    {"communicators", "us", count, "1000", sampled,
     "Making and freeing one of this many communicators that exist at once"},
    {"barrier", "us", none, "0", sampled, "A barrier"},
    {"broadcast", "us", bytes, "8,1K,64K,1M", sampled, "A broadcast, from each rank in turn"},
    {"allreduce", "us", doubles, "8,64,1K,16K,256K,1M", sampled, "A sum of doubles"},
    {"allgather", "us", bytes, "8,1K,64K", sampled, "An allgather of this much from each rank"},
    {"alltoall", "us", bytes, "8,1K,16K,64K", sampled, "An exchange of this much between each pair"},
    {"sender-away", "us", bytes, "32M", once,
     "A receive, while the sender computes for 1.5 s with its send pending"},
    {"receiver-away", "us", bytes, "32M", once,
     "A send, while the receiver computes for 1.5 s with its receive pending"},
    {"idle-wait", "%", none, "0", once, "The share of a core that a rank uses while it waits 2 s"},
    {"request-memory", "B", count, "30000", fresh_job,
     "The memory for each of this many outstanding sends, on the side that needs more"},
    {"communicator-memory", "B", count, "1000", fresh_job,
     "The memory for each of this many communicators"},
    {"start-up", "us", none, "0", whole_job, "An empty job, from starting mpiexec to its exit"},
    {"exchange", "us", bytes, "8,64K", sampled, "MPI_Sendrecv on both sides", mpi_only},
    {"cold-exchange", "us", bytes, "2M", sampled,
     "The same, on buffers that have left the caches", mpi_only},
    {"column", "us", doubles, "512K", sampled,
     "The same, of single doubles that lie 80 bytes apart", mpi_only},
    {"column-by-hand", "us", doubles, "512K", sampled,
     "The column, packed by a loop of the program's", mpi_only},
    {"rows", "us", doubles, "1536K", sampled,
     "An exchange of rows of 24 doubles out of 66", mpi_only},
    {"rows-by-hand", "us", doubles, "1536K", sampled,
     "The rows, packed by a loop of the program's", mpi_only},
    {"halo", "us", bytes, "512,32K", sampled, "Six receives, six sends and MPI_Waitall", mpi_only},
    {"wait-any", "us", count, "1024", sampled,
     "A send, and MPI_Waitany on this many receives", mpi_only},
    {"alltoallv", "us", bytes, "256", sampled, "MPI_Alltoallv of equal blocks", mpi_only},
    {"allgatherv", "us", bytes, "256", sampled, "MPI_Allgatherv of equal blocks", mpi_only},
    {"scatterv-gatherv", "us", bytes, "256", sampled,
     "MPI_Scatterv, and then MPI_Gatherv", mpi_only},
    {"reduce-scatter", "us", doubles, "256", sampled,
     "A sum, of which each rank gets this much", mpi_only},
    {"scan", "us", none, "0", sampled, "MPI_Scan of one int, in a loop", mpi_only},
    {"user-reduction", "us", doubles, "16", sampled,
     "An allreduce by a function of the program's", mpi_only},
    {"iallreduce", "us", doubles, "8", sampled, "MPI_Iallreduce and MPI_Wait", mpi_only},
    {"neighbours", "us", bytes, "256", sampled, "MPI_Neighbor_alltoall on a ring", mpi_only},
    {"late-rank", "us", doubles, "8", sampled,
     "What an allreduce adds after one rank has computed for 3 ms", mpi_only},
    {"busy-barrier", "us", none, "0", sampled, "A barrier beside two busy threads", mpi_only},
    {"busy-allreduce", "us", doubles, "8", sampled,
     "An allreduce beside two busy threads", mpi_only},
    {"busy-alltoall", "us", bytes, "1K", sampled, "An alltoall beside two busy threads", mpi_only},
    {"put", "us", bytes, "8,64K", sampled, "A put and a flush, on both sides at once", mpi_only},
    {"get", "us", bytes, "8,64K", sampled, "A get and a flush, on both sides at once", mpi_only},
    {"fetch-add", "us", none, "0", sampled,
     "MPI_Fetch_and_op and a flush, on both sides at once", mpi_only},
    {"busy-get", "us", bytes, "8", sampled,
     "A get and a flush, while the target computes for 2 ms", mpi_only},
};
// clang-format on

/// Cases that a suite runs on one transport, or on all if that is empty.
struct suite_part {
  std::string_view suite;
  std::string_view transport;
  int ranks;
  std::string_view cases;
};

constexpr suite_part suite_parts[] = {
    {"default", "", 2,
     "ping-pong latency-p50 latency-p99 latency-p99.9 stream match reverse barrier broadcast "
     "allreduce alltoall sender-away receiver-away idle-wait start-up"},
    {"default", "shm", 16, "barrier allreduce:8 alltoall:1K"},
    {"headline", "shm", 2,
     "ping-pong:8,1K,16K,256K,4M stream:8,64K match:4096 barrier allreduce:8,1M alltoall:64K "
     "start-up"},
    {"headline", "tcp", 2, "ping-pong:8,4M stream:8 allreduce:1M"},
    {"headline", "shm", 16, "barrier allreduce:8 alltoall:1K"},
    {"applications", "shm", 2,
     "exchange:8 cold-exchange column column-by-hand rows rows-by-hand halo wait-any late-rank "
     "broadcast:256K alltoallv allgatherv scatterv-gatherv reduce-scatter scan user-reduction "
     "iallreduce neighbours put get fetch-add busy-get"},
    {"applications", "tcp", 2, "halo:512 late-rank put:8 get:8 fetch-add"},
    {"applications", "shm", 8, "busy-barrier busy-allreduce busy-alltoall"},
    {"sweep", "", 2,
     "ping-pong:8..16M stream:8..1M broadcast:8..4M allreduce:8..4M allgather:8..1M "
     "alltoall:8..1M"},
    {"overlap", "", 2, "sender-away receiver-away idle-wait"},
    {"scaling", "", 2,
     "match:100,1000,10000,100000 reverse:100,1000,10000,100000 request-memory:1000,10000,100000 "
     "communicators:100,1000,10000,100000 communicator-memory:1000,10000,100000"},
};

std::uint64_t parse_size(std::string_view text) {
  std::uint64_t number = 0;
  const auto [rest, failure] = std::from_chars(text.data(), text.data() + text.size(), number);
  const std::string_view suffix = text.substr(rest - text.data());
  if (failure == std::errc{} && number <= largest_size) {
    int shift = 0;
    for (const std::string_view spellings : {"B b", "K k KiB", "M m MiB", "G g GiB"}) {
      const bool named = suffix.empty() || std::ranges::count(split(spellings, ' '), suffix) > 0;
      if (named && number << shift <= largest_size) return number << shift;
      shift += 10;
    }
  }
  throw std::runtime_error(
      fmt::format("'{}' is not a size: give a number up to 1G, such as 8, 64K or 4M", text));
}

/// Sizes with commas between, where LOW..HIGH stands for LOW and its doublings.
std::vector<std::uint64_t> parse_sizes(std::string_view text) {
  std::vector<std::uint64_t> sizes;
  for (const std::string& piece : split(text, ',')) {
    const std::size_t dots = piece.find("..");
    const std::uint64_t low = parse_size(piece.substr(0, dots));
    const std::uint64_t high = dots == std::string::npos ? low : parse_size(piece.substr(dots + 2));
    if (high < low) throw std::runtime_error(fmt::format("the range {} runs backwards", piece));
    for (std::uint64_t size = low; size <= high; size = std::max<std::uint64_t>(1, 2 * size)) {
      sizes.push_back(size);
    }
  }
  if (sizes.empty()) throw std::runtime_error("a colon must be followed by sizes, as in stream:8");
  return sizes;
}

void add_points(std::vector<point>& points, std::string_view text, const std::string& transport,
                int ranks) {
  const std::size_t colon = text.find(':');
  const bool has_sizes = colon != std::string_view::npos;
  const std::string name(text.substr(0, colon));
  const case_info* info = find_case(name);
  if (info == nullptr) {
    throw std::runtime_error(
        fmt::format("there is no case or suite '{}'; `onward bench --list` shows them", text));
  }
  if (has_sizes && info->sized == none) throw std::runtime_error(name + " takes no size");
  for (const auto size : parse_sizes(has_sizes ? text.substr(colon + 1) : info->default_sizes)) {
    if (info->sized == count && size == 0) {
      throw std::runtime_error(name + " needs a count above 0");
    }
    if (info->sized == doubles && size % sizeof(double) != 0) {
      throw std::runtime_error(fmt::format("{} takes doubles: {} is no multiple of 8", name, size));
    }
    points.push_back({name, transport, ranks, size});
  }
}

}  // namespace

const case_info* find_case(std::string_view name) {
  const auto* found = std::ranges::find(known_cases, name, &case_info::name);
  return found != std::end(known_cases) ? found : nullptr;
}

std::vector<point> plan(const selection& wanted, const std::vector<std::string>& usual_transports) {
  const auto& transports = wanted.transports.empty() ? usual_transports : wanted.transports;
  std::vector<point> points;
  for (const std::string& text : wanted.cases.empty() ? split("default", ' ') : wanted.cases) {
    std::vector<suite_part> parts;
    std::ranges::copy_if(suite_parts, std::back_inserter(parts),
                         [&](const suite_part& part) { return part.suite == text; });
    if (parts.empty()) parts.push_back({"", "", 2, text});

    for (const suite_part& part : parts) {
      for (const std::string& transport : transports) {
        if (!part.transport.empty() && part.transport != transport) continue;
        for (const int ranks : wanted.ranks.empty() ? std::vector{part.ranks} : wanted.ranks) {
          for (const auto& one : split(part.cases, ' ')) add_points(points, one, transport, ranks);
        }
      }
    }
  }
  std::set<point> seen;
  std::erase_if(points, [&](const point& p) { return !seen.insert(p).second; });
  if (points.empty()) throw std::runtime_error("that suite has no case for those transports");
  return points;
}

std::string describe_catalog() {
  std::string text = "Cases, each with its usual sizes:\n";
  for (const case_info& c : known_cases) {
    text += fmt::format("  {}{}{}\n      {}\n", c.name, c.sized == none ? "" : ":",
                        c.sized == none ? "" : c.default_sizes, c.meaning);
  }
  text += "\nSuites:\n";
  std::string_view last;
  for (const suite_part& part : suite_parts) {
    if (part.suite != last) text += fmt::format("  {}\n", last = part.suite);
    text += fmt::format("      {}, {} ranks: {}\n",
                        part.transport.empty() ? "each transport" : part.transport, part.ranks,
                        part.cases);
  }
  return text;
}

std::string size_label(const point& p) {
  const case_info* info = find_case(p.name);
  if (info != nullptr && info->sized == none) return "";
  if (info == nullptr || info->sized == count) return std::to_string(p.size);
  if (p.size > 0 && p.size % (1 << 20) == 0) return fmt::format("{} MiB", p.size >> 20);
  if (p.size > 0 && p.size % (1 << 10) == 0) return fmt::format("{} KiB", p.size >> 10);
  return fmt::format("{} B", p.size);
}

}  // namespace onward::bench
