#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include "freestanding.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

char** arguments;
char** environment;

// The loader of glibc passes main's arguments to every constructor.
__attribute__((constructor)) static void keep_arguments(int count, char** given, char** variables) {
  (void)count;
  arguments = given;
  environment = variables;
}

long system_call(long number, long first, long second, long third, long fourth) {
#if defined(__x86_64__)
  register long r10 __asm__("r10") = fourth;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(first), "S"(second), "d"(third), "r"(r10)
                   : "rcx", "r11", "memory");
  return number;
#elif defined(__aarch64__)
  register long x8 __asm__("x8") = number;
  register long x0 __asm__("x0") = first;
  register long x1 __asm__("x1") = second;
  register long x2 __asm__("x2") = third;
  register long x3 __asm__("x3") = fourth;
  __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
  return x0;
#else
  // This brings the C library after all.
  return syscall(number, first, second, third, fourth);
#endif
}

const char* after_prefix(const char* text, const char* prefix) {
  for (; *prefix != '\0'; ++text, ++prefix) {
    if (*text != *prefix) return NULL;
  }
  return text;
}

const char* find(const char* text, const char* part) {
  for (; *text != '\0'; ++text) {
    if (after_prefix(text, part) != NULL) return text;
  }
  return NULL;
}

size_t leading_number(const char* text) {
  size_t number = 0;
  for (; *text >= '0' && *text <= '9'; ++text) number = number * 10 + (size_t)(*text - '0');
  return number;
}

const char* variable(const char* name) {
  for (char** each = environment; *each != NULL; ++each) {
    const char* rest = after_prefix(*each, name);
    if (rest != NULL && *rest == '=') return rest + 1;
  }
  return "";
}

void clear(struct buffer* to) { to->text[to->size = 0] = '\0'; }

void append_range(struct buffer* to, const char* first, const char* end) {
  for (; first != end && *first != '\0' && to->size + 1 < sizeof to->text; ++first) {
    to->text[to->size++] = *first;
  }
  to->text[to->size] = '\0';
}

void append(struct buffer* to, const char* text) { append_range(to, text, NULL); }

void append_number(struct buffer* to, size_t number) {
  char digits[20];
  char* const end = digits + sizeof digits;
  char* first = end;
  do {
    *--first = (char)('0' + number % 10);
    number /= 10;
  } while (number != 0);
  append_range(to, first, end);
}

bool is_readable(const char* path) {
  return system_call(SYS_faccessat, AT_FDCWD, (long)path, R_OK, 0) == 0;
}

bool resolve(const char* path, struct buffer* result) {
  const long file = system_call(SYS_openat, AT_FDCWD, (long)path, O_PATH | O_CLOEXEC, 0);
  if (file < 0) return false;
  struct buffer link;
  clear(&link);
  append(&link, "/proc/self/fd/");
  append_number(&link, (size_t)file);
  const long size = system_call(SYS_readlinkat, AT_FDCWD, (long)link.text, (long)result->text,
                                sizeof result->text - 1);
  system_call(SYS_close, file, 0, 0, 0);
  result->text[result->size = size > 0 ? (size_t)size : 0] = '\0';
  return size > 0;
}

void complain(const char* const parts[]) {
  struct buffer line;
  clear(&line);
  for (; *parts != NULL; ++parts) append(&line, *parts);
  system_call(SYS_write, STDERR_FILENO, (long)line.text, (long)line.size, 0);
}
