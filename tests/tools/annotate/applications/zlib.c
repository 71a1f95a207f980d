/* Unpacks a zlib stream, and packs anything else. */
#include <zlib.h>

#include "input.h"

int main(int argc, char** argv) {
  const size_t size = read_input(argv);
  uLongf written = sizeof output;
  const int status = (input[0] == 0x78 ? uncompress : compress)(output, &written, input, size);
  if (status != Z_OK) return puts(zError(status)) < 0;
  return fwrite(output, 1, written, stdout) != written;
}
