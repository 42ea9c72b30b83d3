#pragma once

#include <cstdio>
#include <cstdlib>

/// Makes libFuzzer save the input unless `holds`.
inline void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "broken: %s\n", property);
  std::abort();
}
