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
#elif defined(_WIN32)
/* Under wine, no such call reaches Linux. The verifier names a log instead. */
#include <stdio.h>
#include <stdlib.h>
static inline void cc_impl_tell_verifier(const char* text) {
  const char* const path = getenv("CC_WITNESS_LOG");
  FILE* const log = path ? fopen(path, "ab") : NULL;
  if (!log) return;
  fputc('G', log);
  fputs(text, log);
  fputc(0, log);
  fclose(log);
}
#define CC_IMPL_TELL_VERIFIER(text) cc_impl_tell_verifier(text)
#else
#define CC_IMPL_TELL_VERIFIER(text) ((void)0)
#endif

#endif
