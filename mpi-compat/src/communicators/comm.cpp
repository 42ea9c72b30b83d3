#include "core/comm.hpp"

#include <algorithm>
#include <climits>
#include <utility>

#include <onward/collectives.hpp>

#include "collectives/call.hpp"
#include "core/entry.hpp"
#include "core/errors.hpp"
#include "core/lifecycle.hpp"
#include "core/request.hpp"

namespace onward::mpi {
namespace {

/// Of the intercommunicator with the job that spawned this one, until that is freed; or else 0.
/// It needs the critical section.
handle_bits parent_handle = 0;

ref<comm_object> child_of(const comm_object& parent, communicator made) {
  auto child = make_ref<comm_object>(std::move(made));
  const critical_section guard;
  child->errhandler = parent.errhandler;
  child->session = parent.session;
  return child;
}

/// All of a duplicate that is not collective. Until it gets a message space of its own it has its
/// parent's, so that a program which uses it too early does not crash.
ref<comm_object> local_duplicate(comm_object& parent, info_entries hints) {
  ref<comm_object> child = child_of(parent, parent.native);
  child->topology = parent.topology;
  child->hints = std::move(hints);
  copy_attributes(parent, *child);
  return child;
}

void duplicate_with(const call_form& form, comm_object& parent, info_entries hints,
                    MPI_Comm& result) {
  auto made = std::make_unique<communicator>();
  routine work = duplicate(ordered_for(form, parent), *made);
  // A blocking call's collective comes first, so that a callback that fails leaves no peer waiting.
  if (form.blocking()) run(work, form.site);
  const ref<comm_object> child = local_duplicate(parent, std::move(hints));
  if (form.blocking()) {
    child->native = *made;
  } else {
    *form.request =
        start_request(parent, std::move(work), form.site,
                      [child, made = std::move(made)](MPI_Status&) { child->native = *made; });
  }
  result = publish(child);
}

std::vector<int> ranks_in(const comm_object& comm, const group_object& group) {
  std::vector<int> ranks = positions_of(group.native, comm.native.group());
  if (const auto stranger = std::ranges::find(ranks, MPI_UNDEFINED); stranger != ranks.end()) {
    fail(MPI_ERR_GROUP, "rank %td of the group is not in the communicator",
         stranger - ranks.begin());
  }
  return ranks;
}

}  // namespace

void define_predefined_communicators(const job& joined) {
  const auto define = [](MPI_Comm handle, const communicator& native, const char* name) {
    const auto comm = make_ref<comm_object>(native);
    comm->name = name;
    predefine(handle, comm);
  };
  define(MPI_COMM_WORLD, joined.world(), "MPI_COMM_WORLD");
  define(MPI_COMM_SELF, joined.self(), "MPI_COMM_SELF");
  predefine(MPI_GROUP_EMPTY, make_ref<group_object>());
  if (!joined.parent()) return;
  const auto parent = make_ref<comm_object>(joined.parent());
  parent->name = "MPI_COMM_PARENT";
  parent_handle = to_bits(publish(parent));
}

bool comm_object::builtin_attribute(int key, void*& value) {
  static int largest_tag = INT_MAX;
  static int host = MPI_PROC_NULL;
  static int io = MPI_ANY_SOURCE;
  static int clocks_agree = 0;
  static int recovers = outlives_ranks ? 1 : 0;
  static int last_code = 0;
  static int universe = 0;
  static const std::optional<int> program_index = the_job().program_index();
  static int program = program_index.value_or(0);

  const critical_section guard;
  if (const int now = last_error_code(); last_code != now) last_code = now;
  if (universe == 0)
    universe = std::max(the_job().universe_size().value_or(0), the_job().world().size());
  switch (key) {
    case MPI_TAG_UB:
      value = &largest_tag;
      return true;
    case MPI_HOST:
      value = &host;
      return true;
    case MPI_IO:
      value = &io;
      return true;
    case MPI_WTIME_IS_GLOBAL:
      value = &clocks_agree;
      return true;
    case MPIX_FT:
      value = &recovers;
      return true;
    case MPI_LASTUSEDCODE:
      value = &last_code;
      return true;
    case MPI_APPNUM:
      if (program_index) value = &program;
      return program_index.has_value();
    case MPI_UNIVERSE_SIZE:
      value = &universe;
      return true;
    default:
      return false;
  }
}

MPI_Comm publish_comm(const comm_object& parent, communicator made,
                      std::shared_ptr<const topology> shape) {
  if (!made) return MPI_COMM_NULL;
  const ref<comm_object> child = child_of(parent, std::move(made));
  child->topology = std::move(shape);
  return publish(child);
}

comm_object& prepare_to_free(MPI_Comm handle, const char* how) {
  comm_object& comm = comm_of(handle);
  if (comm.predefined()) fail(MPI_ERR_COMM, "a predefined communicator cannot be %s", how);
  delete_attributes(comm);
  const critical_section guard;
  if (to_bits(handle) == parent_handle) parent_handle = 0;
  return comm;
}

void mpi_comm_rank(const comm_object& comm, int& rank) { rank = comm.native.rank(); }

void mpi_comm_size(const comm_object& comm, int& size) { size = comm.native.size(); }

void mpi_comm_group(const comm_object& comm, MPI_Group& result) {
  result = publish_group(comm.native.group(), comm.session);
}

void mpi_comm_compare(const comm_object& a, const comm_object& b, int& result) {
  int groups = compare_members(a.native.group(), b.native.group());
  const int remote = compare_members(a.native.remote_group(), b.native.remote_group());
  if (groups == MPI_IDENT || remote == MPI_UNEQUAL) groups = remote;
  result = groups == MPI_IDENT && &a != &b ? MPI_CONGRUENT : groups;
}

void mpi_comm_dup(const call_form& form, comm_object& parent, MPI_Comm& result) {
  duplicate_with(form, parent, {}, result);
}

void mpi_comm_dup_with_info(const call_form& form, comm_object& parent, MPI_Info info,
                            MPI_Comm& result) {
  duplicate_with(form, parent, hints_of(info), result);
}

void mpi_comm_split(call_site site, const comm_object& parent, int colour, int key,
                    MPI_Comm& handle) {
  if (colour < 0 && colour != MPI_UNDEFINED) {
    fail(MPI_ERR_ARG, "the colour %d is negative; to stay out, pass MPI_UNDEFINED", colour);
  }
  communicator made;
  run(split(parent.native, colour, key, made), site);
  handle = publish_comm(parent, std::move(made));
}

void mpi_comm_create(call_site site, const comm_object& parent, const group_object& group,
                     MPI_Comm& handle) {
  communicator made;
  run(subset(parent.native, ranks_in(parent, group), made), site);
  handle = publish_comm(parent, std::move(made));
}

void mpi_comm_create_group(call_site site, const comm_object& parent, const group_object& group,
                           int tag, MPI_Comm& handle) {
  if (tag < 0) fail(MPI_ERR_TAG, "the tag %d is negative", tag);
  std::vector<int> ranks = ranks_in(parent, group);
  communicator made;
  if (std::ranges::find(ranks, one_group_of(parent).rank()) != ranks.end()) {
    run(subset_among_members(parent.native, std::move(ranks), tag, made), site);
  }
  handle = publish_comm(parent, std::move(made));
}

void mpi_comm_free(MPI_Comm& comm) {
  prepare_to_free(comm, "freed");
  retire<comm_object>(comm);
}

void mpi_comm_get_parent(MPI_Comm& parent) {
  the_job();
  const critical_section guard;
  parent = parent_handle != 0 ? from_bits<MPI_Comm>(parent_handle) : MPI_COMM_NULL;
}

void mpi_comm_set_info(comm_object& comm, MPI_Info info) {
  const critical_section guard;
  comm.hints.merge(hints_of(info));
}

void mpi_comm_get_info(const comm_object& comm, MPI_Info& result) {
  static constexpr known_hint known[]{{"mpi_assert_no_any_tag", "false"},
                                      {"mpi_assert_no_any_source", "false"},
                                      {"mpi_assert_exact_length", "false"},
                                      {"mpi_assert_allow_overtaking", "false"},
                                      {"mpi_assert_strict_persistent_collective_ordering", "false"},
                                      {"mpi_assert_memory_alloc_kinds", ""},
                                      {"mpi_hw_resource_type", ""}};
  result = publish_hints_in_use(comm.hints, known);
}

}  // namespace onward::mpi
