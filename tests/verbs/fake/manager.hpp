// A stand-in for librdmacm.so.1 that connects fake iWARP devices within one process. The device
// with LID n has the address 192.0.2.n.
#pragma once

#include <cstddef>

namespace onward::fake {

/// Ends every unanswered attempt to connect with a time-out, and returns how many there were.
std::size_t time_out_connects();

/// How often an identifier was destroyed in mid-connect, which blocks on a real kernel.
std::size_t blocking_destroys();

}  // namespace onward::fake
