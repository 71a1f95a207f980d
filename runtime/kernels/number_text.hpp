// Numbers as decimal text, whatever the process's locale.
#pragma once

#include "base/dtype.hpp"

namespace whittle {

// Enough for the smallest f64 in plain notation.
struct NumberText {
  char chars[352];
  size_t size = 0;
};

// Prints without an exponent, in the fewest digits that read back as the same f64, or f32 if `single` is set.
NumberText print_number(double value, bool single);
NumberText print_number(int64_t value, bool single);
NumberText print_number(uint64_t value, bool single);

// False unless the text is one number in plain or scientific notation, "inf" or "nan". With `single` the
// result is the nearest f32. Integers drop any fraction and stop at the ends of their range.
bool parse_number(String text, bool single, double& value);
bool parse_number(String text, bool single, int64_t& value);
bool parse_number(String text, bool single, uint64_t& value);

}  // namespace whittle
