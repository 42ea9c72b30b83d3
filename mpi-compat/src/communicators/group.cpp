#include <algorithm>

#include "core/comm.hpp"
#include "core/entry.hpp"

namespace onward::mpi {
namespace {

using member_list = std::vector<int>;

void check_group_rank(std::span<const int> members, long long rank) {
  if (rank < 0 || rank >= std::ssize(members)) {
    fail(MPI_ERR_RANK, "there is no rank %lld in a group of %zu", rank, members.size());
  }
}

/// Ranks of a group, each at most once, in the order in which they were named.
class rank_selection {
 public:
  explicit rank_selection(const group_object& group)
      : members_(group.native.members()), chosen_(members_.size()) {}

  rank_selection& add_ranks(const int* ranks, int count) {
    for (const int rank : array_argument(ranks, count, "ranks")) add(rank);
    return *this;
  }

  rank_selection& add_ranges(int (*ranges)[3], int count) {
    for (const auto& [first, last, stride] : array_argument(ranges, count, "ranges")) {
      if (stride == 0 || (stride > 0 ? first > last : first < last)) {
        fail(MPI_ERR_ARG, "a stride of %d does not lead from %d to %d", stride, first, last);
      }
      for (long long rank = first; stride > 0 ? rank <= last : rank >= last; rank += stride) {
        add(rank);
      }
    }
    return *this;
  }

  [[nodiscard]] member_list included() const { return included_; }
  [[nodiscard]] member_list excluded() const {
    member_list rest;
    for (std::size_t i = 0; i < members_.size(); ++i) {
      if (!chosen_[i]) rest.push_back(members_[i]);
    }
    return rest;
  }

 private:
  void add(long long rank) {
    check_group_rank(members_, rank);
    if (chosen_[rank]) fail(MPI_ERR_RANK, "rank %lld is named twice", rank);
    chosen_[rank] = true;
    included_.push_back(members_[rank]);
  }

  std::span<const int> members_;
  std::vector<bool> chosen_;
  member_list included_;
};

/// The members of `group` that are in `other`, or those that are not.
member_list filtered(const group_object& group, const group_object& other, bool in_other) {
  member_list kept;
  for (const int member : group.native.members()) {
    if ((other.native.rank_of(member) != process_group::absent) == in_other) kept.push_back(member);
  }
  return kept;
}

int position_in(const process_group& group, int member) {
  const int rank = group.rank_of(member);
  return rank != process_group::absent ? rank : MPI_UNDEFINED;
}

MPI_Group publish_from(const group_object& origin, member_list members) {
  return publish_group(process_group(std::move(members)), origin.session);
}

}  // namespace

MPI_Group publish_group(process_group members, ref<session_object> session) {
  if (members.size() == 0) return MPI_GROUP_EMPTY;
  const auto group = make_ref<group_object>();
  group->native = std::move(members);
  group->session = std::move(session);
  return publish(group);
}

std::vector<int> positions_of(const process_group& members, const process_group& among) {
  std::vector<int> positions;
  positions.reserve(members.size());
  for (const int member : members.members()) positions.push_back(position_in(among, member));
  return positions;
}

int compare_members(const process_group& first, const process_group& second) {
  if (first.size() != second.size()) return MPI_UNEQUAL;
  if (std::ranges::equal(first.members(), second.members())) return MPI_IDENT;
  return std::ranges::count(positions_of(first, second), MPI_UNDEFINED) == 0 ? MPI_SIMILAR
                                                                             : MPI_UNEQUAL;
}

void mpi_group_size(const group_object& group, int& size) { size = group.native.size(); }

void mpi_group_rank(const group_object& group, int& rank) {
  rank = position_in(group.native, the_job().self().members().front());
}

void mpi_group_translate_ranks(const group_object& from, int count, const int ranks[],
                               const group_object& to, int translated[]) {
  const std::span<const int> members = from.native.members();
  int* next = array_argument(translated, count, "ranks2").data();
  for (const int rank : array_argument(ranks, count, "ranks1")) {
    if (rank != MPI_PROC_NULL) check_group_rank(members, rank);
    *next++ = rank == MPI_PROC_NULL ? rank : position_in(to.native, members[rank]);
  }
}

void mpi_group_compare(const group_object& first, const group_object& second, int& result) {
  result = compare_members(first.native, second.native);
}

void mpi_group_incl(const group_object& group, int count, const int ranks[], MPI_Group& result) {
  result = publish_from(group, rank_selection(group).add_ranks(ranks, count).included());
}

void mpi_group_excl(const group_object& group, int count, const int ranks[], MPI_Group& result) {
  result = publish_from(group, rank_selection(group).add_ranks(ranks, count).excluded());
}

void mpi_group_range_incl(const group_object& group, int count, int ranges[][3],
                          MPI_Group& result) {
  result = publish_from(group, rank_selection(group).add_ranges(ranges, count).included());
}

void mpi_group_range_excl(const group_object& group, int count, int ranges[][3],
                          MPI_Group& result) {
  result = publish_from(group, rank_selection(group).add_ranges(ranges, count).excluded());
}

void mpi_group_union(const group_object& first, const group_object& second, MPI_Group& result) {
  member_list members(first.native.members().begin(), first.native.members().end());
  for (const int member : filtered(second, first, false)) members.push_back(member);
  result = publish_from(first.session ? first : second, std::move(members));
}

void mpi_group_intersection(const group_object& first, const group_object& second,
                            MPI_Group& result) {
  result = publish_from(first, filtered(first, second, true));
}

void mpi_group_difference(const group_object& first, const group_object& second,
                          MPI_Group& result) {
  result = publish_from(first, filtered(first, second, false));
}

// Constructors return MPI_GROUP_EMPTY like any other group, so freeing it is allowed.
void mpi_group_free(MPI_Group& group) {
  group_of(group);
  retire<group_object>(group);
}

}  // namespace onward::mpi
