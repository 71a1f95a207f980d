// A module carries its own C library, whose printing and parsing would be a seventh of the download. The
// linker sends those calls here instead. These do what the runtime's messages and options need, and no more.
#if defined(__wasm__)

#include <cstdarg>

#include "platform/system.hpp"

namespace {

struct Output {
  char* text;
  size_t room;
  size_t size = 0;

  void put(char letter) {
    if (++size < room) text[size - 1] = letter;
  }
  void put(uint64_t number, unsigned base, int width) {
    if (number >= base || width > 1) put(number / base, base, width - 1);
    put("0123456789abcdef"[number % base]);
  }
};

}  // namespace

extern "C" {

uint64_t __wrap_strtoull(const char* text, char** end, int /*base*/) {
  uint64_t number = 0;
  for (; *text >= '0' && *text <= '9'; ++text) {
    const unsigned digit = *text - '0';
    number = number > (UINT64_MAX - digit) / 10 ? UINT64_MAX : number * 10 + digit;
  }
  if (end != nullptr) *end = const_cast<char*>(text);
  return number;
}

// It knows %s with a precision, %c, %%, and integers, which a width fills up with zeros.
int __wrap_vsnprintf(char* text, size_t room, const char* format, va_list arguments) {
  Output output{text, room};
  const auto read_number = [&] {
    return static_cast<int>(__wrap_strtoull(format, const_cast<char**>(&format), 10));
  };
  for (; *format != '\0'; ++format) {
    if (*format != '%' || *++format == '%') {
      output.put(*format);
      continue;
    }
    const int width = read_number();
    size_t most = SIZE_MAX;
    if (*format == '.') most = *++format == '*' ? (++format, va_arg(arguments, int)) : read_number();
    const bool is_wide = format[0] == 'l' && format[1] == 'l';
    while (*format == 'l' || *format == 'z') ++format;
    if (*format == 's') {
      for (const char* part = va_arg(arguments, const char*); most > 0 && *part != '\0'; --most)
        output.put(*part++);
    } else if (*format == 'c') {
      output.put(static_cast<char>(va_arg(arguments, int)));
    } else if (*format == 'd') {
      const int64_t number = is_wide ? va_arg(arguments, int64_t) : va_arg(arguments, int);
      if (number < 0) output.put('-');
      output.put(number < 0 ? -static_cast<uint64_t>(number) : number, 10, width);
    } else {
      output.put(is_wide ? va_arg(arguments, uint64_t) : va_arg(arguments, unsigned),
                 *format == 'x' ? 16 : 10, width);
    }
  }
  if (room > 0) text[output.size < room ? output.size : room - 1] = '\0';
  return static_cast<int>(output.size);
}

int __real_vsnprintf(char* text, size_t room, const char* format, va_list arguments);

// The library's own printing refers to standard error, and these keep that from becoming an import.
int __stdio_close(void* /*file*/) { return -1; }
int64_t __stdio_seek(void* /*file*/, int64_t /*offset*/, int /*origin*/) { return -1; }
size_t __stdio_write(void* /*file*/, const unsigned char* /*bytes*/, size_t /*size*/) { return 0; }
}

namespace whittle::platform {
namespace {

int print_in_full(char* text, size_t room, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int size = __real_vsnprintf(text, room, format, arguments);
  va_end(arguments);
  return size;
}

}  // namespace

int print_real(char* text, size_t room, const char* format, int precision, double value) {
  return print_in_full(text, room, format, precision, value);
}

}  // namespace whittle::platform

#endif
