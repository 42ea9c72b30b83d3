#include "process/directory.hpp"

#include <cassert>
#include <cstring>

#include <fmt/format.h>

#include "process/handshake.hpp"

namespace onward::detail {

std::uint64_t job_id_of(const job_secret& secret) noexcept {
  std::uint64_t id = 0;
  std::memcpy(&id, net::derive_secret(secret, net::service::name).data(), sizeof id);
  return id;
}

std::string job_id_text(std::uint64_t id) { return fmt::format("{:012x}", id >> 16U); }

void directory::set_job(job_map own) {
  assert(others_.empty() && std::ssize(own.host_of) == own.size);
  job_ = std::move(own);
  job_id_ = job_id_of(job_.secret);
  visitor_secret_ = net::derive_secret(job_.secret, net::service::visit);
}

process_name directory::name_of(peer_id peer) const noexcept {
  assert(index_of(peer) >= 0 && index_of(peer) < size());
  return in_job(peer) ? process_name{job_id_, index_of(peer)} : other(peer).name;
}

std::optional<peer_id> directory::find(const process_name& name) const noexcept {
  if (name.job == job_id_ && name.rank >= 0 && name.rank < job_.size) {
    return static_cast<peer_id>(name.rank);
  }
  const auto found = ids_.find(name);
  return found != ids_.end() ? std::optional(found->second) : std::nullopt;
}

peer_id directory::add(const process_name& name) {
  if (const std::optional<peer_id> known = find(name)) return *known;
  const peer_id fresh{size()};
  others_.push_back({name});
  ids_.emplace(name, fresh);
  return fresh;
}

peer_id directory::add(const process_card& card) {
  const peer_id peer = add(card.name);
  if (in_job(peer) || card.secret.size() != sizeof(job_secret)) return peer;
  foreigner& known = others_[index_of(peer) - job_.size];
  known.addresses = card.addresses;
  std::memcpy(known.secret.data(), card.secret.data(), sizeof(job_secret));
  return peer;
}

process_card directory::own_card(std::string addresses) const {
  return {name_of(self()), std::move(addresses),
          std::string(reinterpret_cast<const char*>(visitor_secret_.data()), sizeof(job_secret))};
}

const job_secret& directory::visitor_secret(peer_id peer) const noexcept {
  return in_job(peer) ? visitor_secret_ : other(peer).secret;
}

int directory::host_of(peer_id peer) const noexcept {
  const int index = index_of(peer);
  return in_job(peer) ? job_.host_of[index]
                      : static_cast<int>(job_.host_names.size()) + index - job_.size;
}

std::string directory::describe(peer_id peer) const {
  const process_name name = name_of(peer);
  return in_job(peer) ? fmt::format("rank {} on {}", name.rank, job_.host_names[host_of(peer)])
                      : fmt::format("rank {} of job {}", name.rank, job_id_text(name.job));
}

std::string directory::address_of(peer_id peer, std::string_view key) const {
  return in_job(peer) ? addresses_.get(index_of(peer), key) : other(peer).addresses;
}

}  // namespace onward::detail
