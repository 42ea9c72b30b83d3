#pragma once

#include <cstddef>
#include <list>
#include <memory>

#include "core/entry.hpp"
#include "core/object.hpp"

namespace onward::mpi {

struct envelope;

/// The room for buffered sends that the process, a communicator or a session has. The attached
/// buffer sets how much may be in flight, but the copies are on the heap, so it never fragments.
class send_buffer {
 public:
  send_buffer() = default;
  send_buffer(const send_buffer&) = delete;
  /// What is in flight goes on.
  ~send_buffer();

  [[nodiscard]] bool attached() const noexcept;
  void attach(void* address, MPI_Count size);
  void detach(void*& address, MPI_Count& size, call_site site);
  /// Is done when all that was sent so far has left. A request's errors go to `scope`.
  void flush(const call_form& form, annotated* scope);

  class message;
  std::shared_ptr<message> send(const envelope& e, call_site site);

 private:
  class flushing;
  using message_list = std::list<std::shared_ptr<message>>;

  static message_list& orphans();
  void reclaim(bool thorough);
  bool reserve(std::size_t cost);

  // All under the critical section.
  bool attached_ = false;
  void* address_ = nullptr;
  MPI_Count size_ = 0;
  std::size_t room_ = 0;
  message_list in_flight_;
  std::weak_ptr<flushing> latest_flush_;
};

}  // namespace onward::mpi
