/* A program can hide that it reached a removed gate: its handler may jump away, or it may recover from a
 * refused load. The verifier traces system calls, so the gate's name is reported as a write to an invalid
 * descriptor. That has no effect, and works in static, emulated and sandboxed programs alike. */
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
