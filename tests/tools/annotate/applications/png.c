/* Decodes a PNG file to 8-bit RGBA. */
#include <png.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char** argv) {
  png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
  png_infop info = png_create_info_struct(png);
  if (setjmp(png_jmpbuf(png))) return puts("error") < 0;
  png_init_io(png, fopen(argv[1], "rb"));
  png_read_info(png, info);
  png_set_expand(png);
  png_set_strip_16(png);
  png_set_gray_to_rgb(png);
  png_set_add_alpha(png, 255, PNG_FILLER_AFTER);
  png_set_interlace_handling(png);
  png_read_update_info(png, info);
  const size_t height = png_get_image_height(png, info), stride = png_get_rowbytes(png, info);
  png_bytep pixels = calloc(height, stride);
  png_bytepp rows = malloc(height * sizeof *rows);
  for (size_t y = 0; y < height; ++y) rows[y] = pixels + y * stride;
  png_read_image(png, rows);
  png_read_end(png, NULL);
  png_destroy_read_struct(&png, &info, NULL);
  return fwrite(pixels, stride, height, stdout) != height;
}
