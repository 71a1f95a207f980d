// Upper and lower case of UTF-8 text, whatever the process's locale.
#pragma once

#include "base/dtype.hpp"

namespace whittle {

enum class LetterCase : uint8_t { unchanged, lower, upper };

// One character in upper or lower case. It stays as it is if it has no such case.
uint32_t letter_in_case(uint32_t letter, LetterCase letter_case);

// Writes the text in that case to `to`, unless `to` is null, and returns its size in bytes. One letter maps
// to one letter, and bytes that are not UTF-8 stay as they are.
size_t change_case(String text, LetterCase letter_case, char* to);

}  // namespace whittle
