#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include <onward/file.hpp>

#include "core/entry.hpp"
#include "core/info.hpp"
#include "data/datatype.hpp"
#include "files/representation.hpp"

namespace onward::mpi {

class file_object final : public annotated {
 public:
  using handle_type = MPI_File;
  static constexpr handle_kind kind = handle_kind::file;

  file_object(const communicator& comm, const std::string& path, int flags, unsigned permissions,
              call_site site)
      : native(comm, path, flags, permissions, site) {}

  /// MPI counts offsets in elementary types, and the runtime counts positions in bytes.
  [[nodiscard]] std::uint64_t position_of(MPI_Offset offset) const;
  [[nodiscard]] MPI_Offset offset_of(std::uint64_t position) const noexcept;
  /// Fails if the file was opened with MPI_MODE_SEQUENTIAL.
  void need_random_access() const;
  void need_write_access() const;

  file native;
  int mode = 0;
  info_entries hints;

  MPI_Offset displacement = 0;
  ref<datatype_object> elementary_type;
  ref<datatype_object> file_type;
  const representation* format = &representation_named("native");
  /// The size in the file of one elementary type.
  std::size_t unit = 1;

  /// The individual file pointer, as a position.
  std::uint64_t pointer = 0;
  /// The bytes that a split collective moved, from its beginning until its end is called.
  std::optional<std::size_t> split_result;
};

inline file_object& file_of(MPI_File handle) { return lookup<file_object>(handle); }

/// Collective: fails on every rank unless all give the same value.
void need_same(const communicator& comm, std::int64_t value, const char* what, call_site site);

}  // namespace onward::mpi
