#pragma once

// One message, sent again and again, whose parts leave as each becomes ready. The n-th
// partitioned_send that a rank makes for a peer and a tag pairs with that peer's n-th
// partitioned_receive from it with that tag. They never match ordinary messages. The two sides may
// divide the message differently.

#include <cstddef>
#include <memory>

#include <onward/communicator.hpp>
#include <onward/routine.hpp>

namespace onward {

/// `data` has `partitions` equal parts, each a whole number of its layout's elements. Both classes
/// must outlive their routines, and have one at a time.
class ONWARD_API partitioned_send {
 public:
  partitioned_send(const communicator& comm, const_buffer data, std::size_t partitions, int to,
                   int tag, call_site site = call_site::here());
  ~partitioned_send();

  /// One transfer. It is done when every partition has been ready and has left.
  routine transfer();
  /// Sends partitions [first, end). Throws unless each exists and was not ready in this transfer.
  void ready(std::size_t first, std::size_t end);

 private:
  struct state;
  std::unique_ptr<state> state_;
};

class ONWARD_API partitioned_receive {
 public:
  partitioned_receive(const communicator& comm, mutable_buffer data, std::size_t partitions,
                      int from, int tag, call_site site = call_site::here());
  ~partitioned_receive();

  /// One transfer. It fails if the sender's message has another size.
  routine transfer();
  /// Whether the latest transfer has filled this partition. Throws if there is no such partition.
  [[nodiscard]] bool arrived(std::size_t partition) const;

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace onward
