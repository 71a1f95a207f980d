/* Valid as C89 and as C++98. Passes the gate that each argument names. */
#include <cc/gates.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include CC_DOMAIN(demo)

#ifdef HANDLER_EXITS
void cc_on_removed_gate(const char* domain, const char* name) {
  printf("handler: %s %s\n", domain, name);
  fflush(stdout);
  if (HANDLER_EXITS) exit(7);
}
#endif

static void scope(void) {
  CC_SCOPE(demo, "scope");
  const char* text = "inside scope";
  puts(text);
}

static void prefix(void) {
  CC_SCOPE(demo, "scop");
  puts("inside prefix");
}

int main(int argc, char** argv) {
  int i;
  for (i = 1; i < argc; ++i) {
    if (strcmp(argv[i], "scope") == 0) scope();
    if (strcmp(argv[i], "prefix") == 0) prefix();
    if (strcmp(argv[i], "optional") == 0)
      puts(CC_OPTIONAL(demo, "optional") ? "inside optional" : "fallback");
    if (strcmp(argv[i], "kept") == 0) puts(CC_KEPT(demo, "optional") ? "yes" : "no");
  }
  return 0;
}
