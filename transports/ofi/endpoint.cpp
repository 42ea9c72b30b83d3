#include "ofi/endpoint.hpp"

#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_rma.h>
#include <sodium.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <thread>

namespace onward::detail::ofi {
namespace {

constexpr std::size_t most_transmits = 1024;
constexpr std::size_t most_receives = 128;

void* context_of(packet& posted) noexcept { return static_cast<fi_context2*>(&posted); }

/// Where Onward chooses the keys, a stranger cannot guess them.
std::uint64_t random_key(std::size_t width) noexcept {
  std::uint64_t key = 0;
  randombytes_buf(&key, sizeof key);
  return key >> (65 - 8 * std::clamp<std::size_t>(width, 1, sizeof key));
}

}  // namespace

endpoint::endpoint(offer chosen)
    : kind_(std::move(chosen)),
      transmit_room_(std::min(kind_.info->tx_attr->size, most_transmits)),
      receive_depth_(std::min(kind_.info->rx_attr->size, most_receives)),
      send_level_(kind_.commits_in_kernel() ? FI_INJECT_COMPLETE : FI_TRANSMIT_COMPLETE) {
  fi_info* info = kind_.info.get();
  // ofi_rxm's sends take the default level, whatever they name.
  if (kind_.commits_in_kernel()) info->tx_attr->op_flags = send_level_;
  // Over TCP it would prepare 65,536 receives, twice.
  if (kind_.provider().ends_with("ofi_rxm")) info->rx_attr->size = receive_depth_;
  fabric_ = make<fid_fabric>("fi_fabric", [&](fid_fabric** out) {
    return load_library().fabric(info->fabric_attr, out, nullptr);
  });
  domain_ = make<fid_domain>(
      "fi_domain", [&](fid_domain** out) { return fi_domain(fabric_.get(), info, out, nullptr); });
  fi_av_attr table{};
  table.type =
      info->domain_attr->av_type == FI_AV_UNSPEC ? FI_AV_TABLE : info->domain_attr->av_type;
  addresses_ = make<fid_av>(
      "fi_av_open", [&](fid_av** out) { return fi_av_open(domain_.get(), &table, out, nullptr); });
  open_queue();
  endpoint_ = make<fid_ep>(
      "fi_endpoint", [&](fid_ep** out) { return fi_endpoint(domain_.get(), info, out, nullptr); });
  check(fi_ep_bind(endpoint_.get(), &addresses_->fid, 0), "fi_ep_bind");
  check(fi_ep_bind(endpoint_.get(), &queue_->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
  check(fi_enable(endpoint_.get()), "fi_enable");

  std::size_t count = 0;
  has_atomics_ = kind_.has_rma() && kind_.offloads_atomics() && (info->caps & FI_ATOMIC) != 0 &&
                 fi_fetch_atomicvalid(endpoint_.get(), FI_UINT64, FI_SUM, &count) == 0 &&
                 fi_compare_atomicvalid(endpoint_.get(), FI_UINT64, FI_CSWAP, &count) == 0;
}

void endpoint::open_queue() {
  fi_cq_attr attributes{};
  attributes.size = transmit_room_ + receive_depth_;
  attributes.format = FI_CQ_FORMAT_MSG;
  const auto open = [&](fid_cq** out) {
    return fi_cq_open(domain_.get(), &attributes, out, nullptr);
  };
  attributes.wait_obj = FI_WAIT_FD;
  if (fid_cq* waitable = nullptr; open(&waitable) == 0) {
    queue_.reset(waitable);
    if (fi_control(&queue_->fid, FI_GETWAIT, &wait_descriptor_) != 0) wait_descriptor_ = -1;
    return;
  }
  attributes.wait_obj = FI_WAIT_NONE;
  queue_ = make<fid_cq>("fi_cq_open", open);
}

std::string endpoint::name() const {
  std::string text(256, '\0');
  std::size_t size = text.size();
  check(fi_getname(&endpoint_->fid, text.data(), &size), "fi_getname");
  text.resize(size);
  return text;
}

fi_addr_t endpoint::insert(const std::string& name) {
  fi_addr_t address = FI_ADDR_NOTAVAIL;
  const int count = fi_av_insert(addresses_.get(), name.c_str(), 1, &address, 0, nullptr);
  if (count != 1) check(count < 0 ? count : -FI_EADDRNOTAVAIL, "fi_av_insert");
  return address;
}

std::unique_ptr<region> endpoint::enrol(std::span<std::byte> memory,
                                        std::uint64_t access) noexcept {
  if (!kind_.has_rma()) access &= FI_SEND | FI_RECV;
  fid_mr* handle = nullptr;
  int result = -FI_ENOKEY;
  for (int tries = 0; result == -FI_ENOKEY && tries != 8; ++tries) {
    const std::uint64_t key =
        has_mode(FI_MR_PROV_KEY) ? 0 : random_key(kind_.info->domain_attr->mr_key_size);
    result =
        fi_mr_reg(domain_.get(), memory.data(), memory.size(), access, 0, key, 0, &handle, nullptr);
  }
  auto made = std::make_unique<region>();
  if (result == 0) made->handle.reset(handle);
  if (result == 0 && binds_regions()) {
    result = fi_mr_bind(handle, &endpoint_->fid, 0);
    if (result == 0) result = fi_mr_enable(handle);
  }
  if (result != 0) {
    made.reset();
    errno = -result;
    return nullptr;
  }
  made->descriptor = fi_mr_desc(handle);
  made->key = fi_mr_key(handle);
  made->origin = has_mode(FI_MR_VIRT_ADDR) ? 0 : reinterpret_cast<std::uintptr_t>(memory.data());
  return made;
}

long endpoint::receive(packet& into, std::size_t capacity) noexcept {
  into.is_receive = true;
  return fi_recv(endpoint_.get(), into.data, capacity, into.descriptor, FI_ADDR_UNSPEC,
                 context_of(into));
}

template <class Post>
long endpoint::transmit(packet& context, Post post) noexcept {
  const long result = transmit_room_ == 0 ? -FI_EAGAIN : post();
  if (result != 0) return result;
  --transmit_room_;
  context.in_flight = true;
  return 0;
}

long endpoint::send(packet& filled, fi_addr_t to) noexcept {
  const iovec piece{filled.data, filled.size};
  const fi_msg message{&piece, &filled.descriptor, 1, to, context_of(filled), 0};
  return transmit(
      filled, [&] { return fi_sendmsg(endpoint_.get(), &message, FI_COMPLETION | send_level_); });
}

long endpoint::transfer(packet& context, fi_addr_t to, const remote_access& access,
                        std::size_t offset, local_memory local) noexcept {
  const iovec here{local.bytes.data(), local.bytes.size()};
  const fi_rma_iov there{access.key[0] + access.offset + offset, here.iov_len, access.key[1]};
  const fi_msg_rma message{&here, &local.descriptor, 1, to, &there, 1, context_of(context), 0};
  return transmit(context, [&] {
    return access.what == remote_access::verb::put
               ? fi_writemsg(endpoint_.get(), &message, FI_COMPLETION | FI_DELIVERY_COMPLETE)
               : fi_readmsg(endpoint_.get(), &message, FI_COMPLETION);
  });
}

long endpoint::update(packet& context, fi_addr_t to, const remote_access& access) noexcept {
  const std::array<std::uint64_t, 3> words{0, access.operand, access.expected};
  std::memcpy(context.data, words.data(), sizeof words);
  fi_ioc before{context.data, 1};
  const fi_ioc operand{context.data + sizeof words[0], 1};
  const fi_ioc expected{context.data + 2 * sizeof words[0], 1};
  const fi_rma_ioc there{access.key[0] + access.offset, 1, access.key[1]};
  const bool adds = access.what == remote_access::verb::fetch_add;
  void** descriptor = &context.descriptor;
  const fi_msg_atomic message{&operand,
                              descriptor,
                              1,
                              to,
                              &there,
                              1,
                              FI_UINT64,
                              adds ? FI_SUM : FI_CSWAP,
                              context_of(context),
                              0};
  constexpr std::uint64_t flags = FI_COMPLETION | FI_DELIVERY_COMPLETE;
  return transmit(context, [&] {
    return adds ? fi_fetch_atomicmsg(endpoint_.get(), &message, &before, descriptor, 1, flags)
                : fi_compare_atomicmsg(endpoint_.get(), &message, &expected, descriptor, 1, &before,
                                       descriptor, 1, flags);
  });
}

void endpoint::finish(void* context, std::size_t size, int error) noexcept {
  if (context == nullptr) return;  // An error in something that a peer began, which it will see.
  auto& done = static_cast<packet&>(*static_cast<fi_context2*>(context));
  done.error = error;
  if (done.is_receive) {
    done.size = size;
  } else {
    ++transmit_room_;
  }
  finished_.push_back(done);
}

bool endpoint::collect() noexcept {
  std::array<fi_cq_msg_entry, 64> entries;
  long count = fi_cq_read(queue_.get(), entries.data(), entries.size());
  if (count == -FI_EAVAIL) {
    fi_cq_err_entry entry{};
    count = fi_cq_readerr(queue_.get(), &entry, 0);
    if (count > 0) finish(entry.op_context, 0, entry.err != 0 ? entry.err : FI_EOTHER);
  } else {
    for (long i = 0; i < count; ++i) finish(entries[i].op_context, entries[i].len, 0);
  }
  if (count < 0 && count != -FI_EAGAIN && count != -FI_EINTR && failure_.empty()) {
    failure_ = "fi_cq_read failed: " + error_text(count);
  }
  return count > 0;
}

// It ends, since nothing is posted meanwhile.
void endpoint::drain() noexcept {
  constexpr int quiet_turns = 100;
  for (int quiet = 0; quiet != quiet_turns; quiet = collect() ? 0 : quiet + 1) {
    if (quiet != 0) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }
}

bool endpoint::may_sleep() noexcept {
  fid* watched = &queue_->fid;
  return finished_.empty() &&
         (wait_descriptor_ < 0 || fi_trywait(fabric_.get(), &watched, 1) != -FI_EAGAIN);
}

}  // namespace onward::detail::ofi
