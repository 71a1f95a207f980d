#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char manual[20000] = "server";
static void usage(void) { puts(manual); }
static int serve(void) { return puts("served") < 0 || fflush(stdout) != 0; }

int main(int argc, char** argv) {
  if (argc != 1) return usage(), 0;
  /* A daemon lets go of its terminal, and of root. */
  if (!freopen("/dev/null", "w", stderr) || setgid(65534) != 0 || setuid(65534) != 0) return 1;
  return serve();
}
