#include <array>

#include "core/errors.hpp"

namespace onward::mpi {
namespace {

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define ONWARD_CLASS(name, meaning) \
  error_class { name, #name, meaning }
constexpr std::array error_classes{
    ONWARD_CLASS(MPI_SUCCESS, "no error"),
    ONWARD_CLASS(MPI_ERR_ABI, "wrong use of the ABI"),
    ONWARD_CLASS(MPI_ERR_ACCESS, "permission denied"),
    ONWARD_CLASS(MPI_ERR_AMODE, "wrong access mode"),
    ONWARD_CLASS(MPI_ERR_ARG, "wrong argument"),
    ONWARD_CLASS(MPI_ERR_ASSERT, "wrong assertion"),
    ONWARD_CLASS(MPI_ERR_BAD_FILE, "wrong file name"),
    ONWARD_CLASS(MPI_ERR_BASE, "wrong base address"),
    ONWARD_CLASS(MPI_ERR_BUFFER, "wrong buffer"),
    ONWARD_CLASS(MPI_ERR_COMM, "wrong communicator"),
    ONWARD_CLASS(MPI_ERR_CONVERSION, "a data conversion failed"),
    ONWARD_CLASS(MPI_ERR_COUNT, "wrong count"),
    ONWARD_CLASS(MPI_ERR_DIMS, "wrong dimensions"),
    ONWARD_CLASS(MPI_ERR_DISP, "wrong displacement"),
    ONWARD_CLASS(MPI_ERR_DUP_DATAREP, "the data representation is defined already"),
    ONWARD_CLASS(MPI_ERR_ERRHANDLER, "wrong error handler"),
    ONWARD_CLASS(MPI_ERR_FILE, "wrong file handle"),
    ONWARD_CLASS(MPI_ERR_FILE_EXISTS, "the file exists"),
    ONWARD_CLASS(MPI_ERR_FILE_IN_USE, "the file is in use"),
    ONWARD_CLASS(MPI_ERR_GROUP, "wrong group"),
    ONWARD_CLASS(MPI_ERR_INFO, "wrong info object"),
    ONWARD_CLASS(MPI_ERR_INFO_KEY, "wrong info key"),
    ONWARD_CLASS(MPI_ERR_INFO_NOKEY, "no such info key"),
    ONWARD_CLASS(MPI_ERR_INFO_VALUE, "wrong info value"),
    ONWARD_CLASS(MPI_ERR_INTERN, "internal error"),
    ONWARD_CLASS(MPI_ERR_IN_STATUS, "a request failed, and its status has the error"),
    ONWARD_CLASS(MPI_ERR_IO, "input or output failed"),
    ONWARD_CLASS(MPI_ERR_KEYVAL, "wrong attribute key"),
    ONWARD_CLASS(MPI_ERR_LOCKTYPE, "wrong lock type"),
    ONWARD_CLASS(MPI_ERR_NAME, "no such service name"),
    ONWARD_CLASS(MPI_ERR_NOT_SAME, "the ranks disagree on a collective call"),
    ONWARD_CLASS(MPI_ERR_NO_MEM, "out of memory or another resource"),
    ONWARD_CLASS(MPI_ERR_NO_SPACE, "out of space"),
    ONWARD_CLASS(MPI_ERR_NO_SUCH_FILE, "no such file"),
    ONWARD_CLASS(MPI_ERR_OP, "wrong reduction operation"),
    ONWARD_CLASS(MPI_ERR_OTHER, "an error of no other class"),
    ONWARD_CLASS(MPI_ERR_PENDING, "the request is still pending"),
    ONWARD_CLASS(MPI_ERR_PORT, "wrong port name"),
    ONWARD_CLASS(MPI_ERR_PROC_ABORTED, "a peer has failed"),
    ONWARD_CLASS(MPI_ERR_QUOTA, "over quota"),
    ONWARD_CLASS(MPI_ERR_RANK, "wrong rank"),
    ONWARD_CLASS(MPI_ERR_READ_ONLY, "the file or file system is read-only"),
    ONWARD_CLASS(MPI_ERR_REQUEST, "wrong request"),
    ONWARD_CLASS(MPI_ERR_RMA_ATTACH, "the memory cannot be attached"),
    ONWARD_CLASS(MPI_ERR_RMA_CONFLICT, "conflicting accesses to a window"),
    ONWARD_CLASS(MPI_ERR_RMA_FLAVOR, "wrong kind of window"),
    ONWARD_CLASS(MPI_ERR_RMA_RANGE, "the target lies outside the window"),
    ONWARD_CLASS(MPI_ERR_RMA_SHARED, "the memory cannot be shared"),
    ONWARD_CLASS(MPI_ERR_RMA_SYNC, "wrong synchronisation of a window"),
    ONWARD_CLASS(MPI_ERR_ROOT, "wrong root"),
    ONWARD_CLASS(MPI_ERR_SERVICE, "wrong service name"),
    ONWARD_CLASS(MPI_ERR_SESSION, "wrong session"),
    ONWARD_CLASS(MPI_ERR_SIZE, "wrong size"),
    ONWARD_CLASS(MPI_ERR_SPAWN, "processes could not be started"),
    ONWARD_CLASS(MPI_ERR_TAG, "wrong tag"),
    ONWARD_CLASS(MPI_ERR_TOPOLOGY, "wrong topology"),
    ONWARD_CLASS(MPI_ERR_TRUNCATE, "the message is longer than the buffer"),
    ONWARD_CLASS(MPI_ERR_TYPE, "wrong datatype"),
    ONWARD_CLASS(MPI_ERR_UNKNOWN, "unknown error"),
    ONWARD_CLASS(MPI_ERR_UNSUPPORTED_DATAREP, "unsupported data representation"),
    ONWARD_CLASS(MPI_ERR_UNSUPPORTED_OPERATION, "unsupported operation"),
    ONWARD_CLASS(MPI_ERR_VALUE_TOO_LARGE, "a value does not fit its type"),
    ONWARD_CLASS(MPI_ERR_WIN, "wrong window"),
    ONWARD_CLASS(MPI_T_ERR_CANNOT_INIT, "the tool interface cannot start"),
    ONWARD_CLASS(MPI_T_ERR_CVAR_SET_NEVER, "the variable can never be set"),
    ONWARD_CLASS(MPI_T_ERR_CVAR_SET_NOT_NOW, "the variable cannot be set now"),
    ONWARD_CLASS(MPI_T_ERR_INVALID, "wrong use of the tool interface"),
    ONWARD_CLASS(MPI_T_ERR_INVALID_HANDLE, "wrong tool handle"),
    ONWARD_CLASS(MPI_T_ERR_INVALID_INDEX, "wrong index"),
    ONWARD_CLASS(MPI_T_ERR_INVALID_ITEM, "wrong item of an enumeration"),
    ONWARD_CLASS(MPI_T_ERR_INVALID_NAME, "no variable, category or event has that name"),
    ONWARD_CLASS(MPI_T_ERR_INVALID_SESSION, "wrong tool session"),
    ONWARD_CLASS(MPI_T_ERR_MEMORY, "out of memory"),
    ONWARD_CLASS(MPI_T_ERR_NOT_ACCESSIBLE, "the function cannot be used now"),
    ONWARD_CLASS(MPI_T_ERR_NOT_INITIALIZED, "the tool interface is not initialised"),
    ONWARD_CLASS(MPI_T_ERR_NOT_SUPPORTED, "unsupported tool function"),
    ONWARD_CLASS(MPI_T_ERR_OUT_OF_HANDLES, "out of tool handles"),
    ONWARD_CLASS(MPI_T_ERR_OUT_OF_SESSIONS, "out of tool sessions"),
    ONWARD_CLASS(MPI_T_ERR_PVAR_NO_ATOMIC, "the variable cannot be read and reset at once"),
    ONWARD_CLASS(MPI_T_ERR_PVAR_NO_STARTSTOP, "the variable cannot be started or stopped"),
    ONWARD_CLASS(MPI_T_ERR_PVAR_NO_WRITE, "the variable cannot be written"),
    ONWARD_CLASS(MPIX_ERR_PROC_FAILED, "a process has failed"),
    ONWARD_CLASS(MPIX_ERR_PROC_FAILED_PENDING,
                 "a process has failed, and the request is still pending"),
    ONWARD_CLASS(MPIX_ERR_REVOKED, "the communicator was revoked"),
    ONWARD_CLASS(MPI_ERR_LASTCODE, "the last predefined code"),
};
#undef ONWARD_CLASS

}  // namespace

const error_class* find_error_class(int code) noexcept {
  for (const error_class& candidate : error_classes) {
    if (candidate.code == code) return &candidate;
  }
  return nullptr;
}

}  // namespace onward::mpi
