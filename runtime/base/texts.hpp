// Lists of texts that follow each other, each with its NUL. In a shared library, a table of pointers would
// cost 32 more bytes for each text.
#pragma once

namespace whittle {

[[gnu::pure]] const char* nth_text(const char* list, int index);
inline const char* next_text(const char* text) { return nth_text(text, 1); }

}  // namespace whittle
