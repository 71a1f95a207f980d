/* The code behind CC_AT, compiled into each target as C or as C++. The definitions are weak because several
 * targets may end up in one program.
 *
 * Any function may have a gate, even an allocator or a signal handler. So a first hit does not go through the
 * collector, which locks and allocates, but appends its own row with system calls, and keeps no file open. */
#pragma GCC system_header

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cc/gates.h>

#define CC_IMPL_TEXT(project) CC_IMPL_STRING(project)

#ifdef CC_IMPL_ANNOTATED_COLLECT

static const char* const cc_impl_rows[] = {
#include CC_IMPL_ROWS
};

__attribute__((weak)) unsigned char CC_IMPL_HITS[sizeof cc_impl_rows / sizeof *cc_impl_rows] = {0};

enum { kPathSize = 4096, kNoFile = 0, kNaming, kNamed };
static char cc_impl_path[kPathSize];
static int cc_impl_state;

static int cc_impl_write(int file, const char* text) {
  return write(file, text, strlen(text)) == (ssize_t)strlen(text);
}

static char* cc_impl_append_number(char* end, unsigned number) {
  if (number >= 10) end = cc_impl_append_number(end, number / 10);
  *end++ = (char)('0' + number % 10);
  return end;
}

/* Threads that get here at once each make a file, and one of those takes the later rows. */
static int cc_impl_create(const char* prefix) {
  char path[kPathSize];
  unsigned attempt = 1;
  int file, state = kNoFile;
  if (strlen(prefix) > kPathSize - 64) return -1;
  do {
    char* end = cc_impl_append_number(stpcpy(stpcpy(path, prefix), ".pid-"), (unsigned)getpid());
    if (attempt > 1) end = cc_impl_append_number(stpcpy(end, "-"), attempt);
    stpcpy(end, ".csv");
    file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  } while (file < 0 && errno == EEXIST && ++attempt != 0);
  if (file < 0) return file;
  cc_impl_write(file,
                "domain,name,min,max,avg,total,count\ncc.format,1,0,0,0,0,1\n"
                "cc.source," CC_IMPL_TEXT(CC_IMPL_PROJECT) " " CC_IMPL_SOURCES ",0,0,0,0,1\n");
  if (__atomic_compare_exchange_n(&cc_impl_state, &state, kNaming, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED)) {
    stpcpy(cc_impl_path, path);
    __atomic_store_n(&cc_impl_state, kNamed, __ATOMIC_RELEASE);
  }
  return file;
}

__attribute__((weak)) void CC_IMPL_HIT(int number) {
  static int warned;
  const int program_errno = errno;
  const int named = __atomic_load_n(&cc_impl_state, __ATOMIC_ACQUIRE) == kNamed;
  const char* const prefix = named ? "" : getenv("CC_COLLECT_PREFIX");
  if (!__atomic_exchange_n(&CC_IMPL_HITS[number], 1, __ATOMIC_RELAXED) && prefix) {
    const int file = named ? open(cc_impl_path, O_WRONLY | O_APPEND | O_CLOEXEC) : cc_impl_create(prefix);
    if ((file < 0 || !cc_impl_write(file, cc_impl_rows[number])) &&
        !__atomic_exchange_n(&warned, 1, __ATOMIC_RELAXED)) {
      cc_impl_write(STDERR_FILENO,
                    "cc-collect: warning: cannot write to the stats file, so gates are missing from it\n");
    }
    if (file >= 0) close(file);
  }
  errno = program_errno;
}

#else

#pragma weak cc_on_removed_gate

/* A name starts with its file and a colon. */
__attribute__((weak)) void CC_IMPL_STOP(const char* name, int line) {
  void (*const handler)(const char*, const char*) = cc_on_removed_gate;
  if (handler) handler(CC_IMPL_TEXT(CC_IMPL_PROJECT), name);
  fprintf(stderr,
          "%.*s:%d: gate '%s' was left out of this build; collect this run, or give the name to cc-build "
          "--keep\n",
          (int)strcspn(name, ":"), name, line, name);
  abort();
}

#endif
