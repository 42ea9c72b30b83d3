// File views and file pointers.

#include <onward/collectives.hpp>

#include "core/text.hpp"
#include "files/file.hpp"

namespace onward::mpi {

namespace {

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
  if (offset < 0 || __builtin_mul_overflow(offset, unit, &position)) {
    fail(MPI_ERR_ARG, "a file has no offset %lld", static_cast<long long>(offset));
  }
  return position;
}

MPI_Offset file_object::offset_of(std::uint64_t position) const noexcept {
  return static_cast<MPI_Offset>((position + unit - 1) / unit);
}

void mpi_file_set_view(call_site site, file_object& f, MPI_Offset displacement,
                       datatype_object& elementary_type, datatype_object& file_type,
                       const char* datarep, MPI_Info info) {
  hints_of(info);
  const representation& format = representation_named(text_argument(datarep, "datarep"));
  const layout pattern = format.shape_of(committed_type(handle_of(file_type)));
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
  f.format = &format;
  f.unit = format.size_of(elementary_type);
  f.pointer = 0;
  f.native.seek_shared(0, site);
}

void mpi_file_get_view(file_object& f, MPI_Offset& displacement, MPI_Datatype& elementary_type,
                       MPI_Datatype& file_type, char* datarep) {
  displacement = f.displacement;
  copy_text(f.format->name, datarep, MPI_MAX_DATAREP_STRING, "datarep");
  elementary_type = share_type(*f.elementary_type);
  file_type = share_type(*f.file_type);
}

void mpi_file_get_type_extent(file_object& f, const datatype_object& type, MPI_Count& extent) {
  extent = f.format->shape_of(type).extent();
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
