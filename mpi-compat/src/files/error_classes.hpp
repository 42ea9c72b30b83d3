#pragma once

#include <mpi.h>

#include <cerrno>

namespace onward::mpi {

/// The MPI error class of a file system's errno.
inline int file_error_class(int error_number) noexcept {
  switch (error_number) {
    case ENOENT:
      return MPI_ERR_NO_SUCH_FILE;
    case EEXIST:
      return MPI_ERR_FILE_EXISTS;
    case EACCES:
    case EPERM:
      return MPI_ERR_ACCESS;
    case EROFS:
      return MPI_ERR_READ_ONLY;
    case ENOSPC:
      return MPI_ERR_NO_SPACE;
    case EDQUOT:
      return MPI_ERR_QUOTA;
    case EBUSY:
    case ETXTBSY:
      return MPI_ERR_FILE_IN_USE;
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
      return MPI_ERR_BAD_FILE;
    default:
      return MPI_ERR_IO;
  }
}

}  // namespace onward::mpi
