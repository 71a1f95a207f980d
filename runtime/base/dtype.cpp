#include "base/dtype.hpp"

#include "base/texts.hpp"

namespace whittle {
namespace {

constexpr size_t kNameBytes = [] {
  size_t size = 0;
  for (const char* name : kDTypeNames) {
    for (++size; *name != '\0'; ++name) ++size;
  }
  return size;
}();

// kDTypeNames without its padding.
constexpr struct Names {
  char chars[kNameBytes] = {};

  constexpr Names() {
    char* end = chars;
    for (const char* name : kDTypeNames) {
      while ((*end++ = *name) != '\0') ++name;
    }
  }
} kNames;

}  // namespace

const char* look_up_name(DType type) { return nth_text(kNames.chars, static_cast<int>(type)); }

bool operator==(String a, String b) {
  return a.size == b.size && (a.size == 0 || __builtin_memcmp(a.data, b.data, a.size) == 0);
}

}  // namespace whittle
