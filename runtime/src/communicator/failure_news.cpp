#include "communicator/failure_news.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

#include "communicator/table.hpp"
#include "support/encoding.hpp"

namespace onward::detail {
namespace {

struct obituary {
  process_name who;
  std::string cause;

  static auto fields(auto& o) { return std::tie(o.who, o.cause); }
};

/// It names the members, so that one that has freed the communicator can still pass it on.
struct revocation {
  std::uint64_t context = 0;
  std::vector<process_name> members;  // None stands for the whole job.

  static auto fields(auto& r) { return std::tie(r.context, r.members); }
};

}  // namespace

failure_news::failure_news(communicator_table& table) : table_(table) {
  notices& exchange = table.notice_exchange();
  exchange.listen(notice_kind::failure,
                  [this](peer_id /*from*/, std::string_view body) { on_failure_notice(body); });
  exchange.listen(notice_kind::revocation,
                  [this](peer_id /*from*/, std::string_view body) { on_revocation_notice(body); });
}

void failure_news::declare_failed(peer_id dead, std::string_view cause) {
  protocol& messages = table_.owner().messages();
  if (silent_ || messages.has_failed(dead)) return;
  if (dead == table_.peers().self()) {
    silent_ = true;
    return on_expelled(std::string(cause));
  }
  // It may be alive, and would otherwise take the closing of its connection for a failure.
  if (messages.peers().find(dead) != nullptr) {
    const std::vector<obituary> its_own{{table_.peers().name_of(dead), std::string(cause)}};
    table_.notice_exchange().send(dead, notice_kind::failure, encode(its_own));
  }
  // A transport may look at a quiet connection in only one poll of many.
  constexpr int polls_to_drain = 32;
  for (transport* carrier : messages.net().transports()) {
    for (int poll = 0; poll != polls_to_drain; ++poll) carrier->poll();
  }
  messages.fail_peer(dead, cause);
}

void failure_news::on_failure_notice(std::string_view body) {
  for (const obituary& each : decode<std::vector<obituary>>(body)) {
    if (const auto dead = table_.peers().find(each.who)) declare_failed(*dead, each.cause);
  }
}

void failure_news::spread_failure(peer_id dead) {
  failed_.push_back(dead);
  for (const auto& comm : table_.live()) {
    if (comm->is_broken() && table_.spans_jobs(comm->everyone)) {
      broken_across_jobs_.emplace(comm->context, comm->everyone);
    }
  }
  if (std::exchange(flood_due_, true)) return;
  table_.notice_exchange().defer([this] {
    flood_due_ = false;
    flood_failures(table_.world().group());
    for (const auto& [context, members] : broken_across_jobs_) flood_failures(members);
    for (const auto& [context, members] : revoked_) flood_revocation(context);
  });
}

void failure_news::tell_newcomers(const communicator_state& comm) {
  if (!table_.spans_jobs(comm.everyone)) return;
  table_.notice_exchange().defer([this, context = comm.context, members = comm.everyone] {
    flood_failures(members);
    if (!is_revoked(context)) return;
    revoked_[context] = members;
    flood_revocation(context);
  });
}

void failure_news::revoke(std::uint64_t context, const process_group& members) {
  if (!revoked_.emplace(context, members).second) return;
  flood_revocation(context);  // Before that of any communicator which is revoked with it.
  table_.on_revocation(context);
}

void failure_news::on_revocation_notice(std::string_view body) {
  const auto notice = decode<revocation>(body);
  if (notice.members.empty()) return revoke(notice.context, table_.world().group());
  std::vector<int> known;
  for (const process_name& name : notice.members) {
    if (const auto member = table_.peers().find(name)) known.push_back(index_of(*member));
  }
  revoke(notice.context, process_group(std::move(known)));
}

void failure_news::flood_failures(const process_group& among) {
  const peer_table& peers = table_.owner().messages().peers();
  std::vector<obituary> all;
  for (const peer_id dead : failed_) {
    if (among.rank_of(index_of(dead)) == process_group::absent) continue;
    all.push_back({table_.peers().name_of(dead), peers.find(dead)->failure});
  }
  if (!all.empty()) flood(among, notice_kind::failure, encode(all));
}

void failure_news::flood_revocation(std::uint64_t context) {
  const process_group members = revoked_.at(context);
  revocation notice{context, {}};
  if (!std::ranges::equal(members.members(), table_.world().members())) {
    for (const int member : members.members()) {
      notice.members.push_back(table_.peers().name_of(peer_id{member}));
    }
  }
  flood(members, notice_kind::revocation, encode(notice));
}

void failure_news::flood(const process_group& among, notice_kind kind, const std::string& body) {
  const int own = among.rank_of(index_of(table_.peers().self()));
  if (silent_ || own == process_group::absent) return;
  unsigned alive = 0;
  for (int step = 1; step < among.size(); ++step) {
    const peer_id next{among.members()[(own + step) % among.size()]};
    if (table_.owner().messages().has_failed(next)) continue;
    if (std::has_single_bit(++alive)) table_.notice_exchange().send(next, kind, body);
  }
}

}  // namespace onward::detail
