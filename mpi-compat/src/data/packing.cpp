#include <cstring>

#include "core/comm.hpp"
#include "core/entry.hpp"
#include "data/external32.hpp"

namespace onward::mpi {

namespace {

/// Where the next `bytes` bytes of a packed buffer begin, all of which it must hold.
std::byte* packed_room(const void* buffer, MPI_Aint size, MPI_Aint position, std::size_t bytes) {
  if (size < 0 || position < 0 || position > size) {
    fail(MPI_ERR_ARG, "the position %lld is outside the packed buffer of %lld bytes",
         static_cast<long long>(position), static_cast<long long>(size));
  }
  if (std::cmp_greater(bytes, size - position)) {
    fail(MPI_ERR_TRUNCATE, "the data takes %zu bytes, but the packed buffer has only %lld left",
         bytes, static_cast<long long>(size - position));
  }
  if (buffer == nullptr && bytes != 0) fail(MPI_ERR_BUFFER, "the packed buffer is a null pointer");
  return static_cast<std::byte*>(detail::displace(buffer, position));
}

void need_external32(const char* representation) {
  if (std::strcmp(&required(representation, "datarep"), "external32") != 0) {
    fail(MPI_ERR_UNSUPPORTED_DATAREP, "the data representation is '%s', not 'external32'",
         representation);
  }
}

}  // namespace

void mpi_pack(const void* in, MPI_Count count, MPI_Datatype type, void* out, MPI_Count size,
              MPI_Count& position, const comm_object& /*comm*/) {
  const const_buffer data = buffer_of(in, count, committed_type(type));
  pack(data, 0, packed_room(out, size, position, data.size), data.size);
  position += static_cast<MPI_Count>(data.size);
}

void mpi_unpack(const void* in, MPI_Count size, MPI_Count& position, void* out, MPI_Count count,
                MPI_Datatype type, const comm_object& /*comm*/) {
  const mutable_buffer data = buffer_of(out, count, committed_type(type));
  unpack(data, 0, packed_room(in, size, position, data.size), data.size);
  position += static_cast<MPI_Count>(data.size);
}

void mpi_pack_size(MPI_Count count, const datatype_object& type, const comm_object& /*comm*/,
                   MPI_Count& size) {
  size = static_cast<MPI_Count>(bytes_in(count, type.shape.size()));
}

void mpi_pack_external(const char* representation, const void* in, MPI_Count count,
                       MPI_Datatype type, void* out, MPI_Count size, MPI_Count& position) {
  need_external32(representation);
  const datatype_object& t = committed_type(type);
  const const_buffer data = buffer_of(in, count, t);
  const std::size_t bytes = bytes_in(count, t.external_size);
  to_external32(data, count, t, packed_room(out, size, position, bytes));
  position += static_cast<MPI_Count>(bytes);
}

void mpi_unpack_external(const char* representation, const void* in, MPI_Count size,
                         MPI_Count& position, void* out, MPI_Count count, MPI_Datatype type) {
  need_external32(representation);
  const datatype_object& t = committed_type(type);
  const mutable_buffer data = buffer_of(out, count, t);
  const std::size_t bytes = bytes_in(count, t.external_size);
  from_external32(packed_room(in, size, position, bytes), bytes, t, data);
  position += static_cast<MPI_Count>(bytes);
}

void mpi_pack_external_size(const char* representation, MPI_Count count,
                            const datatype_object& type, MPI_Count& size) {
  need_external32(representation);
  size = static_cast<MPI_Aint>(bytes_in(count, type.external_size));
}

}  // namespace onward::mpi
