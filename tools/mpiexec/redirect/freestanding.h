#pragma once

// The little that the module needs of a C library. It cannot use the real one: the loader would
// give it a second copy, and valgrind then no longer sees the program's allocations.

#include <linux/limits.h>
#include <stdbool.h>
#include <stddef.h>

/// The process's, from before the module is first called.
extern char** arguments;
extern char** environment;

/// Returns the result, or the negated error number.
long system_call(long number, long first, long second, long third, long fourth);

/// What follows `prefix` in `text`, or null if that does not begin with it.
const char* after_prefix(const char* text, const char* prefix);
/// The first place of `part` in `text`, or null.
const char* find(const char* text, const char* part);
size_t leading_number(const char* text);
/// A variable's value, or "".
const char* variable(const char* name);

/// Text that is cut short when it is full.
struct buffer {
  size_t size;
  char text[PATH_MAX];
};

void clear(struct buffer* to);
void append(struct buffer* to, const char* text);
void append_range(struct buffer* to, const char* first, const char* end);
void append_number(struct buffer* to, size_t number);

bool is_readable(const char* path);
/// The path of a file, with all links followed.
bool resolve(const char* path, struct buffer* result);
/// Writes the parts, up to a null one, to the standard error.
void complain(const char* const parts[]);
