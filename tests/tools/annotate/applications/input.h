/* Reads the file that the first argument names. */
#include <stdio.h>

static unsigned char input[1 << 20], output[1 << 22];

static size_t read_input(char** argv) {
  FILE* file = fopen(argv[1], "rb");
  const size_t size = fread(input, 1, sizeof input - 1, file);
  fclose(file);
  return size;
}
