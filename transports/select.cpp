// The one place that knows every transport, and chooses among them: shared memory within a host;
// between hosts, verbs where both ends have a path, and otherwise TCP.

#include <algorithm>
#include <optional>
#include <utility>

#include <onward/error.hpp>

#include "observe/settings.hpp"
#include "process/launcher.hpp"
#include "shm/shm_transport.hpp"
#include "support/notes.hpp"
#include "tcp/tcp.hpp"
#include "transport/network.hpp"
#include "verbs/verbs.hpp"

namespace onward::detail {
namespace {

[[noreturn]] void refuse_to_start(const std::string& cause) {
  throw error(errc::invalid_argument, "start-up", error::no_peer, cause);
}

/// ONWARD_TRANSPORTS, in one spelling.
std::string allowed_transports() {
  const std::vector<std::string> named = setting_list("ONWARD_TRANSPORTS");
  std::string allowed;
  for (const char* name : {"shm", "tcp", "verbs"}) {
    if (!named.empty() && std::ranges::find(named, name) == named.end()) continue;
    allowed += allowed.empty() ? name : std::string(",") + name;
  }
  return allowed;
}

class selected_network final : public network {
 public:
  explicit selected_network(launcher& link) : launcher_(link), allowed_(allowed_transports()) {
    if (link.rank() == 0) link.put("transports", allowed_);
    if (allows("shm")) shm_.emplace(link);
  }

  void join(const job_map& map, const std::function<void()>& fence) override {
    // Ranks that disagreed would wait for each other for ever.
    if (const std::string first = map.rank == 0 ? allowed_ : launcher_.get(0, "transports");
        first != allowed_) {
      refuse_to_start("ONWARD_TRANSPORTS allows " + allowed_ + " here, but " + first +
                      " on rank 0; give every rank the same value");
    }
    if (shm_) shm_->join(map);

    // Only now is it known whether the job needs a network, so one that does not pays nothing.
    if (map.size == 1 || (shm_ && map.host_names.size() == 1)) return;
    if (allowed_ == "shm") {
      refuse_to_start("ONWARD_TRANSPORTS=shm cannot join " + map.host_names[0] + " and " +
                      map.host_names[1] + "; add tcp or verbs to it, or unset it");
    }
    speaks_for_host_ =
        std::ranges::find(map.host_of, map.host_of[map.rank]) == map.host_of.begin() + map.rank;
    if (allows("verbs")) open_adapter(map);
    if (allows("tcp")) tcp_ = open_tcp(launcher_, map);
    fence();
    if (verbs_) verbs_->join(map, [this](int rank) { return launcher_.get(rank, "verbs"); });
  }

  std::vector<transport*> transports() override {
    std::vector<transport*> open{shm_ ? &*shm_ : nullptr, verbs_.get(), tcp_.get()};
    std::erase(open, nullptr);
    return open;
  }

  transport& transport_for(int peer) override {
    if (shm_ && shm_->shared_with(peer)) return *shm_;
    if (verbs_) {
      const std::string obstacle = verbs_->obstacle(peer);
      if (obstacle.empty()) return *verbs_;
      if (!tcp_) {
        throw error(errc::peer_failed, "connect", peer,
                    obstacle + "; add tcp to ONWARD_TRANSPORTS to fall back on it");
      }
      mention_fallback(obstacle);
    }
    return *tcp_;
  }

  host_memory* shared_memory() noexcept override { return shm_ ? &*shm_ : nullptr; }

 private:
  [[nodiscard]] bool allows(std::string_view name) const noexcept {
    return allowed_.find(name) != std::string::npos;
  }

  void open_adapter(const job_map& map) {
    verbs_opening opening = open_verbs(map.size);
    verbs_ = std::move(opening.opened);
    if (!verbs_ && !allows("tcp")) {
      refuse_to_start("ONWARD_TRANSPORTS=" + allowed_ + " needs verbs, which " + host_name() +
                      " cannot use: " + opening.problem +
                      ". To do without, allow tcp there or in --mca btl");
    }
    if (!verbs_ && opening.worth_mentioning) mention_fallback(opening.problem);
    launcher_.put("verbs", verbs_ ? verbs_->address() : std::string());
  }

  /// A job that is slower than its hardware should say why, but only once for each host.
  void mention_fallback(const std::string& cause) {
    if (std::exchange(speaks_for_host_, false)) note("using TCP instead of verbs: " + cause);
  }

  launcher& launcher_;
  std::string allowed_;
  bool speaks_for_host_ = false;
  std::optional<shm::shm_transport> shm_;
  std::unique_ptr<verbs_transport> verbs_;
  std::unique_ptr<transport> tcp_;
};

}  // namespace

std::unique_ptr<network> open_network(launcher& launcher) {
  return std::make_unique<selected_network>(launcher);
}

}  // namespace onward::detail
