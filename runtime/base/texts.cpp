#include "base/texts.hpp"

namespace whittle {

const char* nth_text(const char* list, int index) {
  while (index > 0) index -= *list++ == '\0' ? 1 : 0;
  return list;
}

}  // namespace whittle
