// What the machine can do with no library in the way.

#ifndef ONWARD_BENCH_FLOORS_H
#define ONWARD_BENCH_FLOORS_H

#include "driver.h"

/// Gives ranks 0 and 1 a common cache line, if they share a host. Every rank calls it.
void share_line(const struct interface* api);
/// On ranks 0 and 1: the seconds in which that line crosses between their cores now, or 0 if
/// they have none.
double time_line(int rank);

/// Connects ranks 0 and 1 by a socket on loopback, unless that is done. Every rank calls it.
void connect_pair(const struct interface* api);

kernel bounce_memory;
kernel bounce_socket;
/// For bounce_memory: the time with the best of several delays before the look for an answer.
meter least_time;

#endif
