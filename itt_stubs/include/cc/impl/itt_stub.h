/* Reports gates to a collector through Intel's ITT protocol. cc_selective_build() compiles this once into
 * each target, as C or as C++. The definitions are weak because several such targets may end up in one
 * program. Nothing here locks: threads that race to set something up store the same values. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE 1 /* secure_getenv */
#endif
#include <cc/gates.h>
#include <cc/impl/journal.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#define CC_IMPL_WEAK __attribute__((weak))
#define CC_IMPL_LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define CC_IMPL_STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)

extern CC_IMPL_WEAK const char CC_IMPL_SOURCE[];
const char CC_IMPL_SOURCE[] = CC_IMPL_SOURCE_TEXT;

struct cc_impl_itt_id {
  uint64_t parts[3];
};
typedef void* (*cc_impl_itt_create)(const char* text);
typedef void (*cc_impl_itt_begin)(void* domain, struct cc_impl_itt_id id, struct cc_impl_itt_id parent,
                                  void* name);
typedef void (*cc_impl_itt_end)(void* domain);
typedef void (*cc_impl_itt_marker)(void* domain, struct cc_impl_itt_id id, void* name, int scope);

enum { CC_IMPL_UNTRIED, CC_IMPL_ABSENT, CC_IMPL_CONNECTED };

static struct {
  int state;
  cc_impl_itt_create create_domain;
  cc_impl_itt_create create_name;
  cc_impl_itt_begin begin;
  cc_impl_itt_end end;
  cc_impl_itt_marker marker;
} cc_impl_itt;

static const struct cc_impl_itt_id cc_impl_no_id = {{0, 0, 0}};
static __thread char cc_impl_model[65];
static __thread int cc_impl_seals;
static __thread int cc_impl_is_unoptimized;

#define CC_IMPL_BIND(field, type, symbol)                                        \
  (CC_IMPL_STORE(cc_impl_itt.field, __extension__(type) dlsym(library, symbol)), \
   CC_IMPL_LOAD(cc_impl_itt.field))

static int cc_impl_load_collector(const char* path) {
  void* library;
  library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library && CC_IMPL_BIND(create_domain, cc_impl_itt_create, "__itt_domain_create") &&
      CC_IMPL_BIND(create_name, cc_impl_itt_create, "__itt_string_handle_create") &&
      CC_IMPL_BIND(begin, cc_impl_itt_begin, "__itt_task_begin") &&
      CC_IMPL_BIND(end, cc_impl_itt_end, "__itt_task_end") &&
      CC_IMPL_BIND(marker, cc_impl_itt_marker, "__itt_marker")) {
    return 1;
  }
  return 0;
}

/* Under cc-collect, a process that cannot load the collector writes to the journal directly, without times.
 * An ITT handle is then just a pointer to its text. */
static struct cc_impl_journal* cc_impl_own_journal;

static void* cc_impl_journal_create(const char* text) { return (void*)(uintptr_t)text; }

static void cc_impl_journal_marker(void* domain, struct cc_impl_itt_id id, void* name, int scope) {
  (void)id, (void)scope;
  cc_impl_send(CC_IMPL_LOAD(cc_impl_own_journal), (const char*)domain, (const char*)name, ENOENT);
}

static void cc_impl_journal_begin(void* domain, struct cc_impl_itt_id id, struct cc_impl_itt_id parent,
                                  void* name) {
  (void)parent;
  cc_impl_journal_marker(domain, id, name, 0);
}

static void cc_impl_journal_end(void* domain) { (void)domain; }

static int cc_impl_use_journal(void) {
  if (!cc_impl_attach_journal(&cc_impl_own_journal, cc_impl_find_journal())) return 0;
  CC_IMPL_STORE(cc_impl_itt.create_domain, &cc_impl_journal_create);
  CC_IMPL_STORE(cc_impl_itt.create_name, &cc_impl_journal_create);
  CC_IMPL_STORE(cc_impl_itt.begin, &cc_impl_journal_begin);
  CC_IMPL_STORE(cc_impl_itt.end, &cc_impl_journal_end);
  CC_IMPL_STORE(cc_impl_itt.marker, &cc_impl_journal_marker);
  return 1;
}

static int cc_impl_connect(void) {
  const char* const path =
      secure_getenv(sizeof(void*) == 8 ? "INTEL_LIBITTNOTIFY64" : "INTEL_LIBITTNOTIFY32");
  const int is_named = path && *path;
  /* In a program without a dynamic loader, the collector would bring a second C library, and crash in it. */
  const int is_static = getauxval(AT_BASE) == 0;
  if ((is_named && !is_static && cc_impl_load_collector(path)) || cc_impl_use_journal())
    return CC_IMPL_CONNECTED;
  if (is_named) {
    fprintf(stderr, "gates are not being recorded: %s\n",
            is_static ? "a statically linked program has to run under cc-collect" : dlerror());
  }
  return CC_IMPL_ABSENT;
}

static int cc_impl_connected(void) {
  int state = CC_IMPL_LOAD(cc_impl_itt.state);
  if (state == CC_IMPL_UNTRIED) {
    const int saved_errno = errno;
    state = cc_impl_connect();
    CC_IMPL_STORE(cc_impl_itt.state, state);
    errno = saved_errno;
  }
  return state == CC_IMPL_CONNECTED;
}

/* Connects at startup, before the program can change its working folder, environment or privileges. If
 * nothing is collecting yet, the program may still set the variables itself before its first gate. */
__attribute__((constructor)) static void cc_impl_connect_early(void) {
  const int saved_errno = errno;
  if (secure_getenv("INTEL_LIBITTNOTIFY64") || cc_impl_find_journal() >= 0) cc_impl_connected();
  errno = saved_errno;
}

static const char* cc_impl_domain_of(const struct cc_impl_site* site) {
  return site->record + sizeof CC_IMPL_TAG;
}

static const char* cc_impl_name_of(const struct cc_impl_site* site) {
  return cc_impl_domain_of(site) + strlen(cc_impl_domain_of(site)) + 1;
}

/* Adds a row to a reserved domain. Its name is the parts that are not empty, joined by spaces. */
static void cc_impl_note(const char* domain, const char* first, const char* second, const char* third) {
  const size_t size = strlen(first) + strlen(second) + strlen(third) + 3;
  char* const name = (char*)__builtin_alloca(size);
  snprintf(name, size, "%s%s%s%s%s", first, *second ? " " : "", second, *third ? " " : "", third);
  CC_IMPL_LOAD(cc_impl_itt.marker)
  (CC_IMPL_LOAD(cc_impl_itt.create_domain)(domain), cc_impl_no_id,
   CC_IMPL_LOAD(cc_impl_itt.create_name)(name), 0);
}

/* Gives the site its ITT handles. False if nothing is collecting. */
static int cc_impl_resolve(struct cc_impl_site* site) {
  if (CC_IMPL_LOAD(site->itt_name)) return 1;
  if (!cc_impl_connected()) return 0;
  cc_impl_note("cc.source", site->source, "", "");
  CC_IMPL_STORE(site->itt_domain, CC_IMPL_LOAD(cc_impl_itt.create_domain)(cc_impl_domain_of(site)));
  CC_IMPL_STORE(site->itt_name, CC_IMPL_LOAD(cc_impl_itt.create_name)(cc_impl_name_of(site)));
  return 1;
}

static void cc_impl_note_context(const struct cc_impl_site* site) {
  if (*cc_impl_model) cc_impl_note("cc.need", cc_impl_model, cc_impl_domain_of(site), cc_impl_name_of(site));
  if (cc_impl_seals > 0) cc_impl_note("cc.late", cc_impl_domain_of(site), cc_impl_name_of(site), "");
}

CC_IMPL_WEAK void cc_impl_mark(struct cc_impl_site* site) {
  if (!cc_impl_resolve(site)) return;
  if (cc_impl_is_unoptimized) {
    cc_impl_note("cc.unoptimized", cc_impl_domain_of(site), cc_impl_name_of(site), "");
    return;
  }
  CC_IMPL_LOAD(cc_impl_itt.marker)(CC_IMPL_LOAD(site->itt_domain), cc_impl_no_id,
                                   CC_IMPL_LOAD(site->itt_name), 0);
  cc_impl_note_context(site);
}

CC_IMPL_WEAK struct cc_impl_site* cc_impl_begin(struct cc_impl_site* site) {
  if (!cc_impl_resolve(site)) return NULL;
  CC_IMPL_LOAD(cc_impl_itt.begin)
  (CC_IMPL_LOAD(site->itt_domain), cc_impl_no_id, cc_impl_no_id, CC_IMPL_LOAD(site->itt_name));
  return site;
}

CC_IMPL_WEAK struct cc_impl_site* cc_impl_enter(struct cc_impl_site* site) {
  if (!cc_impl_begin(site)) return NULL;
  cc_impl_note_context(site);
  return site;
}

CC_IMPL_WEAK void cc_impl_end(struct cc_impl_site* const* site) {
  if (*site) CC_IMPL_LOAD(cc_impl_itt.end)(CC_IMPL_LOAD((*site)->itt_domain));
}

CC_IMPL_WEAK void cc_impl_model_begin(const char* sha256, const char* path) {
  if (!cc_impl_connected()) return;
  snprintf(cc_impl_model, sizeof cc_impl_model, "%s", sha256);
  cc_impl_note("cc.source", CC_IMPL_SOURCE, "", "");
  cc_impl_note("cc.model", cc_impl_model, path ? path : "", "");
}

CC_IMPL_WEAK void cc_impl_model_end(void) { *cc_impl_model = '\0'; }

CC_IMPL_WEAK int cc_impl_unoptimized(int set) {
  cc_impl_is_unoptimized = set;
  return cc_impl_connected();
}

CC_IMPL_WEAK void cc_impl_seal(int change) { cc_impl_seals += change; }
