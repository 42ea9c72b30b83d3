// Making and freeing windows, and asking about them.

#include <climits>

#include "core/closing.hpp"
#include "windows/window.hpp"

namespace onward::mpi {
namespace {

template <class Open>
window_object& open_window(MPI_Aint size, MPI_Count unit, MPI_Info info, const comm_object& parent,
                           MPI_Win& result, int flavour, call_site site, Open open) {
  if (size < 0) fail(MPI_ERR_SIZE, "the size %lld is negative", static_cast<long long>(size));
  if (unit <= 0 || unit > INT_MAX) {
    fail(MPI_ERR_DISP, "the displacement unit is %lld; it must be 1 to %d",
         static_cast<long long>(unit), INT_MAX);
  }
  const auto made = make_ref<window_object>();
  made->ranks = one_group_of(parent);
  made->hints = hints_of(info);
  made->size = size;
  made->unit = unit;
  made->flavour = flavour;

  routine opening = open(made->native, parent.native, site);
  opening.wait();
  if (opening.error_code() == errc::invalid_argument) {
    fail(MPI_ERR_RMA_SHARED, "%s", opening.error().what());
  }
  if (opening.failed()) throw_error_of(opening);
  made->base = made->native.address(parent.native.rank());
  result = publish(made);
  return *made;
}

window_object& dynamic_window(window_object& w) {
  if (w.flavour != MPI_WIN_FLAVOR_DYNAMIC) {
    fail(MPI_ERR_RMA_FLAVOR, "the window is not dynamic; make it with MPI_Win_create_dynamic");
  }
  return w;
}

}  // namespace

bool window_object::builtin_attribute(int key, void*& value) {
  switch (key) {
    case MPI_WIN_BASE:
      value = base;
      return true;
    case MPI_WIN_SIZE:
      value = &size;
      return true;
    case MPI_WIN_DISP_UNIT:
      value = &unit;
      return true;
    case MPI_WIN_CREATE_FLAVOR:
      value = &flavour;
      return true;
    case MPI_WIN_MODEL:
      value = &model;
      return true;
    default:
      return false;
  }
}

void window_object::check_rank(int rank) const {
  if (rank >= 0 && rank < ranks.size()) return;
  fail(MPI_ERR_RANK, "there is no rank %d in this window; use 0 to %d", rank, ranks.size() - 1);
}

void mpi_win_create(call_site site, void* base, MPI_Aint size, MPI_Count disp_unit, MPI_Info info,
                    const comm_object& comm, MPI_Win& win) {
  if (base == nullptr && size > 0) fail(MPI_ERR_ARG, "the base is null, but the size is not 0");
  open_window(size, disp_unit, info, comm, win, MPI_WIN_FLAVOR_CREATE, site,
              [&](window& w, const communicator& c, call_site at) {
                const std::span memory(static_cast<std::byte*>(base), size);
                return w.open(c, memory, disp_unit, at);
              });
}

void mpi_win_allocate(call_site site, MPI_Aint size, MPI_Count disp_unit, MPI_Info info,
                      const comm_object& comm, void*& base, MPI_Win& win) {
  const auto open = [&](window& w, const communicator& c, call_site at) {
    return w.allocate(c, size, disp_unit, at);
  };
  base = open_window(size, disp_unit, info, comm, win, MPI_WIN_FLAVOR_ALLOCATE, site, open).base;
}

void mpi_win_allocate_shared(call_site site, MPI_Aint size, MPI_Count disp_unit, MPI_Info info,
                             const comm_object& comm, void*& base, MPI_Win& win) {
  const auto open = [&](window& w, const communicator& c, call_site at) {
    return w.allocate_shared(c, size, disp_unit, at);
  };
  base = open_window(size, disp_unit, info, comm, win, MPI_WIN_FLAVOR_SHARED, site, open).base;
}

void mpi_win_create_dynamic(call_site site, MPI_Info info, const comm_object& comm, MPI_Win& win) {
  open_window(0, 1, info, comm, win, MPI_WIN_FLAVOR_DYNAMIC, site,
              [](window& w, const communicator& c, call_site at) { return w.open_dynamic(c, at); });
}

void mpi_win_attach(window_object& win, void* base, MPI_Aint size) {
  window_object& w = dynamic_window(win);
  if (size < 0) fail(MPI_ERR_SIZE, "the size %lld is negative", static_cast<long long>(size));
  if (!w.native.attach(std::span(static_cast<std::byte*>(base), size))) {
    fail(MPI_ERR_RMA_ATTACH, "the memory overlaps some that is attached; detach that first");
  }
}

void mpi_win_detach(window_object& win, const void* base) {
  if (!dynamic_window(win).native.detach(base)) {
    fail(MPI_ERR_ARG, "nothing is attached at %p; pass the base given to MPI_Win_attach", base);
  }
}

void mpi_win_shared_query(const window_object& w, int rank, MPI_Aint& size, MPI_Count& disp_unit,
                          void*& baseptr) {
  if (w.flavour == MPI_WIN_FLAVOR_DYNAMIC) {
    fail(MPI_ERR_RMA_FLAVOR, "a dynamic window has no parts to ask about");
  }
  if (rank == MPI_PROC_NULL) {
    rank = 0;
    while (rank + 1 < w.ranks.size() && w.native.size(rank) == 0) ++rank;
  }
  w.check_rank(rank);
  // MPICH gives an empty part no address if the parts need not be contiguous.
  const std::string* apart = w.hints.find("alloc_shared_noncontig");
  const bool nowhere = w.native.size(rank) == 0 && apart != nullptr && *apart == "true";
  void* address = nowhere ? nullptr : w.native.address(rank);
  size = address != nullptr ? static_cast<MPI_Aint>(w.native.size(rank)) : 0;
  disp_unit = w.native.unit(rank);
  baseptr = address;
}

void mpi_win_free(call_site site, MPI_Win& win) {
  window_object& w = window_of(win);
  if (!w.locks.empty() || w.locked_all || w.started || w.exposure) {
    fail(MPI_ERR_RMA_SYNC, "an epoch is still open; unlock, complete or wait first");
  }
  delete_attributes(w);
  close_and_retire(w, win, site, [&] { run_epoch(w.native.close(), site); });
}

void mpi_win_get_group(window_object& win, MPI_Group& group) {
  group = publish_group(win.ranks.group());
}

void mpi_win_set_info(window_object& win, MPI_Info info) {
  const critical_section guard;
  win.hints.merge(hints_of(info));
}

void mpi_win_get_info(const window_object& w, MPI_Info& result) {
  static constexpr known_hint known[]{{"no_locks", "false"},
                                      {"accumulate_ordering", "rar,raw,war,waw"},
                                      {"accumulate_ops", "same_op_no_op"},
                                      {"mpi_accumulate_granularity", "0"},
                                      {"same_size", "false"},
                                      {"same_disp_unit", "false"},
                                      {"alloc_shared_noncontig", "false"},
                                      {"mpi_assert_memory_alloc_kinds", ""}};
  result = publish_hints_in_use(w.hints, known);
}

}  // namespace onward::mpi
