#include <stdio.h>
#include <string.h>

extern char** environ;

/* As in a shell, the program's own table answers for the environment. */
char* getenv(const char* name) {
  const size_t length = strlen(name);
  for (char** entry = environ; *entry; ++entry) {
    if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') return *entry + length + 1;
  }
  return NULL;
}

static const char manual[20000] = "greet NAME";
static void usage(void) { puts(manual); }

int main(int argc, char** argv) {
  if (argc == 2)
    printf("%s, %s\n", getenv("GREET_WORD") ? getenv("GREET_WORD") : "Hello", argv[1]);
  else
    usage();
  return 0;
}
