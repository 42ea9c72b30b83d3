#pragma once

#include <map>
#include <optional>
#include <vector>

#include <onward/detail/window_access.hpp>
#include <onward/window.hpp>

#include "core/comm.hpp"
#include "core/entry.hpp"

namespace onward::mpi {

using detail::window_calls;

class window_object final : public annotated {
 public:
  using handle_type = MPI_Win;
  static constexpr handle_kind kind = handle_kind::window;

  bool builtin_attribute(int key, void*& value) override;

  /// Fails unless the window has this rank.
  void check_rank(int rank) const;
  /// Fails unless some epoch lets this process access that rank.
  void check_access(int rank) const;

  communicator ranks;
  window native;
  info_entries hints;

  // The predefined attributes.
  void* base = nullptr;
  MPI_Aint size = 0;
  int unit = 1;
  int flavour = MPI_WIN_FLAVOR_CREATE;
  int model = MPI_WIN_UNIFIED;

  // The open epochs, under critical_section. A lock without a mode was asserted, not taken.
  bool fenced = false;
  std::map<int, std::optional<lock_mode>> locks;
  bool locked_all = false;
  bool locked_all_for_real = false;
  std::optional<std::vector<int>> started;  // Sorted.
  std::optional<routine> exposure;
};

inline window_object& window_of(MPI_Win win) { return lookup<window_object>(win); }

/// Like run(), but an access that the target refused is an MPI_ERR_RMA_RANGE.
void finish_epoch(routine& work, call_site site);
inline void run_epoch(routine work, call_site site) { finish_epoch(work, site); }

}  // namespace onward::mpi
