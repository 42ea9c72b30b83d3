// The one place that knows every transport, and chooses among them.

#include <onward/error.hpp>

#include "shm/shm_transport.hpp"
#include "transport/network.hpp"

namespace onward::detail {
namespace {

class selected_network final : public network {
 public:
  explicit selected_network(launcher& link) : shm_(link) {}

  void join(const job_map& map, const std::function<void()>& /*fence*/) override { shm_.join(map); }
  std::vector<transport*> transports() override { return {&shm_}; }
  transport& transport_for(int peer) override {
    if (shm_.shared_with(peer)) return shm_;
    throw error(errc::peer_failed, "connect", peer, "no transport reaches its host");
  }
  host_memory* shared_memory() noexcept override { return &shm_; }

 private:
  shm::shm_transport shm_;
};

}  // namespace

std::unique_ptr<network> open_network(launcher& launcher) {
  return std::make_unique<selected_network>(launcher);
}

}  // namespace onward::detail
