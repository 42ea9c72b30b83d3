#include "library.hpp"

#include <dlfcn.h>

#include <system_error>

namespace onward::detail::verbs {

shared_object::shared_object(const char* name, const char* package)
    : name_(name), handle_(::dlopen(name, RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) {
    throw unusable(std::string(::dlerror()) + "; install rdma-core (Debian: " + package + ")");
  }
}

void* shared_object::find(const char* symbol) const {
  void* entry = ::dlsym(handle_, symbol);
  if (entry == nullptr) {
    throw unusable(std::string(name_) + " lacks " + symbol + "; install rdma-core 35 or later");
  }
  return entry;
}

const library& load_library() {
  static const library loaded = [] {
    const shared_object object("libibverbs.so.1", "libibverbs1 and ibverbs-providers");
    library api{};
    object.bind(api.get_device_list, "ibv_get_device_list");
    object.bind(api.free_device_list, "ibv_free_device_list");
    object.bind(api.open_device, "ibv_open_device");
    object.bind(api.close_device, "ibv_close_device");
    object.bind(api.query_device, "ibv_query_device");
    object.bind(api.query_port, "ibv_query_port");
    object.bind(api.query_pkey, "ibv_query_pkey");
    object.bind(api.query_gid_table, "_ibv_query_gid_table");
    object.bind(api.is_fork_initialized, "ibv_is_fork_initialized");
    object.bind(api.fork_init, "ibv_fork_init");
    object.bind(api.alloc_pd, "ibv_alloc_pd");
    object.bind(api.dealloc_pd, "ibv_dealloc_pd");
    object.bind(api.reg_mr, "ibv_reg_mr_iova2");
    object.bind(api.dereg_mr, "ibv_dereg_mr");
    object.bind(api.create_comp_channel, "ibv_create_comp_channel");
    object.bind(api.destroy_comp_channel, "ibv_destroy_comp_channel");
    object.bind(api.create_cq, "ibv_create_cq");
    object.bind(api.destroy_cq, "ibv_destroy_cq");
    object.bind(api.get_cq_event, "ibv_get_cq_event");
    object.bind(api.ack_cq_events, "ibv_ack_cq_events");
    object.bind(api.create_srq, "ibv_create_srq");
    object.bind(api.destroy_srq, "ibv_destroy_srq");
    object.bind(api.create_qp, "ibv_create_qp");
    object.bind(api.modify_qp, "ibv_modify_qp");
    object.bind(api.destroy_qp, "ibv_destroy_qp");
    object.bind(api.create_ah, "ibv_create_ah");
    object.bind(api.destroy_ah, "ibv_destroy_ah");
    object.bind(api.get_async_event, "ibv_get_async_event");
    object.bind(api.ack_async_event, "ibv_ack_async_event");
    object.bind(api.event_type_str, "ibv_event_type_str");
    object.bind(api.wc_status_str, "ibv_wc_status_str");
    return api;
  }();
  return loaded;
}

std::string call_failure(std::string_view call, int code) {
  std::string text = std::string(call) + " failed: " + std::generic_category().message(code);
  // Queues are locked memory too.
  if (code == ENOMEM && call.starts_with("ibv_create")) text += " (is ulimit -l too low?)";
  if (code == EMFILE) text += " (raise ulimit -n)";
  return text;
}

void check(int result, const char* call) {
  if (result != 0) throw unusable(call_failure(call, error_number(result)));
}

}  // namespace onward::detail::verbs
