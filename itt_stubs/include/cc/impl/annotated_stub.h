/* The code behind CC_AT, compiled into each library and program as C or as C++. The definitions are weak
 * because several targets may end up in one program.
 *
 * Any function may have a gate, even an allocator or a signal handler. So a first hit does not go through the
 * collector, which locks and allocates, but appends its own row with system calls. */
#pragma GCC system_header

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cc/gates.h>
#include <cc/impl/tell.h>

#define CC_IMPL_TEXT(project) CC_IMPL_STRING(project)

#ifdef CC_IMPL_ANNOTATED_COLLECT

#include <cc/impl/stats_file.h>

static const char* const cc_impl_rows[] = {
#include CC_IMPL_ROWS
};

__attribute__((weak)) unsigned char CC_IMPL_HITS[sizeof cc_impl_rows / sizeof *cc_impl_rows] = {0};

#define CC_IMPL_SOURCE_ROW "cc.source," CC_IMPL_TEXT(CC_IMPL_PROJECT) " " CC_IMPL_SOURCES ",0,0,0,0,1\n"

/* The states of the shared destination and file, which the first thread to arrive sets up. Another thread or
 * a signal handler that arrives meanwhile cannot wait, so it uses a private one. */
enum { CC_IMPL_UNSET, CC_IMPL_SETTING, CC_IMPL_SET };
static int cc_impl_destination_state, cc_impl_file_state;
static struct cc_impl_destination cc_impl_shared_destination;
static struct cc_impl_file cc_impl_shared_file;

static int cc_impl_claim(int* state) {
  int unset = CC_IMPL_UNSET;
  return __atomic_compare_exchange_n(state, &unset, CC_IMPL_SETTING, 0, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static int cc_impl_is_set(int* state) { return __atomic_load_n(state, __ATOMIC_ACQUIRE) == CC_IMPL_SET; }

/* Runs at startup, before the program can change its working folder or its environment. */
__attribute__((constructor)) static void cc_impl_start(void) {
  const int program_errno = errno;
  if (cc_impl_claim(&cc_impl_destination_state)) {
    cc_impl_choose_destination(&cc_impl_shared_destination, NULL);
    __atomic_store_n(&cc_impl_destination_state, CC_IMPL_SET, __ATOMIC_RELEASE);
  }
  errno = program_errno;
}

/* Closes the file, or a plug-in would leak a descriptor each time it is unloaded. At exit, this runs after
 * the program's own destructors. */
__attribute__((destructor(101))) static void cc_impl_finish(void) {
  if (cc_impl_is_set(&cc_impl_file_state)) cc_impl_close(&cc_impl_shared_file);
}

__attribute__((noinline)) static int cc_impl_write_own_file(const struct cc_impl_destination* to,
                                                            const char* rows) {
  struct cc_impl_file file;
  int error = cc_impl_create(&file, to, CC_IMPL_FILE_START CC_IMPL_SOURCE_ROW);
  if (error) return error;
  error = cc_impl_append(&file, rows);
  cc_impl_release(&file);
  return error;
}

static int cc_impl_write(const struct cc_impl_destination* to, const char* rows) {
  if (cc_impl_claim(&cc_impl_file_state)) {
    const int error = cc_impl_create(&cc_impl_shared_file, to, CC_IMPL_FILE_START CC_IMPL_SOURCE_ROW);
    __atomic_store_n(&cc_impl_file_state, error ? CC_IMPL_UNSET : CC_IMPL_SET, __ATOMIC_RELEASE);
    if (error) return error;
  }
  return cc_impl_is_set(&cc_impl_file_state) ? cc_impl_append(&cc_impl_shared_file, rows)
                                             : cc_impl_write_own_file(to, rows);
}

static void cc_impl_record(struct cc_impl_destination* to, const char* rows) {
  static const char warning[] = "cc-collect: error: cannot write to the stats file, so gates are lost\n";
  static int warned;
  struct cc_impl_journal* journal;
  int error;
  if (!*to->prefix && !to->error && to->journal_id < 0) return; /* nobody asked for stats */
  journal = cc_impl_attach_journal(&to->journal, to->journal_id);
  error = cc_impl_write(to, rows);
  cc_impl_send(journal, "", CC_IMPL_SOURCE_ROW, 0);
  if (cc_impl_send(journal, "", rows, error)) return;
  cc_impl_mark_loss(cc_impl_is_set(&cc_impl_file_state) ? &cc_impl_shared_file : NULL, to, error);
  if (!__atomic_exchange_n(&warned, 1, __ATOMIC_RELAXED) &&
      write(STDERR_FILENO, warning, sizeof warning - 1) < 0)
    return;
}

__attribute__((noinline)) static void cc_impl_record_meanwhile(const char* rows) {
  struct cc_impl_destination to;
  memset(&to, 0, sizeof to);
  cc_impl_choose_destination(&to, NULL);
  cc_impl_record(&to, rows);
}

__attribute__((weak)) void CC_IMPL_HIT(int number) {
  const int program_errno = errno;
  if (__atomic_exchange_n(&CC_IMPL_HITS[number], 1, __ATOMIC_RELAXED)) return;
  cc_impl_start();
  if (cc_impl_is_set(&cc_impl_destination_state)) {
    cc_impl_record(&cc_impl_shared_destination, cc_impl_rows[number]);
  } else {
    cc_impl_record_meanwhile(cc_impl_rows[number]);
  }
  errno = program_errno;
}

#else

#pragma weak cc_on_removed_gate

__attribute__((weak)) void CC_IMPL_RARE(void) {}

/* A name starts with its file and a colon. */
__attribute__((weak)) void CC_IMPL_STOP(const char* name, int line) {
  void (*const handler)(const char*, const char*) = cc_on_removed_gate;
  CC_IMPL_TELL_VERIFIER(name);
  if (handler) handler(CC_IMPL_TEXT(CC_IMPL_PROJECT), name);
  fprintf(stderr,
          "%.*s:%d: gate '%s' was left out of this build; collect this run, or give the name to cc-build "
          "--keep\n",
          (int)strcspn(name, ":"), name, line, name);
  abort();
}

#endif
