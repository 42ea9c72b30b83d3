// For test programs that run the one scenario that their argument names.

#ifndef ONWARD_TESTS_SCENARIO_H
#define ONWARD_TESTS_SCENARIO_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct scenario {
  const char* name;
  void (*run)(void);
};
#define SCENARIO(function) \
  { #function, function }

/// Exits with 2 if the arguments name none of them.
static inline const struct scenario* chosen_scenario(const struct scenario* all, size_t count,
                                                     int argc, char** argv) {
  for (size_t i = 0; argc == 2 && i < count; ++i) {
    if (strcmp(argv[1], all[i].name) == 0) return &all[i];
  }
  fprintf(stderr, "usage: %s SCENARIO\n", argv[0]);
  exit(2);
}

#endif
