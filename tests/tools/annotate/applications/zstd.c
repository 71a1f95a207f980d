/* Unpacks a Zstandard frame, and packs anything else. */
#include <zstd.h>

#include "input.h"

int main(int argc, char** argv) {
  const size_t size = read_input(argv);
  const size_t written = input[0] == 0x28 ? ZSTD_decompress(output, sizeof output, input, size)
                                          : ZSTD_compress(output, sizeof output, input, size, 3);
  if (ZSTD_isError(written)) return puts(ZSTD_getErrorName(written)) < 0;
  return fwrite(output, 1, written, stdout) != written;
}
