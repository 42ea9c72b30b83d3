// Opening and closing files, and their properties.

#include "files/file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <cstring>

#include <onward/collectives.hpp>

#include "core/closing.hpp"
#include "core/comm.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"
#include "files/error_classes.hpp"

namespace onward::mpi {

namespace {

/// Other libraries choose a driver by a prefix of the name, and job scripts carry those prefixes.
std::string path_in(const char* name) {
  const std::string_view whole = text_argument(name, "filename");
  for (const std::string_view prefix : {"ufs:", "nfs:", "lustre:", "gpfs:", "xfs:", "panfs:"}) {
    if (whole.starts_with(prefix)) return std::string(whole.substr(prefix.size()));
  }
  if (whole.empty()) fail(MPI_ERR_BAD_FILE, "the file name is empty");
  return std::string(whole);
}

int open_flags(int mode) {
  constexpr int access = MPI_MODE_RDONLY | MPI_MODE_WRONLY | MPI_MODE_RDWR;
  constexpr int known = access | MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_APPEND |
                        MPI_MODE_DELETE_ON_CLOSE | MPI_MODE_SEQUENTIAL | MPI_MODE_UNIQUE_OPEN;
  const auto has = [mode](int bits) { return (mode & bits) != 0; };
  if (has(~known)) fail(MPI_ERR_AMODE, "the mode %d has bits that are no file mode", mode);
  if (!std::has_single_bit(static_cast<unsigned>(mode & access))) {
    fail(MPI_ERR_AMODE, "give exactly one of MPI_MODE_RDONLY, MPI_MODE_WRONLY and MPI_MODE_RDWR");
  }
  if (has(MPI_MODE_RDONLY) && has(MPI_MODE_CREATE | MPI_MODE_EXCL)) {
    fail(MPI_ERR_AMODE, "MPI_MODE_RDONLY allows neither MPI_MODE_CREATE nor MPI_MODE_EXCL");
  }
  if (has(MPI_MODE_RDWR) && has(MPI_MODE_SEQUENTIAL)) {
    fail(MPI_ERR_AMODE, "MPI_MODE_RDWR does not allow MPI_MODE_SEQUENTIAL");
  }
  if (has(MPI_MODE_RDONLY)) return O_RDONLY;
  const int creation = has(MPI_MODE_EXCL) ? O_CREAT | O_EXCL : O_CREAT;
  return (has(MPI_MODE_WRONLY) ? O_WRONLY : O_RDWR) | (has(MPI_MODE_CREATE) ? creation : 0);
}

unsigned permissions_in(const std::string* hint) {
  if (hint == nullptr) return 0666;
  const long permissions = integer_hint(*hint, 8).value_or(-1);
  if (permissions < 0 || permissions > 07777) {
    fail(MPI_ERR_INFO_VALUE, "file_perm is '%s'; give an octal mode such as 0640", hint->c_str());
  }
  return static_cast<unsigned>(permissions);
}

std::uint64_t agreed_size(const file_object& f, MPI_Offset size, call_site site) {
  need_same(f.native.ranks(), size, "size", site);
  if (size < 0) fail(MPI_ERR_ARG, "the size %lld is negative", static_cast<long long>(size));
  f.need_write_access();
  f.need_random_access();
  return size;
}

}  // namespace

void need_same(const communicator& comm, std::int64_t value, const char* what, call_site site) {
  std::int64_t bounds[]{value, ~value};  // The greatest complement is that of the least value.
  const mutable_buffer buffer{bounds, sizeof bounds};
  blocking::allreduce(comm, buffer, buffer, {reduce_op::maximum, scalar_type::int64}, site);
  const std::int64_t least = ~bounds[1];
  if (bounds[0] != least) {
    fail(MPI_ERR_NOT_SAME, "every rank must give the same %s, but they range from %lld to %lld",
         what, static_cast<long long>(least), static_cast<long long>(bounds[0]));
  }
}

void file_object::need_random_access() const {
  if ((mode & MPI_MODE_SEQUENTIAL) == 0) return;
  fail(MPI_ERR_UNSUPPORTED_OPERATION,
       "the file was opened with MPI_MODE_SEQUENTIAL, which allows only the shared file pointer");
}

void file_object::need_write_access() const {
  if ((mode & MPI_MODE_RDONLY) == 0) return;
  fail(MPI_ERR_READ_ONLY, "the file was opened with MPI_MODE_RDONLY; to write, use MPI_MODE_RDWR");
}

void mpi_file_open(call_site site, const comm_object& comm, const char* name, int mode,
                   MPI_Info info, MPI_File& file) {
  const communicator& ranks = one_group_of(comm);
  const info_entries hints = hints_of(info);
  const std::string* const permissions = hints.find("file_perm");
  need_same(ranks, mode, "mode", site);
  const auto f = make_ref<file_object>(ranks, path_in(name), open_flags(mode),
                                       permissions_in(permissions), site);
  f->mode = mode;
  f->errhandler = default_file_errhandler();
  f->elementary_type = f->file_type = ref(type_of(MPI_BYTE));
  f->hints.set("filename", name);
  if (permissions != nullptr) f->hints.set("file_perm", *permissions);
  if ((mode & MPI_MODE_APPEND) != 0) {
    f->pointer = f->native.size();
    f->native.seek_shared(f->pointer, site);
  }
  file = publish(f);
}

void mpi_file_close(call_site site, MPI_File& file) {
  file_object& f = file_of(file);
  close_and_retire(f, file, site,
                   [&] { f.native.close((f.mode & MPI_MODE_DELETE_ON_CLOSE) != 0, site); });
}

void mpi_file_delete(const char* name, MPI_Info info) {
  the_job();
  hints_of(info);
  const std::string path = path_in(name);
  if (::unlink(path.c_str()) == 0) return;
  const int problem = errno;
  fail(file_error_class(problem), "'%s': %s", path.c_str(), std::strerror(problem));
}

void mpi_file_set_size(call_site site, file_object& f, MPI_Offset size) {
  f.native.resize(agreed_size(f, size, site), site);
}

void mpi_file_preallocate(call_site site, file_object& f, MPI_Offset size) {
  f.native.reserve(agreed_size(f, size, site), site);
}

void mpi_file_get_size(file_object& f, MPI_Offset& size) {
  size = static_cast<MPI_Offset>(f.native.size());
}

void mpi_file_get_group(file_object& f, MPI_Group& result) {
  result = publish_group(f.native.ranks().group());
}

void mpi_file_get_amode(file_object& f, int& mode) { mode = f.mode; }

// The only hint that has an effect is file_perm, which cannot change once the file exists.
void mpi_file_set_info(file_object& /*f*/, MPI_Info info) { hints_of(info); }

void mpi_file_get_info(file_object& f, MPI_Info& result) {
  static constexpr known_hint known[]{{"filename", ""}, {"file_perm", ""}};
  result = publish_hints_in_use(f.hints, known);
}

void mpi_file_set_atomicity(call_site site, file_object& f, int flag) {
  need_same(f.native.ranks(), flag != 0 ? 1 : 0, "flag", site);
  f.native.set_atomic(flag != 0);
}

void mpi_file_get_atomicity(file_object& f, int& flag) { flag = f.native.atomic() ? 1 : 0; }

void mpi_file_sync(call_site site, file_object& f) { f.native.sync(site); }

}  // namespace onward::mpi
