#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static const char manual[20000] = "server";
static void usage(void) { puts(manual); }
static int serve(void) { return puts("served") < 0 || fflush(stdout) != 0; }

int main(int argc, char** argv) {
  if (argc != 1) return usage(), 0;
  /* The worker parses what strangers send, so it may open nothing more. */
  if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, 0}) != 0) return 1;
  return serve();
}
