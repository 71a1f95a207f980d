#include <stdio.h>

static const char manual[20000] = "helper";
static void usage(void) { puts(manual); }
static int serve(void) { return puts("served") < 0; }

int main(int argc, char** argv) { return argc == 1 ? serve() : (usage(), 0); }
