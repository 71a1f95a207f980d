/* What a removed gate does. cc_selective_build() compiles this once into each target, as C or as C++.
 * The definition is weak because several such targets may end up in one program. */
#include <cc/gates.h>
#include <cc/impl/tell.h>
#include <stdio.h>
#include <stdlib.h>

#pragma weak cc_on_removed_gate

#ifdef _WIN32
/* There, two weak definitions clash. Of sections that are marked like this, the linker keeps one. */
__asm__(".section .text$cc_impl_removed,\"x\"\n.linkonce discard\n.text");
#define CC_IMPL_MERGED __attribute__((section(".text$cc_impl_removed")))
#else
#define CC_IMPL_MERGED __attribute__((weak))
#endif

CC_IMPL_MERGED void cc_impl_removed(const char* domain, const char* name) {
  void (*const handler)(const char*, const char*) = cc_on_removed_gate;
  CC_IMPL_TELL_VERIFIER(name);
  if (handler) handler(domain, name);
  fprintf(stderr, "gate '%s' of domain '%s' was left out of this build; collect this run and rebuild\n", name,
          domain);
  abort();
}
