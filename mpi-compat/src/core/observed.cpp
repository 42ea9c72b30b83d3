#include "core/observed.hpp"

#include <utility>

#include <onward/detail/source.hpp>
#include <onward/observe.hpp>

namespace onward::mpi {
namespace {

constinit thread_local const observed_call* innermost_call = nullptr;

}  // namespace

const bool checking = detail::setting_is_on("ONWARD_CHECK");
const bool profiling = detail::setting_is_on("ONWARD_PROFILE");
const bool observing = checking || profiling;

observed_call::observed_call(const char* call, const void* return_address) noexcept
    : name(call),
      caller(detail::program_caller(return_address)),
      outer(std::exchange(innermost_call, this)) {}

observed_call::~observed_call() { innermost_call = outer; }

const observed_call* observed_call::current() noexcept { return innermost_call; }

}  // namespace onward::mpi
