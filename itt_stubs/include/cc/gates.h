/* Gates: named pieces of code that a build may leave out. For C89 and later, and any C++.
 *
 *   #include <cc/gates.h>
 *   #include CC_DOMAIN(codec)
 *
 *   void decode_png(void) { CC_SCOPE(codec, "png"); ... }
 *
 * A domain is an identifier and a gate's name is a string literal. cc_selective_build() picks the mode.
 * Names that start with cc_impl or CC_IMPL are not public. */
#ifndef CC_GATES_H
#define CC_GATES_H

#define CC_MODE_OFF 0
#define CC_MODE_COLLECT 1
#define CC_MODE_ON 2
#ifndef CC_MODE
#define CC_MODE CC_MODE_OFF
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* An application may define this function. It is called when a removed gate is reached, and may exit,
 * longjmp or throw. If it is not defined, or returns, the program prints the gate's name and aborts. */
__attribute__((visibility("default"))) void cc_on_removed_gate(const char* domain, const char* name);

/* One gate's place in the program. `record` is the tag, the domain and the name, each ending in a NUL. */
struct cc_impl_site {
  const char* record;
  const char* source;
  void* itt_domain;
  void* itt_name;
};

/* The functions below are hidden, with a copy in each library, so that a library exports the same symbols in
 * all modes. */
#pragma GCC visibility push(hidden)

#if CC_MODE == CC_MODE_COLLECT
#ifndef CC_IMPL_SOURCE
#define CC_IMPL_SOURCE cc_impl_source
#endif
/* The project's name and the hash of its sources. The symbol's name differs between projects. */
extern const char CC_IMPL_SOURCE[];
#endif

/* Records that a gate is needed. */
void cc_impl_mark(struct cc_impl_site* site);
/* Start a timed task: `enter` passes the gate, while `begin` is for one that was passed earlier. */
struct cc_impl_site* cc_impl_enter(struct cc_impl_site* site);
struct cc_impl_site* cc_impl_begin(struct cc_impl_site* site);
void cc_impl_end(struct cc_impl_site* const* site);
/* Gates that this thread passes between these two calls are also recorded as needed by the model. */
void cc_impl_model_begin(const char* sha256, const char* path);
void cc_impl_model_end(void);
/* While this is set, the gates that this thread passes are recorded only as what the workload would need
 * without its optimizations. Returns whether anything is collecting. */
int cc_impl_unoptimized(int set);
/* Adds `change` to a per-thread counter. While that is positive, any gate that the thread passes is also
 * recorded as late, which means passed during a run instead of at load. */
void cc_impl_seal(int change);
__attribute__((noreturn, cold)) void cc_impl_removed(const char* domain, const char* name);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#if defined(__cplusplus) && __cplusplus >= 201402L
/* Whether `name` is one of the lines in "\nname\nname\n". The list "*" has every name. */
constexpr bool cc_impl_listed(const char* lines, const char* name) {
  if (*lines == '*') return true;
  for (; *lines != '\0'; ++lines) {
    if (*lines != '\n') continue;
    int i = 0;
    while (name[i] != '\0' && lines[i + 1] == name[i]) ++i;
    if (name[i] == '\0' && lines[i + 1] == '\n') return true;
  }
  return false;
}
template <bool Value>
constexpr bool cc_impl_constant = Value;
#define CC_IMPL_LISTED(lines, name) (::cc_impl_constant<::cc_impl_listed(lines, name)>)
#else
/* Optimizers fold this search. */
#define CC_IMPL_LISTED(lines, name) \
  (__extension__(lines[0] == '*' || __builtin_strstr(lines, "\n" name "\n") != 0))
#endif

/* Tools find a build's gates by looking for this tag in its object files. */
#define CC_IMPL_TAG "\177cc-gate"
#define CC_IMPL_RECORD(domain, name) CC_IMPL_TAG "\0" domain "\0" name
#define CC_IMPL_STRING(text) #text
#define CC_IMPL_PASTE(a, b) a##b
#define CC_IMPL_JOIN(a, b) CC_IMPL_PASTE(a, b)
#define CC_IMPL_UNIQUE CC_IMPL_JOIN(cc_impl_scope_, __COUNTER__)

/* #include CC_DOMAIN(domain)   declares a domain, before its first gate in a file.
 * CC_SCOPE(domain, name);      gates the rest of the block. Reaching it when removed is an error.
 * CC_OPTIONAL(domain, name)    is true if the gate is kept, and records it. The caller has a fallback.
 * CC_KEPT(domain, name)        is true if the gate is kept, and records nothing. */
#if CC_MODE == CC_MODE_OFF

#define CC_DOMAIN(domain) "stddef.h"
#define CC_KEPT(domain, name) (0 == 0)
#define CC_OPTIONAL(domain, name) (0 == 0)
#define CC_SCOPE(domain, name) enum { CC_IMPL_UNIQUE }

#elif CC_MODE == CC_MODE_COLLECT

#define CC_IMPL_SITE(record)                                                  \
  __extension__({                                                             \
    static struct cc_impl_site cc_impl_here = {record, CC_IMPL_SOURCE, 0, 0}; \
    &cc_impl_here;                                                            \
  })
#define CC_DOMAIN(domain) "stddef.h"
#define CC_KEPT(domain, name) (0 == 0)
#define CC_OPTIONAL(domain, name) (cc_impl_mark(CC_IMPL_SITE(CC_IMPL_RECORD(#domain, name))), 0 == 0)
#define CC_SCOPE(domain, name)                                                              \
  struct cc_impl_site* const CC_IMPL_UNIQUE __attribute__((cleanup(cc_impl_end), unused)) = \
      cc_impl_enter(CC_IMPL_SITE(CC_IMPL_RECORD(#domain, name)))

#else

/* The record is for tools that read the object file. The linker drops it, except in other formats
 * than ELF, which therefore do without. */
#ifndef __ELF__
#define CC_IMPL_DECLARE(record) ((void)0)
#else
#define CC_IMPL_DECLARE(record)                                        \
  __extension__({                                                      \
    static const char cc_impl_record[] __attribute__((used)) = record; \
    (void)0;                                                           \
  })
#endif
/* The generated header defines CC_IMPL_KEPT_<domain>. */
/* clang-format off */
#define CC_DOMAIN(domain) CC_IMPL_STRING(cc_gates/domain.h)
/* clang-format on */
#define CC_KEPT(domain, name) CC_IMPL_LISTED(CC_IMPL_KEPT_##domain, name)
#define CC_OPTIONAL(domain, name) \
  (CC_IMPL_DECLARE(CC_IMPL_RECORD(#domain, name)), CC_IMPL_LISTED(CC_IMPL_KEPT_##domain, name))
#define CC_SCOPE(domain, name)                         \
  const int CC_IMPL_UNIQUE __attribute__((unused)) =   \
      (CC_IMPL_DECLARE(CC_IMPL_RECORD(#domain, name)), \
       CC_IMPL_LISTED(CC_IMPL_KEPT_##domain, name) ? 0 : (cc_impl_removed(#domain, name), 0))

#endif

#endif
