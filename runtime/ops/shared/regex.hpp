// Regular expressions in RE2's syntax, matched in time that is linear in the text.
//
// An expression is compiled to an automaton that reads backwards. One pass from the end of a text then finds
// the longest match that starts at each character, so even splitting a text into all its tokens is linear.
#pragma once

#include "base/dtype.hpp"
#include "base/region.hpp"
#include "ops/shared/pacer.hpp"

namespace whittle {

// Decodes the UTF-8 character that a text starts with, which must not be empty, and returns its size. Returns
// 0 if it is not valid.
size_t decode_utf8(String text, uint32_t& code);

// Gives the same character for both cases of a letter, or with `upper` that character's upper case.
using FoldCase = uint32_t (*)(uint32_t code, bool upper);

struct Regex {
  struct Range {
    uint32_t low;
    uint32_t high;
  };
  struct State {
    enum Kind : uint8_t {
      match,
      jump,
      fork,
      // These read a character that is, or is not, in ranges[first, other).
      one_of,
      none_of,
      // These go on only at such a place.
      text_start,
      text_end,
      line_start,
      line_end,
      word_border,
      no_word_border
    };
    Kind kind = match;
    bool ignores_case = false;
    uint32_t next = 0;
    // A fork's second way, or the end of the ranges.
    uint32_t other = 0;
    uint32_t first = 0;
  };

  List<State> states;
  List<Range> ranges;
  uint32_t start = 0;
  // If `ignores_case` is set, the caller has to set `fold` before matching.
  bool ignores_case = false;
  FoldCase fold = nullptr;
  // Set instead of an error for syntax that RE2 has and this lacks.
  const char* unsupported = nullptr;
};

Status compile_regex(Region& region, String pattern, Regex& regex);

// A character of a text.
struct Letter {
  uint32_t code;
  // Where it starts, in bytes.
  uint32_t offset;
  // The number of characters in the longest match that starts here, or -1 if none does.
  int32_t longest;
};

// The number of words that find_matches() needs.
inline size_t scratch_for(const Regex& regex) { return 7 * regex.states.size() + 1; }

// Sets `longest` in `count` letters and in the one after them, which stands for the end of the text. With
// `only_to_the_end`, other matches do not count.
void find_matches(const Regex& regex, Letter* letters, uint32_t count, bool only_to_the_end,
                  uint32_t* scratch, Pacer& pacer);

}  // namespace whittle
