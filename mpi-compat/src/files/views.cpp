// File views and file pointers.

#include <cstring>

#include <onward/collectives.hpp>

#include "core/text.hpp"
#include "files/file.hpp"

namespace onward::mpi {

namespace {

void need_native_sizes(const datatype_object& type) {
  if (!type.external_size_differs || type.members.empty()) return;
  fail(MPI_ERR_UNSUPPORTED_DATAREP,
       "in external32, a derived type cannot describe a file if it holds MPI_LONG, "
       "MPI_UNSIGNED_LONG or MPI_WCHAR; use a type of fixed width, such as MPI_INT32_T");
}

layout stored_shape(const datatype_object& type, bool external32) {
  if (!external32 || !type.external_size_differs) return type.shape;
  need_native_sizes(type);
  return layout::bytes(type.external_size);
}

std::string_view known_representation(const char* name) {
  const std::string_view text = text_argument(name, "datarep");
  if (text != "native" && text != "internal" && text != "external32") {
    fail(MPI_ERR_UNSUPPORTED_DATAREP,
         "the data representation '%s' is not 'native', 'internal' or 'external32'", name);
  }
  return text;
}

/// Where a seek leads. current() is asked only if it matters.
template <class Current>
std::uint64_t seek_target(const file_object& f, MPI_Offset offset, int whence, Current current) {
  f.need_random_access();
  MPI_Offset from = 0;
  if (whence == MPI_SEEK_CUR) {
    from = f.offset_of(current());
  } else if (whence == MPI_SEEK_END) {
    from = f.offset_of(f.native.end_position());
  } else if (whence != MPI_SEEK_SET) {
    fail(MPI_ERR_ARG, "%d is not MPI_SEEK_SET, MPI_SEEK_CUR or MPI_SEEK_END", whence);
  }
  if (__builtin_add_overflow(from, offset, &offset)) fail(MPI_ERR_ARG, "the offset is too large");
  return f.position_of(offset);
}

}  // namespace

std::uint64_t file_object::position_of(MPI_Offset offset) const {
  std::int64_t position = 0;
  if (offset < 0 || __builtin_mul_overflow(offset, stored_size(*elementary_type), &position)) {
    fail(MPI_ERR_ARG, "a file has no offset %lld", static_cast<long long>(offset));
  }
  return position;
}

MPI_Offset file_object::offset_of(std::uint64_t position) const noexcept {
  const std::size_t size = stored_size(*elementary_type);
  return static_cast<MPI_Offset>((position + size - 1) / size);
}

void mpi_file_set_view(call_site site, file_object& f, MPI_Offset displacement,
                       datatype_object& elementary_type, datatype_object& file_type,
                       const char* representation, MPI_Info info) {
  hints_of(info);
  const std::string_view name = known_representation(representation);
  const layout pattern = stored_shape(committed_type(handle_of(file_type)), name == "external32");
  const std::size_t unit = committed_type(handle_of(elementary_type)).shape.size();
  if (unit == 0 || file_type.shape.size() % unit != 0) {
    fail(MPI_ERR_TYPE, "the filetype is not made of whole etypes of %zu bytes", unit);
  }
  if (displacement == MPI_DISPLACEMENT_CURRENT && (f.mode & MPI_MODE_SEQUENTIAL) != 0) {
    blocking::barrier(f.native.ranks(), site);
    displacement = static_cast<MPI_Offset>(f.native.offset_of(f.native.claim(0)));
  }
  if (displacement < 0) {
    fail(MPI_ERR_ARG, "the displacement %lld is negative", static_cast<long long>(displacement));
  }
  f.native.set_view(displacement, pattern);
  f.displacement = displacement;
  f.elementary_type = ref(elementary_type);
  f.file_type = ref(file_type);
  f.representation = name;
  f.pointer = 0;
  f.native.seek_shared(0, site);
}

void mpi_file_get_view(file_object& f, MPI_Offset& displacement, MPI_Datatype& elementary_type,
                       MPI_Datatype& file_type, char* representation) {
  displacement = f.displacement;
  std::memcpy(&required(representation, "datarep"), f.representation.c_str(),
              f.representation.size() + 1);
  elementary_type = share_type(*f.elementary_type);
  file_type = share_type(*f.file_type);
}

void mpi_file_get_type_extent(file_object& f, const datatype_object& type, MPI_Count& extent) {
  extent = stored_shape(type, f.external32()).extent();
}

void mpi_file_get_byte_offset(file_object& f, MPI_Offset offset, MPI_Offset& displacement) {
  displacement = static_cast<MPI_Offset>(f.native.offset_of(f.position_of(offset)));
}

void mpi_file_seek(file_object& f, MPI_Offset offset, int whence) {
  f.pointer = seek_target(f, offset, whence, [&] { return f.pointer; });
}

void mpi_file_get_position(file_object& f, MPI_Offset& offset) {
  f.need_random_access();
  offset = f.offset_of(f.pointer);
}

void mpi_file_seek_shared(call_site site, file_object& f, MPI_Offset offset, int whence) {
  // This also waits for every rank's earlier accesses, so all find the same target.
  need_same(f.native.ranks(), offset, "offset", site);
  f.native.seek_shared(seek_target(f, offset, whence, [&] { return f.native.claim(0); }), site);
}

void mpi_file_get_position_shared(file_object& f, MPI_Offset& offset) {
  offset = f.offset_of(f.native.claim(0));
}

}  // namespace onward::mpi
