// Making and freeing windows, and asking about them.

#include "windows/window.hpp"

namespace onward::mpi {
namespace {

template <class Open>
window_object& open_window(MPI_Aint size, int unit, MPI_Info info, MPI_Comm comm, MPI_Win* win,
                           int flavour, call_site site, Open open) {
  const comm_object& parent = comm_of(comm);
  MPI_Win& result = required(win, "win");
  if (size < 0) fail(MPI_ERR_SIZE, "the size %lld is negative", static_cast<long long>(size));
  if (unit <= 0) fail(MPI_ERR_DISP, "the displacement unit is %d; it must be positive", unit);
  const auto made = make_ref<window_object>();
  made->ranks = parent.native;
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

/// The standard passes a pointer to a pointer as void*.
void*& pointer_argument(void* baseptr) { return required(static_cast<void**>(baseptr), "baseptr"); }

window_object& dynamic_window_of(MPI_Win win) {
  window_object& w = window_of(win);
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

ONWARD_MPI(Win_create, void* base, MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm,
           MPI_Win* win) {
  return guarded(on_comm(comm), [&](call_site site) {
    if (base == nullptr && size > 0) fail(MPI_ERR_ARG, "the base is null, but the size is not 0");
    open_window(size, disp_unit, info, comm, win, MPI_WIN_FLAVOR_CREATE, site,
                [&](window& w, const communicator& c, call_site at) {
                  const std::span memory(static_cast<std::byte*>(base), size);
                  return w.open(c, memory, disp_unit, at);
                });
  });
}

ONWARD_MPI(Win_allocate, MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm, void* baseptr,
           MPI_Win* win) {
  return guarded(on_comm(comm), [&](call_site site) {
    void*& base = pointer_argument(baseptr);
    const auto open = [&](window& w, const communicator& c, call_site at) {
      return w.allocate(c, size, disp_unit, at);
    };
    base = open_window(size, disp_unit, info, comm, win, MPI_WIN_FLAVOR_ALLOCATE, site, open).base;
  });
}

ONWARD_MPI(Win_allocate_shared, MPI_Aint size, int disp_unit, MPI_Info info, MPI_Comm comm,
           void* baseptr, MPI_Win* win) {
  return guarded(on_comm(comm), [&](call_site site) {
    void*& base = pointer_argument(baseptr);
    const auto open = [&](window& w, const communicator& c, call_site at) {
      return w.allocate_shared(c, size, disp_unit, at);
    };
    base = open_window(size, disp_unit, info, comm, win, MPI_WIN_FLAVOR_SHARED, site, open).base;
  });
}

ONWARD_MPI(Win_create_dynamic, MPI_Info info, MPI_Comm comm, MPI_Win* win) {
  return guarded(on_comm(comm), [&](call_site site) {
    open_window(
        0, 1, info, comm, win, MPI_WIN_FLAVOR_DYNAMIC, site,
        [](window& w, const communicator& c, call_site at) { return w.open_dynamic(c, at); });
  });
}

ONWARD_MPI(Win_attach, MPI_Win win, void* base, MPI_Aint size) {
  return guarded(on_win(win), [&] {
    window_object& w = dynamic_window_of(win);
    if (size < 0) fail(MPI_ERR_SIZE, "the size %lld is negative", static_cast<long long>(size));
    if (!w.native.attach(std::span(static_cast<std::byte*>(base), size))) {
      fail(MPI_ERR_RMA_ATTACH, "the memory overlaps some that is attached; detach that first");
    }
  });
}

ONWARD_MPI(Win_detach, MPI_Win win, const void* base) {
  return guarded(on_win(win), [&] {
    if (!dynamic_window_of(win).native.detach(base)) {
      fail(MPI_ERR_ARG, "nothing is attached at %p; pass the base given to MPI_Win_attach", base);
    }
  });
}

ONWARD_MPI(Win_shared_query, MPI_Win win, int rank, MPI_Aint* size, int* disp_unit, void* baseptr) {
  return guarded(on_win(win), [&] {
    const window_object& w = window_of(win);
    if (w.flavour == MPI_WIN_FLAVOR_DYNAMIC) {
      fail(MPI_ERR_RMA_FLAVOR, "a dynamic window has no parts to ask about");
    }
    if (rank == MPI_PROC_NULL) {
      rank = 0;
      while (rank + 1 < w.ranks.size() && w.native.size(rank) == 0) ++rank;
    }
    w.check_rank(rank);
    void* address = w.native.address(rank);
    required(size, "size") = address != nullptr ? static_cast<MPI_Aint>(w.native.size(rank)) : 0;
    required(disp_unit, "disp_unit") = w.native.unit(rank);
    pointer_argument(baseptr) = address;
  });
}

ONWARD_MPI(Win_free, MPI_Win* win) {
  return guarded(on_win(win != nullptr ? *win : MPI_WIN_NULL), [&](call_site site) {
    window_object& w = window_of(required(win, "win"));
    if (!w.locks.empty() || w.locked_all || w.started || w.exposure) {
      fail(MPI_ERR_RMA_SYNC, "an epoch is still open; unlock, complete or wait first");
    }
    delete_attributes(w);
    run_epoch(w.native.close(), site);
    retire<window_object>(*win);
  });
}

ONWARD_MPI(Win_get_group, MPI_Win win, MPI_Group* group) {
  return guarded(on_win(win),
                 [&] { required(group, "group") = publish_group(window_of(win).ranks.members()); });
}

ONWARD_MPI(Win_set_info, MPI_Win win, MPI_Info info) {
  return guarded(on_win(win), [&] {
    const critical_section guard;
    window_of(win).hints.merge(hints_of(info));
  });
}

ONWARD_MPI(Win_get_info, MPI_Win win, MPI_Info* info_used) {
  return guarded(on_win(win), [&] {
    const critical_section guard;
    required(info_used, "info_used") = publish_info(window_of(win).hints);
  });
}

}  // namespace onward::mpi
