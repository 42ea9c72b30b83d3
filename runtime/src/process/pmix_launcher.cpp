// PMIx, as prterun, Open MPI's mpirun and Slurm's pmix plug-in speak it.
//
// The library is loaded on demand, so that hosts without it run the same build. The header's
// convenience macros are avoided: which of them call into the library varies between versions.
#include <dlfcn.h>
#include <pmix.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <stdexcept>

#include "process/protocols.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail {
namespace {

[[noreturn]] void fail_pmix(const std::string& cause) {
  throw std::runtime_error("PMIx: " + cause);
}

// Never unloaded: its threads and exit handlers outlive PMIx_Finalize.
void* load_library() {
  void* library = ::dlopen("libpmix.so.2", RTLD_NOW | RTLD_GLOBAL);
  if (library) return library;
  fail_pmix(
      std::string("this job's launcher needs the PMIx library, which did not load (") +
      ::dlerror() +
      "); install it (Debian: libpmix2), add its directory to LD_LIBRARY_PATH, or start the job "
      "with Onward's mpiexec or srun --mpi=pmi2");
}

struct pmix_library {
  template <class Function>
  Function* find(const char* name) const {
    void* address = ::dlsym(handle, name);
    if (!address) {
      fail_pmix(std::string("libpmix.so.2 lacks ") + name + "; install PMIx 3 or later");
    }
    return reinterpret_cast<Function*>(address);
  }

  void* handle = load_library();
#define ONWARD_PMIX_FUNCTION(name) \
  decltype(&PMIx_##name) name = find<decltype(PMIx_##name)>("PMIx_" #name)  // NOLINT
  ONWARD_PMIX_FUNCTION(Init);
  ONWARD_PMIX_FUNCTION(Put);
  ONWARD_PMIX_FUNCTION(Commit);
  ONWARD_PMIX_FUNCTION(Fence_nb);
  ONWARD_PMIX_FUNCTION(Get);
  ONWARD_PMIX_FUNCTION(Register_event_handler);
  ONWARD_PMIX_FUNCTION(Abort);
  ONWARD_PMIX_FUNCTION(Finalize);
  ONWARD_PMIX_FUNCTION(Error_string);
#undef ONWARD_PMIX_FUNCTION
};

struct value_deleter {
  void operator()(pmix_value_t* value) const {
    if (value->type == PMIX_BYTE_OBJECT) std::free(value->data.bo.bytes);
    std::free(value);
  }
};
using unique_value = std::unique_ptr<pmix_value_t, value_deleter>;

pmix_info_t flag(std::string_view key) {
  pmix_info_t info{};
  key.copy(info.key, PMIX_MAX_KEYLEN);
  info.value.type = PMIX_BOOL;
  info.value.data.flag = true;
  return info;
}

/// What the library's own thread tells ours. Its callbacks can come at any time, even after the
/// launcher object has gone, so there is one of these for the life of the process.
class notifications {
 public:
  static notifications& instance() {
    static auto* const only = new notifications;
    return *only;
  }

  int lifeline() const { return lifeline_.get(); }
  int fence_descriptor() const { return fence_over_.get(); }

  /// The outcome of the pending fence, or PMIX_OPERATION_IN_PROGRESS.
  pmix_status_t take_fence_status() {
    eventfd_t count = 0;
    if (::eventfd_read(fence_over_.get(), &count) != 0) return PMIX_OPERATION_IN_PROGRESS;
    return fence_status_.load();
  }

  static void on_fence_over(pmix_status_t status, void*) {
    instance().fence_status_.store(status);
    ::eventfd_write(instance().fence_over_.get(), 1);
  }

  static void on_lost_connection(std::size_t, pmix_status_t status, const pmix_proc_t*,
                                 pmix_info_t*, std::size_t, pmix_info_t*, std::size_t,
                                 pmix_event_notification_cbfunc_fn_t done, void* context) {
    ::shutdown(instance().far_end_.get(), SHUT_RDWR);
    on_fence_over(status, nullptr);
    if (done) done(PMIX_EVENT_ACTION_COMPLETE, nullptr, 0, nullptr, nullptr, context);
  }

 private:
  notifications() : fence_over_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    std::array<int, 2> ends{};
    if (!fence_over_ || ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      fail_pmix(std::string("cannot open a descriptor: ") + std::strerror(errno) +
                "; check ulimit -n");
    }
    lifeline_.reset(ends[0]);
    far_end_.reset(ends[1]);
  }

  unique_fd fence_over_;
  std::atomic<pmix_status_t> fence_status_{PMIX_SUCCESS};
  unique_fd lifeline_;
  unique_fd far_end_;
};

class pmix_launcher final : public launcher {
 public:
  pmix_launcher() {
    const pmix_status_t status = pmix_.Init(&self_, nullptr, 0);
    if (status != PMIX_SUCCESS) {
      fail_pmix(
          std::string("cannot reach the launcher (") + pmix_.Error_string(status) +
          "); put the launcher's own libpmix.so.2 on LD_LIBRARY_PATH, or unset PMIX_NAMESPACE if "
          "no launcher started this program");
    }
    const unique_value size = fetch(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE);
    if (!size || size->type != PMIX_UINT32) {
      fail_pmix("the launcher did not give the job's size");
    }
    set_identity(static_cast<int>(self_.rank), static_cast<int>(size->data.uint32));
    read_program_index();

    // With no completion callback this blocks, and returns the handler's number or an error.
    pmix_status_t lost = PMIX_ERR_LOST_CONNECTION;
    watching_ = pmix_.Register_event_handler(
                    &lost, 1, nullptr, 0, notifications::on_lost_connection, nullptr, nullptr) >= 0;
  }

  std::string_view name() const override { return "PMIx"; }

  void put(std::string_view key, std::string_view value) override {
    std::string bytes = 'v' + std::string(value);  // the library mishandles empty values
    pmix_value_t wrapped{};
    wrapped.type = PMIX_BYTE_OBJECT;
    wrapped.data.bo = {.bytes = bytes.data(), .size = bytes.size()};
    const std::lock_guard lock(mutex_);
    check(pmix_.Put(PMIX_GLOBAL, portable_key(key).c_str(), &wrapped), "PMIx_Put");
    uncommitted_ = true;
  }

  void fence(const std::function<void(int)>& wait_readable) override {
    pmix_status_t status = start_fence();
    if (status == PMIX_OPERATION_SUCCEEDED) return;
    check(status, "PMIx_Fence_nb");
    while ((status = events_.take_fence_status()) == PMIX_OPERATION_IN_PROGRESS) {
      wait_readable(events_.fence_descriptor());
    }
    check(status, "PMIx_Fence_nb");
  }

  std::string get(int rank, std::string_view key) override {
    const unique_value value = fetch(static_cast<pmix_rank_t>(rank), portable_key(key).c_str());
    if (!value || value->type != PMIX_BYTE_OBJECT || value->data.bo.size == 0) {
      throw_missing_key(rank, key);
    }
    return {value->data.bo.bytes + 1, value->data.bo.size - 1};
  }

  int lifeline() const override { return watching_ ? events_.lifeline() : -1; }

  void finalize() override {
    const std::lock_guard lock(mutex_);
    check(pmix_.Finalize(nullptr, 0), "PMIx_Finalize");
  }

 private:
  void request_abort(int status) noexcept override {
    pmix_.Abort(status, "a rank aborted the job", nullptr, 0);
  }

  // A launcher need not give it, so the library must not wait for it, and no failure counts.
  void read_program_index() {
    const pmix_info_t optional = flag(PMIX_OPTIONAL);
    pmix_value_t* found = nullptr;
    if (pmix_.Get(&self_, PMIX_APPNUM, &optional, 1, &found) != PMIX_SUCCESS) return;
    const unique_value index(found);
    if (index->type == PMIX_UINT32) set_program_index(static_cast<int>(index->data.uint32));
    if (index->type == PMIX_INT) set_program_index(index->data.integer);
  }

  pmix_status_t start_fence() {
    const std::lock_guard lock(mutex_);
    if (std::exchange(uncommitted_, false)) check(pmix_.Commit(), "PMIx_Commit");
    return pmix_.Fence_nb(nullptr, 0, &collect_data_, 1, notifications::on_fence_over, nullptr);
  }

  unique_value fetch(pmix_rank_t rank, const char* key) {
    pmix_proc_t owner = self_;
    owner.rank = rank;
    // PMIX_IMMEDIATE would be apt, but PRRTE then finds no value from another host, even after a
    // fence that collects them. The limit only bounds the wait for a key that was never put.
    pmix_info_t patience = flag(PMIX_TIMEOUT);
    patience.value.type = PMIX_INT;
    patience.value.data.integer = 120;
    pmix_value_t* value = nullptr;
    const std::lock_guard lock(mutex_);
    const pmix_status_t status = pmix_.Get(&owner, key, &patience, 1, &value);
    if (status == PMIX_ERR_NOT_FOUND) return nullptr;
    check(status, "PMIx_Get");
    return unique_value(value);
  }

  void check(pmix_status_t status, const char* call) const {
    if (status == PMIX_SUCCESS) return;
    fail_pmix(std::string(call) + " failed (" + pmix_.Error_string(status) +
              "); the launcher's output should say whether it or another rank has ended");
  }

  const pmix_library pmix_;
  notifications& events_ = notifications::instance();
  const pmix_info_t collect_data_ = flag(PMIX_COLLECT_DATA);
  pmix_proc_t self_{};
  std::mutex mutex_;
  bool uncommitted_ = false;
  bool watching_ = false;
};

}  // namespace

std::unique_ptr<launcher> connect_pmix() { return std::make_unique<pmix_launcher>(); }

}  // namespace onward::detail
