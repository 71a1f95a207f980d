/* Decodes a JPEG file to RGB. */
#include "input.h"
/* This needs stdio.h before it. */
#include <jpeglib.h>

int main(int argc, char** argv) {
  struct jpeg_decompress_struct decoder;
  struct jpeg_error_mgr errors;
  decoder.err = jpeg_std_error(&errors);
  jpeg_create_decompress(&decoder);
  jpeg_mem_src(&decoder, input, read_input(argv));
  jpeg_read_header(&decoder, TRUE);
  decoder.out_color_space = JCS_RGB;
  jpeg_start_decompress(&decoder);
  for (JSAMPROW row = output; decoder.output_scanline < decoder.output_height;) {
    jpeg_read_scanlines(&decoder, &row, 1);
    fwrite(row, 3, decoder.output_width, stdout);
  }
  jpeg_finish_decompress(&decoder);
  jpeg_destroy_decompress(&decoder);
  return 0;
}
