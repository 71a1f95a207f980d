#include <cstdio>

static const char manual[20000] = "greet NAME";
static void usage() { std::puts(manual); }

int main(int argc, char** argv) {
  if (argc == 2)
    std::printf("Hello, %s\n", argv[1]);
  else
    usage();
  return 0;
}
