// The device interface: the entry points of rdma-core, bound at run time so that a host without
// it runs the same build. Posting and polling need no entry here: <infiniband/verbs.h> inlines
// them as calls through the device's own context.
#pragma once

#include <infiniband/verbs.h>

#include <cerrno>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace onward::detail::verbs {

/// A cause and its cure. It ends as a note, a failed connection or an onward::error, depending on
/// who catches it.
class unusable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class T, class Result>
struct destroyer {
  Result (*destroy)(T*) = nullptr;
  void operator()(T* object) const noexcept { destroy(object); }
};

/// The owning type of every rdma-core object.
template <class T, class Result = int>
using owned = std::unique_ptr<T, destroyer<T, Result>>;

struct library {
  /// Null, with errno set, if it is refused. Optional flags that the kernel lacks are dropped.
  owned<ibv_mr> register_memory(ibv_pd* domain, void* data, std::size_t size,
                                unsigned access) const noexcept {
    return {reg_mr(domain, data, size, reinterpret_cast<std::uintptr_t>(data), access), {dereg_mr}};
  }

  decltype(&ibv_get_device_list) get_device_list;
  decltype(&ibv_free_device_list) free_device_list;
  decltype(&ibv_open_device) open_device;
  decltype(&ibv_close_device) close_device;
  decltype(&ibv_query_device) query_device;
  decltype(&ibv_query_port) query_port;
  decltype(&ibv_query_pkey) query_pkey;
  decltype(&_ibv_query_gid_table) query_gid_table;
  decltype(&ibv_is_fork_initialized) is_fork_initialized;
  decltype(&ibv_fork_init) fork_init;
  decltype(&ibv_alloc_pd) alloc_pd;
  decltype(&ibv_dealloc_pd) dealloc_pd;
  decltype(&ibv_reg_mr_iova2) reg_mr;
  decltype(&ibv_dereg_mr) dereg_mr;
  decltype(&ibv_create_comp_channel) create_comp_channel;
  decltype(&ibv_destroy_comp_channel) destroy_comp_channel;
  decltype(&ibv_create_cq) create_cq;
  decltype(&ibv_destroy_cq) destroy_cq;
  decltype(&ibv_get_cq_event) get_cq_event;
  decltype(&ibv_ack_cq_events) ack_cq_events;
  decltype(&ibv_create_srq) create_srq;
  decltype(&ibv_destroy_srq) destroy_srq;
  decltype(&ibv_create_qp) create_qp;
  decltype(&ibv_modify_qp) modify_qp;
  decltype(&ibv_destroy_qp) destroy_qp;
  decltype(&ibv_create_ah) create_ah;
  decltype(&ibv_destroy_ah) destroy_ah;
  decltype(&ibv_get_async_event) get_async_event;
  decltype(&ibv_ack_async_event) ack_async_event;
  decltype(&ibv_event_type_str) event_type_str;
  decltype(&ibv_wc_status_str) wc_status_str;
};

/// Loads libibverbs, once and for good. Throws `unusable` if it is missing or too old.
const library& load_library();

/// A library that stays loaded: its providers leave handlers behind that outlive dlclose.
class shared_object {
 public:
  shared_object(const char* name, const char* package);

  template <class Function>
  void bind(Function*& entry, const char* symbol) const {
    entry = reinterpret_cast<Function*>(find(symbol));
  }

 private:
  [[nodiscard]] void* find(const char* symbol) const;

  const char* name_;
  void* handle_;
};

/// "call failed: the text of `code`", with the cure if a limit is the likely cause.
std::string call_failure(std::string_view call, int code);

/// Takes over what `call` has just returned, or throws for errno.
template <class T, class Result>
owned<T, Result> own(T* object, Result (*destroy)(T*), const char* call) {
  if (object == nullptr) throw unusable(call_failure(call, errno));
  return {object, {destroy}};
}

/// Most calls return their error number, some its negative, and others -1 with errno set.
inline int error_number(int result) noexcept { return result == -1 ? errno : std::abs(result); }

/// Throws unless such a call has returned 0.
void check(int result, const char* call);

}  // namespace onward::detail::verbs
