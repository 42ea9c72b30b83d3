#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <onward/operation.hpp>

#include "core/object.hpp"
#include "core/status.hpp"

namespace onward::mpi {

/// The work behind any request but a plain send or receive. It is destroyed on an application
/// thread, once its operation is done and the request is completed or freed.
class request_body {
 public:
  virtual ~request_body() = default;

  /// Starts the work, and returns the operation that stands for it, or null if it is done already.
  /// Only a persistent request starts more than once.
  virtual operation* start() = 0;
  /// Called once for each start, by the first call that finds the operation done without a failure.
  /// The status is empty until then. It may throw.
  virtual void complete(MPI_Status& /*status*/) {}
};

/// Starts `body`. A failure, now or later, goes to the error handler of `scope`, which may be null.
MPI_Request start_request(annotated* scope, std::unique_ptr<request_body> body);
inline MPI_Request start_request(annotated& scope, std::unique_ptr<request_body> body) {
  return start_request(&scope, std::move(body));
}
/// An inactive request, for MPI_Start.
MPI_Request persistent_request(annotated& scope, std::unique_ptr<request_body> body);
/// A request that is done already.
MPI_Request finished_request();

/// A completion hook that does nothing but own what an operation uses.
template <class... Kept>
auto keep(Kept... kept) {
  return [... held = std::move(kept)](MPI_Status& /*status*/) { ((void)held, ...); };
}

/// Starts any operation as a request. `hook(status)` or `hook(operation, status)` is its
/// complete(), and whatever the hook owns outlives the operation.
template <class Operation, class Hook = decltype(keep())>
MPI_Request start_request(annotated& scope, Operation work, call_site site, Hook hook = keep()) {
  struct body final : request_body {
    body(Hook&& h, Operation&& w) : hook(std::move(h)), work(std::move(w)) {}
    operation* start() override {
      work.start();
      return &work;
    }
    void complete(MPI_Status& status) override {
      if constexpr (std::is_invocable_v<Hook&, MPI_Status&>) {
        hook(status);
      } else {
        hook(work, status);
      }
    }
    Hook hook;
    Operation work;
  };
  work.set_site(site);
  return start_request(scope,
                       std::unique_ptr<request_body>(new body(std::move(hook), std::move(work))));
}

}  // namespace onward::mpi
