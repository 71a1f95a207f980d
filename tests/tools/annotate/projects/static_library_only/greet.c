#include <stdio.h>

static const char manual[20000] = "give a name";
static void usage(void) { puts(manual); }

void greet(const char* name) {
  if (name)
    printf("Hello, %s\n", name);
  else
    usage();
}
