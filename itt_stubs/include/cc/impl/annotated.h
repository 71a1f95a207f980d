/* Defines CC_AT(number), the gate that cc-annotate inserts. This header comes before everything else in each
 * source file, so it must not include any other. */
#pragma GCC system_header

#define CC_IMPL_SYMBOL_OF(name, project) cc_impl_##name##_##project
#define CC_IMPL_SYMBOL(name, project) CC_IMPL_SYMBOL_OF(name, project)
#define CC_IMPL_HITS CC_IMPL_SYMBOL(hits, CC_IMPL_PROJECT)
#define CC_IMPL_HIT CC_IMPL_SYMBOL(hit, CC_IMPL_PROJECT)
#define CC_IMPL_STOP CC_IMPL_SYMBOL(stop, CC_IMPL_PROJECT)
#define CC_IMPL_RARE CC_IMPL_SYMBOL(rare, CC_IMPL_PROJECT)

/* cc-build generates a CC_IMPL_GATE_ macro for each gate. */
#define CC_IMPL_AT(number) CC_IMPL_GATE_##number
/* For a text that is compiled into several functions: acts only in the one with this name. */
#define CC_IMPL_IN(name, action) (__builtin_strcmp(__func__, name) == 0 ? action : (void)0)

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(hidden)

#ifdef CC_IMPL_ANNOTATED_COLLECT
extern unsigned char CC_IMPL_HITS[];
__attribute__((cold, nothrow)) void CC_IMPL_HIT(int number);
/* g++ keeps nothing in registers across an atomic load, even a relaxed one, which doubles the cost of
 * collecting. */
#if defined(__clang__) || defined(__SANITIZE_THREAD__)
#define CC_IMPL_WAS_HIT(number) __atomic_load_n(&CC_IMPL_HITS[number], __ATOMIC_RELAXED)
#else
#define CC_IMPL_WAS_HIT(number) (((volatile unsigned char*)CC_IMPL_HITS)[number])
#endif
#define CC_IMPL_NOTE(number) (__builtin_expect(CC_IMPL_WAS_HIT(number), 1) ? (void)0 : CC_IMPL_HIT(number))
#else
__attribute__((cold, noreturn)) void CC_IMPL_STOP(const char* name, int line);
/* Does nothing. But gcc optimizes code for size, and moves it aside, if it calls a cold function. */
__attribute__((cold, nothrow, leaf)) void CC_IMPL_RARE(void);
#endif

#pragma GCC visibility pop
#ifdef __cplusplus
}
#define CC_AT(number) (__builtin_is_constant_evaluated() ? (void)0 : CC_IMPL_AT(number))
#else
#define CC_AT(number) CC_IMPL_AT(number)
#endif
