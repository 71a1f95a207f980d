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

/* One gate's place in the program. `record` is the tag, the domain and the name, each ending in a NUL. */
typedef struct cc_impl_site {
  const char* record;
  void* itt_domain;
  void* itt_name;
} cc_impl_site;

void cc_impl_mark(cc_impl_site* site);
cc_impl_site* cc_impl_begin(cc_impl_site* site);
void cc_impl_end(cc_impl_site* const* site);
/* Gates that this thread passes between these two calls are also recorded as needed by the model. */
void cc_impl_model_begin(const char* sha256, const char* path);
void cc_impl_model_end(void);
/* While the sum of a thread's `change`s is positive, a gate that it marks is also recorded as late. */
void cc_impl_seal(int change);
__attribute__((noreturn, cold)) void cc_impl_removed(const char* domain, const char* name);

#ifdef __cplusplus
}
#endif

/* Tools find a build's gates by looking for this tag in its object files. */
#define CC_IMPL_TAG "\177cc-gate"
#define CC_IMPL_RECORD(domain, name) CC_IMPL_TAG "\0" #domain "\0" name
#define CC_IMPL_STRING(text) #text
#define CC_IMPL_PASTE(a, b) a##b
#define CC_IMPL_JOIN(a, b) CC_IMPL_PASTE(a, b)

/* #include CC_DOMAIN(domain)   declares a domain, before its first gate in a file.
 * CC_SCOPE(domain, name);      gates the rest of the block. Reaching it when removed is an error.
 * CC_OPTIONAL(domain, name)    is true if the gate is kept, and records it. The caller has a fallback.
 * CC_KEPT(domain, name)        is true if the gate is kept, and records nothing. */
#if CC_MODE == CC_MODE_OFF

#define CC_DOMAIN(domain) <stddef.h>
#define CC_KEPT(domain, name) 1
#define CC_OPTIONAL(domain, name) 1
#define CC_SCOPE(domain, name) enum { CC_IMPL_JOIN(cc_impl_scope_, __LINE__) }

#elif CC_MODE == CC_MODE_COLLECT

#define CC_IMPL_SITE(domain, name)                                           \
  __extension__({                                                            \
    static cc_impl_site cc_impl_here = {CC_IMPL_RECORD(domain, name), 0, 0}; \
    &cc_impl_here;                                                           \
  })
#define CC_DOMAIN(domain) <stddef.h>
#define CC_KEPT(domain, name) 1
#define CC_OPTIONAL(domain, name) (cc_impl_mark(CC_IMPL_SITE(domain, name)), 1)
#define CC_SCOPE(domain, name)                                                                         \
  cc_impl_site* const CC_IMPL_JOIN(cc_impl_scope_, __LINE__) __attribute__((cleanup(cc_impl_end), unused)) = \
      cc_impl_begin(CC_IMPL_SITE(domain, name))

#else

/* The generated header defines CC_IMPL_KEPT_<domain> as "\nname\nname\n". Compilers fold the search. */
/* clang-format off */
#define CC_DOMAIN(domain) CC_IMPL_STRING(cc_gates/domain.h)
/* clang-format on */
#define CC_KEPT(domain, name) (__extension__(__builtin_strstr(CC_IMPL_KEPT_##domain, "\n" name "\n") != 0))
#define CC_OPTIONAL(domain, name)                                                            \
  __extension__({                                                                            \
    static const char cc_impl_record[] __attribute__((used)) = CC_IMPL_RECORD(domain, name); \
    CC_KEPT(domain, name);                                                                   \
  })
#define CC_SCOPE(domain, name)                                                 \
  const int CC_IMPL_JOIN(cc_impl_scope_, __LINE__) __attribute__((unused)) = \
      CC_OPTIONAL(domain, name) ? 0 : (cc_impl_removed(#domain, name), 0)

#endif

#endif
