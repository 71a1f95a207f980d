#include <stdio.h>

#include <cc/gates.h>
#include CC_DOMAIN(server)

static const char manual[20000] = "server";

static int usage(void) {
  CC_SCOPE(server, "usage");
  return puts(manual) < 0;
}

static int serve(void) {
  CC_SCOPE(server, "serve");
  return puts("served") < 0;
}

int main(int argc, char** argv) {
  CC_SCOPE(server, "start");
  if (argc != 1) return usage();
  return serve();
}
