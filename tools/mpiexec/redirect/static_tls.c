// Under an auditor, glibc sizes static thread-local storage before it has seen the program's
// libraries, which then share a fixed reserve. ThreadSanitizer's alone needs most of a megabyte.
// So a program whose libraries outgrow the reserve starts again with a larger one. None of its own
// code has run by then.
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier)
#include <link.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "freestanding.h"

static const char tunable[] = "glibc.rtld.optional_static_tls=";
enum { default_reserve = 512, spare = 4096 };

static size_t static_tls_of(const struct link_map* library) {
  bool is_static = false;
  for (const ElfW(Dyn)* each = library->l_ld; each != NULL && each->d_tag != DT_NULL; ++each) {
    if (each->d_tag == DT_FLAGS) is_static = (each->d_un.d_val & DF_STATIC_TLS) != 0;
  }
  // The program itself has no name, and has been counted.
  if (!is_static || library->l_name[0] == '\0' || library->l_addr == 0) return 0;
  const char* image = (const char*)library->l_addr;
  const ElfW(Ehdr)* header = (const ElfW(Ehdr)*)image;
  const ElfW(Phdr)* segments = (const ElfW(Phdr)*)(image + header->e_phoff);
  for (int i = 0; i < header->e_phnum; ++i) {
    if (segments[i].p_type == PT_TLS) return segments[i].p_memsz + segments[i].p_align;
  }
  return 0;
}

/// The last setting counts.
static size_t reserve(void) {
  size_t bytes = default_reserve;
  for (const char* rest = variable("GLIBC_TUNABLES"); (rest = find(rest, tunable)) != NULL;) {
    rest = after_prefix(rest, tunable);
    bytes = leading_number(rest);
  }
  return bytes;
}

/// If it returns, the loader goes on, and reports what does not fit.
static void restart_with_reserve(size_t bytes) {
  static struct buffer setting;
  static struct buffer program;
  const char* others = variable("GLIBC_TUNABLES");
  clear(&setting);
  append(&setting, "GLIBC_TUNABLES=");
  append(&setting, others);
  append(&setting, *others != '\0' ? ":" : "");
  append(&setting, tunable);
  append_number(&setting, bytes);
  if (setting.size + 1 == sizeof setting.text || !resolve("/proc/self/exe", &program)) return;

  size_t count = 0;
  while (environment[count] != NULL) ++count;
  char* variables[count + 2];
  char** next = variables;
  for (char** each = environment; *each != NULL; ++each) {
    if (after_prefix(*each, "GLIBC_TUNABLES=") == NULL) *next++ = *each;
  }
  next[0] = setting.text;
  next[1] = NULL;
  system_call(SYS_execve, (long)program.text, (long)arguments, (long)variables, 0);
}

static bool started;
static size_t needed;

#pragma GCC visibility push(default)

unsigned int la_objopen(struct link_map* library, Lmid_t list, uintptr_t* cookie) {
  (void)cookie;
  if (started || list != LM_ID_BASE) return 0;
  needed += static_tls_of(library);
  if (needed > reserve()) restart_with_reserve(needed + spare);
  return 0;
}

void la_activity(uintptr_t* cookie, unsigned int flag) {
  (void)cookie;
  if (flag == LA_ACT_CONSISTENT) started = true;
}

#pragma GCC visibility pop
