// The entry points of libfabric, bound at run time so that a host without it runs the same build.
// All other calls need none: its headers inline them as calls through the provider's own objects.
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

namespace onward::detail::ofi {

/// A cause and its cure.
class unusable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct library {
  decltype(&fi_version) version;
  decltype(&fi_getinfo) getinfo;
  decltype(&fi_dupinfo) dupinfo;
  decltype(&fi_freeinfo) freeinfo;
  decltype(&fi_fabric) fabric;
  decltype(&fi_strerror) strerror;
  /// The providers' own registration cache is on. A mapping can have only one watcher, so Onward's
  /// must then keep nothing.
  bool caches_registrations;
  /// The tcp provider may keep a send in a buffer of its own.
  bool stages_tcp_sends;
};

/// Loads libfabric, once and for good. Throws `unusable` if it is missing.
const library& load_library();

struct closer {
  void operator()(fi_info* list) const noexcept { load_library().freeinfo(list); }
  template <class Object>
  void operator()(Object* object) const noexcept {
    fi_close(&object->fid);
  }
};

/// The owning type of every libfabric object.
template <class Object>
using owned = std::unique_ptr<Object, closer>;

/// The text of an error number of either sign.
std::string error_text(long code);

/// Throws `unusable` unless `call` has returned 0.
void check(long result, std::string_view call);

/// Takes over the object that `open` stores through its argument.
template <class Object, class Open>
owned<Object> make(std::string_view call, Open open) {
  Object* object = nullptr;
  check(open(&object), call);
  return owned<Object>(object);
}

}  // namespace onward::detail::ofi
