/* CMake includes common.h in every source. */
static const char manual[20000] = "greet NAME";
static void usage(void) { fputs(manual, stderr); }

int main(int argc, char** argv) {
  Name name = argv[argc - 1];
  if (argc == 2)
    printf("Hello, %s\n", name);
  else
    usage();
  return 0;
}
