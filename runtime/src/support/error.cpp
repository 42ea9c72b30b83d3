#include <onward/error.hpp>

#include <new>

#include "support/failures.hpp"

namespace onward {
namespace {

std::string preposition(std::string_view operation) {
  if (operation == "send" || operation == "put") return " to";
  return operation == "receive" || operation == "get" ? " from" : " with";
}

class category final : public std::error_category {
 public:
  [[nodiscard]] const char* name() const noexcept override { return "onward"; }

  [[nodiscard]] std::string message(int code) const override {
    switch (static_cast<errc>(code)) {
      case errc::truncated:
        return "the message was longer than the buffer";
      case errc::cancelled:
        return "the operation was cancelled";
      case errc::peer_failed:
        return "a peer has failed";
      case errc::invalid_argument:
        return "an argument is not valid";
      case errc::out_of_resources:
        return "a resource has run out";
      case errc::timed_out:
        return "the deadline has passed";
      case errc::internal:
        return "an internal error";
      case errc::revoked:
        return "the communicator has been revoked";
    }
    return code == 0 ? "no error" : "an unknown error";
  }
};

}  // namespace

const std::error_category& error_category() noexcept {
  static const category instance;
  return instance;
}

error::error(std::error_code code, const char* operation, int peer, const std::string& cause)
    : std::system_error(code),
      operation_(operation),
      peer_(peer),
      text_(operation +
            (peer == no_peer ? "" : preposition(operation) + " rank " + std::to_string(peer)) +
            ": " + cause) {}

error detail::as_error(const std::exception_ptr& thrown, const char* operation) {
  try {
    std::rethrow_exception(thrown);
  } catch (const error& failure) {
    return failure;
  } catch (const std::bad_alloc&) {
    return {errc::out_of_resources, operation, error::no_peer, "out of memory"};
  } catch (const std::exception& other) {
    return {errc::internal, operation, error::no_peer, other.what()};
  } catch (...) {
    return {errc::internal, operation, error::no_peer, "an exception of unknown type"};
  }
}

}  // namespace onward
