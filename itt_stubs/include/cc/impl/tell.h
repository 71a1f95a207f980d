/* A program can hide that it met a removed gate: a handler jumps away, or the caller of a refused load goes
 * on in some other way. cc-verify watches system calls, so the gate is told to it as a write to a descriptor
 * that cannot exist. That has no effect, and works in static, emulated and sandboxed programs alike. */
#ifndef CC_IMPL_TELL_H
#define CC_IMPL_TELL_H

#define CC_IMPL_VERIFIER (-0xCC)

#ifdef __linux__
#include <string.h>
#include <unistd.h>
#define CC_IMPL_TELL_VERIFIER(text) ((void)!write(CC_IMPL_VERIFIER, text, strlen(text)))
#else
#define CC_IMPL_TELL_VERIFIER(text) ((void)0)
#endif

#endif
