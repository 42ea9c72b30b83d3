// Real adapters. The counts of queue pairs, of shared receives and of reads are as ibv_devinfo has
// reported them, and the quirks are from the providers' sources. The other limits are approximate.

#include <stdexcept>

#include "device.hpp"

namespace onward::fake {

device_spec profile(std::string_view adapter) {
  device_spec spec;
  spec.max_cqe = 4194303;
  if (adapter == "mlx5" || adapter == "mlx5_roce") {
    spec.name = "mlx5_0";
    spec.max_qp_wr = 32768;
    spec.max_inline = 828;
    spec.ethernet = spec.has_ip = adapter == "mlx5_roce";
    spec.mtu = spec.ethernet ? IBV_MTU_1024 : IBV_MTU_4096;
  } else if (adapter == "mlx4") {
    spec.name = "mlx4_0";
    spec.max_qp = 131000;
    spec.max_qp_wr = 16351;
    spec.max_srq_wr = 16383;
    spec.initiator_depth = 128;
    spec.max_inline = 912;
    spec.mtu = IBV_MTU_2048;
  } else if (adapter == "cxgb4") {
    spec.name = "cxgb4_0";
    spec.transport = IBV_TRANSPORT_IWARP;
    spec.max_qp = 8192;
    spec.max_qp_wr = spec.max_srq_wr = 4096;
    spec.max_cqe = 65000;
    spec.responder_depth = spec.initiator_depth = 8;
    spec.atomics = false;
    spec.defers_shared_receives = spec.negates_errors = true;
  } else {
    throw std::invalid_argument("no adapter is called " + std::string(adapter));
  }
  return spec;
}

}  // namespace onward::fake
