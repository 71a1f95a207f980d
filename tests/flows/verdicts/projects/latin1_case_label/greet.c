/* This file is in ISO 8859-1. */
#include <stdio.h>

static const char manual[20000] = "greet NAME";
static void usage(void) { puts(manual); }

static void put_plain(char letter) {
  switch (letter) {
    case 'é': putchar('e'); break;
    default: putchar(letter);
  }
}

int main(int argc, char** argv) {
  if (argc != 2) return usage(), 0;
  printf("Hello, ");
  for (const char* next = argv[1]; *next; ++next) put_plain(*next);
  return puts("") < 0;
}
