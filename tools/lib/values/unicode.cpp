#include "values/unicode.hpp"

#include <iconv.h>

#include <cstdint>
#include <cstring>

#include "support/error.hpp"

namespace tools {
namespace {

std::optional<std::string> convert(std::string source, const char* from, const char* to) {
  iconv_t converter = iconv_open(to, from);
  if (reinterpret_cast<intptr_t>(converter) == -1) fail("iconv cannot convert {} to {}", from, to);
  std::string result(source.size() * 4, '\0');
  char* input = source.data();
  char* output = result.data();
  size_t input_left = source.size();
  size_t output_left = result.size();
  iconv(converter, &input, &input_left, &output, &output_left);
  iconv_close(converter);
  if (input_left > 0) return std::nullopt;
  result.resize(result.size() - output_left);
  return result;
}

}  // namespace

std::string to_utf8(std::u32string_view characters) {
  const std::string bytes(reinterpret_cast<const char*>(characters.data()), characters.size() * 4);
  std::optional<std::string> text = convert(bytes, "WCHAR_T", "UTF-8");
  if (!text) fail("a string holds a number that is no Unicode character");
  return std::move(*text);
}

std::optional<std::u32string> from_utf8(std::string_view text) {
  const std::optional<std::string> bytes = convert(std::string(text), "UTF-8", "WCHAR_T");
  if (!bytes) return std::nullopt;
  std::u32string characters(bytes->size() / 4, 0);
  std::memcpy(characters.data(), bytes->data(), bytes->size());
  return characters;
}

}  // namespace tools
