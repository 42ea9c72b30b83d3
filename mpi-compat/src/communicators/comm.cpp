#include "core/comm.hpp"

#include <algorithm>
#include <climits>

#include <onward/collectives.hpp>
#include <onward/mpi.hpp>

#include "core/entry.hpp"
#include "core/errors.hpp"
#include "core/request.hpp"
#include "core/session.hpp"

namespace onward::mpi {
namespace {

ref<comm_object> child_of(const comm_object& parent, communicator made) {
  auto child = make_ref<comm_object>(std::move(made));
  const critical_section guard;
  child->errhandler = parent.errhandler;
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

info_entries hints_on(const comm_object& comm) {
  const critical_section guard;
  return comm.hints;
}

void duplicate_now(comm_object& parent, info_entries hints, MPI_Comm& result, call_site site) {
  result = MPI_COMM_NULL;
  // The collective comes first, so that a callback that fails here leaves no peer waiting.
  communicator made;
  run(duplicate(parent.native, made), site);
  const ref<comm_object> child = local_duplicate(parent, std::move(hints));
  child->native = std::move(made);
  result = publish(child);
}

void duplicate_later(comm_object& parent, info_entries hints, MPI_Comm& result, MPI_Request& handle,
                     call_site site) {
  const ref<comm_object> child = local_duplicate(parent, std::move(hints));
  auto made = std::make_unique<communicator>();
  routine work = duplicate(parent.native, *made);
  handle = start_request(parent, std::move(work), site,
                         [child, made = std::move(made)](MPI_Status&) { child->native = *made; });
  result = publish(child);
}

std::vector<int> ranks_in(const comm_object& comm, MPI_Group group) {
  std::vector<int> ranks = positions_of(group_of(group).members, comm.native.members());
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
}

bool comm_object::builtin_attribute(int key, void*& value) {
  static int largest_tag = INT_MAX;
  static int host = MPI_PROC_NULL;
  static int io = MPI_ANY_SOURCE;
  static int clocks_agree = 0;
  static int last_code = 0;
  static int universe = 0;
  static const std::optional<int> program_index = the_job().program_index();
  static int program = program_index.value_or(0);

  const critical_section guard;
  if (const int now = last_error_code(); last_code != now) last_code = now;
  if (universe == 0) universe = the_job().world().size();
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

communicator native_communicator(MPI_Comm comm) try {
  return comm_of(comm).native;
} catch (const failure& what) {
  throw error(errc::invalid_argument, "native_communicator", error::no_peer, what.what());
}

job& native_job() try { return the_job(); } catch (const failure& what) {
  throw error(errc::invalid_argument, "native_job", error::no_peer, what.what());
}

ONWARD_MPI(Comm_rank, MPI_Comm comm, int* rank) {
  return guarded(on_comm(comm), [&] { required(rank, "rank") = comm_of(comm).native.rank(); });
}

ONWARD_MPI(Comm_size, MPI_Comm comm, int* size) {
  return guarded(on_comm(comm), [&] { required(size, "size") = comm_of(comm).native.size(); });
}

ONWARD_MPI(Comm_group, MPI_Comm comm, MPI_Group* group) {
  return guarded(on_comm(comm), [&] {
    MPI_Group& result = required(group, "group");
    result = publish_group(comm_of(comm).native.members());
  });
}

ONWARD_MPI(Comm_compare, MPI_Comm first, MPI_Comm second, int* result) {
  return guarded(on_comm(first), [&] {
    const comm_object& a = comm_of(first);
    const comm_object& b = comm_of(second);
    const int groups = compare_members(a.native.members(), b.native.members());
    required(result, "result") = groups == MPI_IDENT && &a != &b ? MPI_CONGRUENT : groups;
  });
}

// Onward has neither intercommunicators nor spawning, so both answers are always the same.
ONWARD_MPI(Comm_test_inter, MPI_Comm comm, int* flag) {
  return guarded(on_comm(comm), [&] {
    comm_of(comm);
    required(flag, "flag") = 0;
  });
}

ONWARD_MPI(Comm_get_parent, MPI_Comm* parent) {
  return guarded([&] { required(parent, "parent") = MPI_COMM_NULL; });
}

ONWARD_MPI(Comm_dup, MPI_Comm comm, MPI_Comm* result) {
  return guarded(on_comm(comm), [&](call_site site) {
    comm_object& parent = comm_of(comm);
    duplicate_now(parent, hints_on(parent), required(result, "newcomm"), site);
  });
}

ONWARD_MPI(Comm_dup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm* result) {
  return guarded(on_comm(comm), [&](call_site site) {
    duplicate_now(comm_of(comm), hints_of(info), required(result, "newcomm"), site);
  });
}

ONWARD_MPI(Comm_idup, MPI_Comm comm, MPI_Comm* result, MPI_Request* handle) {
  return guarded(on_comm(comm), [&](call_site site) {
    comm_object& parent = comm_of(comm);
    duplicate_later(parent, hints_on(parent), required(result, "newcomm"),
                    required(handle, "request"), site);
  });
}

ONWARD_MPI(Comm_idup_with_info, MPI_Comm comm, MPI_Info info, MPI_Comm* result,
           MPI_Request* handle) {
  return guarded(on_comm(comm), [&](call_site site) {
    duplicate_later(comm_of(comm), hints_of(info), required(result, "newcomm"),
                    required(handle, "request"), site);
  });
}

ONWARD_MPI(Comm_split, MPI_Comm comm, int colour, int key, MPI_Comm* result) {
  return guarded(on_comm(comm), [&](call_site site) {
    const comm_object& parent = comm_of(comm);
    MPI_Comm& handle = required(result, "newcomm");
    if (colour < 0 && colour != MPI_UNDEFINED) {
      fail(MPI_ERR_ARG, "the colour %d is negative; to stay out, pass MPI_UNDEFINED", colour);
    }
    communicator made;
    run(split(parent.native, colour, key, made), site);
    handle = publish_comm(parent, std::move(made));
  });
}

ONWARD_MPI(Comm_split_type, MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm* result) {
  return guarded(on_comm(comm), [&](call_site site) {
    const comm_object& parent = comm_of(comm);
    MPI_Comm& handle = required(result, "newcomm");
    hints_of(info);
    if (type != MPI_COMM_TYPE_SHARED && type != MPI_UNDEFINED) {
      fail(MPI_ERR_ARG, "the split type %d is not supported; use MPI_COMM_TYPE_SHARED", type);
    }
    communicator willing;
    communicator made;
    run(split(parent.native, type == MPI_UNDEFINED ? -1 : 0, 0, willing), site);
    if (willing) run(split_by_host(willing, key, made), site);
    handle = publish_comm(parent, std::move(made));
  });
}

ONWARD_MPI(Comm_create, MPI_Comm comm, MPI_Group group, MPI_Comm* result) {
  return guarded(on_comm(comm), [&](call_site site) {
    const comm_object& parent = comm_of(comm);
    MPI_Comm& handle = required(result, "newcomm");
    communicator made;
    run(subset(parent.native, ranks_in(parent, group), made), site);
    handle = publish_comm(parent, std::move(made));
  });
}

ONWARD_MPI(Comm_create_group, MPI_Comm comm, MPI_Group group, int tag, MPI_Comm* result) {
  return guarded(on_comm(comm), [&](call_site site) {
    const comm_object& parent = comm_of(comm);
    MPI_Comm& handle = required(result, "newcomm");
    if (tag < 0) fail(MPI_ERR_TAG, "the tag %d is negative", tag);
    std::vector<int> ranks = ranks_in(parent, group);
    communicator made;
    if (std::ranges::find(ranks, parent.native.rank()) != ranks.end()) {
      run(subset_among_members(parent.native, std::move(ranks), tag, made), site);
    }
    handle = publish_comm(parent, std::move(made));
  });
}

ONWARD_MPI(Comm_free, MPI_Comm* comm) {
  return guarded(on_comm(comm != nullptr ? *comm : MPI_COMM_NULL), [&] {
    comm_object& freed = comm_of(required(comm, "comm"));
    if (freed.predefined()) fail(MPI_ERR_COMM, "a predefined communicator cannot be freed");
    delete_attributes(freed);
    retire<comm_object>(*comm);
  });
}

ONWARD_MPI(Comm_set_info, MPI_Comm comm, MPI_Info info) {
  return guarded(on_comm(comm), [&] {
    const critical_section guard;
    comm_of(comm).hints.merge(hints_of(info));
  });
}

ONWARD_MPI(Comm_get_info, MPI_Comm comm, MPI_Info* info) {
  return guarded(on_comm(comm), [&] {
    MPI_Info& result = required(info, "info_used");
    result = publish_info(hints_on(comm_of(comm)));
  });
}

}  // namespace onward::mpi
