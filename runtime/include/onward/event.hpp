#pragma once

#include <onward/communicator.hpp>

namespace onward {

/// An operation that the program itself completes, so that work of its own can be awaited among
/// the runtime's.
class ONWARD_API [[nodiscard]] event final : public operation {
 public:
  /// Any communicator of the job will do.
  explicit event(const communicator& comm, call_site site = call_site::here()) noexcept;
  ~event() { settle(); }

  void start() noexcept override;
  [[nodiscard]] onward::error error() const override;

  /// Completes it, unless it is done already. Any thread that may call Onward may call this.
  void set() noexcept;

 private:
  void withdraw() noexcept override;
};

}  // namespace onward
