// The entry points, the profiles, and the opening of objects.

#include <dlfcn.h>
#include <rdma/fi_errno.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "strict.hpp"

namespace strict {
namespace {

constexpr int efa_modes = FI_MR_ALLOCATED | FI_MR_VIRT_ADDR | FI_MR_PROV_KEY;
constexpr std::size_t gib = std::size_t{1} << 30;

// On all four, a send may overtake a write, and completions come in any order.
// clang-format off
constexpr profile profiles[] = {
  // name       provider mr_mode                           key mode         longest wait                     reorder delivery early
  {"efa",        "efa", efa_modes,                         8, 0,           gib,  sleeping::no_descriptor, false, true,  false},
  {"efa-direct", "efa", efa_modes | FI_MR_LOCAL,           8, FI_CONTEXT2, 8192, sleeping::descriptor,    true,  false, false},
  {"cxi",        "cxi", FI_MR_ALLOCATED | FI_MR_ENDPOINT,  4, 0,           gib,  sleeping::misses_events, false, true,  false},
  {"opx",        "opx", 0,                                 8, FI_CONTEXT2, gib,  sleeping::no_descriptor, true,  true,  true},
};
// clang-format on

template <class Function>
Function* real(Function* /*like*/, const char* symbol) {
  static void* const library = ::dlopen(REAL_LIBFABRIC, RTLD_NOW | RTLD_LOCAL);
  require(library != nullptr, "the real libfabric loads");
  return reinterpret_cast<Function*>(::dlsym(library, symbol));
}
#define REAL(function) ::strict::real(&(function), #function)

constexpr const char* real_provider = "tcp;ofi_rxm";

void rename(fi_fabric_attr& fabric, const char* provider) {
  std::free(fabric.prov_name);
  fabric.prov_name = ::strdup(provider);
}

fi_info* real_info = nullptr;  // What the real provider offered first.
fi_ops_fabric real_fabric;
fi_ops_domain real_domain;
fi_ops real_queue;
fi_ops real_endpoint;

int open_queue(fid_domain* domain, fi_cq_attr* wanted, fid_cq** queue, void* context) {
  if (wanted->wait_obj != FI_WAIT_NONE && chosen().wait == sleeping::no_descriptor) {
    return -FI_ENOSYS;
  }
  if (const int result = real_domain.cq_open(domain, wanted, queue, context)) return result;
  watch_queue(**queue, wanted->size);
  if (chosen().wait != sleeping::descriptor) {
    real_queue = *(*queue)->fid.ops;
    static fi_ops changed = real_queue;
    changed.control = [](fid* /*queue*/, int command, void* result) {
      if (command != FI_GETWAIT || chosen().wait == sleeping::no_descriptor) return -FI_ENOSYS;
      *static_cast<int*>(result) = ::eventfd(0, EFD_CLOEXEC);
      return 0;
    };
    (*queue)->fid.ops = &changed;
  }
  return 0;
}

int open_endpoint(fid_domain* domain, fi_info* /*info*/, fid_ep** endpoint, void* context) {
  if (const int result = real_domain.endpoint(domain, real_info, endpoint, context)) return result;
  watch_traffic(**endpoint);
  take_over((*endpoint)->fid.ops, real_endpoint).close = [](fid* closed) {
    require(!has_bound_regions(), "regions that are bound to an endpoint close before it");
    return real_endpoint.close(closed);
  };
  return 0;
}

int open_domain(fid_fabric* fabric, fi_info* /*info*/, fid_domain** domain, void* context) {
  if (const int result = real_fabric.domain(fabric, real_info, domain, context)) return result;
  fi_ops_domain& table = take_over((*domain)->ops, real_domain);
  table.cq_open = open_queue;
  table.endpoint = open_endpoint;
  watch_regions(**domain);
  return 0;
}

int try_wait(fid_fabric* fabric, fid** queues, int count) {
  require(chosen().wait != sleeping::no_descriptor, "fi_trywait needs a wait object");
  return holds_operations() ? -FI_EAGAIN : real_fabric.trywait(fabric, queues, count);
}

bool suits(const fi_info& hints) {
  const profile& kind = chosen();
  return (kind.mr_mode & ~hints.domain_attr->mr_mode) == 0 && (kind.mode & ~hints.mode) == 0 &&
         (kind.has_delivery_complete || (hints.tx_attr->op_flags & FI_DELIVERY_COMPLETE) == 0) &&
         (!kind.reorders_sends || hints.tx_attr->msg_order == 0);
}

/// The first IPv4 interface that leads to other hosts, or else loopback.
const fi_info* best_of(const fi_info* offers) {
  for (const fi_info* each = offers; each != nullptr; each = each->next) {
    if (std::strcmp(each->domain_attr->name, "lo") != 0) return each;
  }
  return offers;
}

}  // namespace

const profile& chosen() {
  static const profile& found = []() -> const profile& {
    const char* name = std::getenv("STRICT_FABRIC");
    const profile* match = std::ranges::find(profiles, name != nullptr ? name : "", &profile::name);
    require(match != std::end(profiles), "STRICT_FABRIC is efa, efa-direct, cxi or opx");
    return *match;
  }();
  return found;
}

void require(bool holds, const char* rule) {
  if (holds) return;
  std::fprintf(stderr, "strict libfabric: broken rule: %s\n", rule);
  std::abort();
}

}  // namespace strict

#pragma GCC visibility push(default)
extern "C" {

std::uint32_t fi_version() { return REAL(fi_version)(); }
const char* fi_strerror(int code) { return REAL(fi_strerror)(code); }
fi_info* fi_dupinfo(const fi_info* info) { return REAL(fi_dupinfo)(info); }
void fi_freeinfo(fi_info* info) { REAL(fi_freeinfo)(info); }

int fi_getinfo(std::uint32_t version, const char* node, const char* service, std::uint64_t flags,
               const fi_info* hints, fi_info** found) {
  using namespace strict;
  const profile& kind = chosen();
  *found = nullptr;
  if (!suits(*hints)) return -FI_ENODATA;
  if (real_info == nullptr) {
    ::setenv("FI_PROVIDER", real_provider, 1);
    fi_info* asked = fi_dupinfo(hints);
    asked->caps = FI_MSG | FI_RMA | FI_ATOMIC;
    asked->addr_format = FI_SOCKADDR_IN;
    fi_info* offers = nullptr;
    const int result = REAL(fi_getinfo)(version, node, service, flags, asked, &offers);
    fi_freeinfo(asked);
    if (result != 0) return result;
    real_info = fi_dupinfo(best_of(offers));
    fi_freeinfo(offers);
  }
  fi_info& shown = *(*found = fi_dupinfo(real_info));
  rename(*shown.fabric_attr, kind.provider);
  shown.caps = hints->caps;
  shown.mode = kind.mode;
  shown.domain_attr->mr_mode = kind.mr_mode;
  shown.domain_attr->mr_key_size = kind.key_size;
  shown.ep_attr->max_msg_size = kind.longest_message;
  shown.tx_attr->size = transmit_depth;
  shown.tx_attr->msg_order = kind.reorders_sends ? 0 : FI_ORDER_SAS;
  if (kind.name == "efa") {  // libfabric lists this fabric first.
    *found = fi_dupinfo(&shown);
    std::free(std::exchange((*found)->fabric_attr->name, ::strdup("efa-direct")));
    (*found)->next = &shown;
  }
  return 0;
}

int fi_fabric(fi_fabric_attr* attributes, fid_fabric** fabric, void* context) {
  using namespace strict;
  require(std::strcmp(attributes->name, "efa-direct") != 0, "efa-direct has limits of its own");
  if (const int result = REAL(fi_fabric)(real_info->fabric_attr, fabric, context)) return result;
  fi_ops_fabric& table = take_over((*fabric)->ops, real_fabric);
  table.domain = open_domain;
  table.trywait = try_wait;
  return 0;
}
}
#pragma GCC visibility pop
