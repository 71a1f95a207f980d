// The automaton reads backwards, so each piece of the pattern leads on to the piece before it. That one has
// been compiled already, which is why one pass from left to right is enough.
#include <cstring>

#include "ops/shared/regex.hpp"
#include "platform/system.hpp"

namespace whittle {
namespace {

using State = Regex::State;

constexpr uint32_t kLastCode = 0x10ffff;
// RE2 has the same limit on a count, and about the same on the size.
constexpr int kMostRepeats = 1000;
constexpr size_t kMostStates = 200'000;
// Groups are compiled recursively, and a caller's stack may be small.
constexpr int kDeepest = 64;
constexpr int kUnbounded = -1;

// Each class is its name, a colon, and the ends of its ranges. Those with a letter for a name are \d, \s and
// \w. A range that starts at 1 stands for one that starts at 0.
constexpr char kClasses[] =
    "d:09\0s:\t\n\f\r  \0w:09AZ__az\0alnum:09AZaz\0alpha:AZaz\0ascii:\1\177\0blank:\t\t  \0"
    "cntrl:\1\37\177\177\0digit:09\0graph:!~\0lower:az\0print: ~\0punct:!/:@[`{~\0space:\t\r  \0upper:AZ\0"
    "word:09AZ__az\0xdigit:09AFaf\0";

// The position of a character in a list, or -1.
int position_in(const char* list, char letter) {
  const char* found = letter != '\0' ? std::strchr(list, letter) : nullptr;
  return found != nullptr ? static_cast<int>(found - list) : -1;
}

class Compiler {
 public:
  Compiler(Region& region, String pattern, Regex& regex)
      : region_(region), regex_(regex), at_(pattern.data), end_(pattern.data + pattern.size) {}

  Status compile() {
    regex_.start = add({});
    TRY(alternatives(regex_.start, 0));
    return at_ == end_ ? region_.check() : wrong("a ')' closes nothing");
  }

 private:
  // In the order of their letters: i, m, s and U. The last one swaps greedy and lazy repeats, which match the
  // same texts.
  enum Flag : uint8_t { kIgnoreCase = 1, kManyLines = 2, kDotTakesNewline = 4 };

  static Status wrong(const char* cause) { return invalid("its regular expression is wrong: %s", cause); }

  Status lack(const char* what) {
    regex_.unsupported = what;
    return wrong(what);
  }

  char peek(size_t ahead = 0) const { return ahead < static_cast<size_t>(end_ - at_) ? at_[ahead] : '\0'; }

  [[gnu::noinline]] bool take(const char* text) {
    const size_t size = std::strlen(text);
    const bool found = size <= static_cast<size_t>(end_ - at_) && std::memcmp(at_, text, size) == 0;
    if (found) at_ += size;
    return found;
  }

  [[gnu::noinline]] uint32_t add(State state) {
    regex_.states.push(region_, state);
    return static_cast<uint32_t>(regex_.states.size() - 1);
  }

  // These functions take in `entry` the state that their part leads on to, and leave there its first state.
  Status alternatives(uint32_t& entry, int depth) {
    if (depth > kDeepest) return lack("groups nested over 64 deep");
    const uint32_t exit = entry;
    for (bool first = true; first || take("|"); first = false) {
      uint32_t branch = exit;
      while (at_ != end_ && (quoted_ || (*at_ != '|' && *at_ != ')'))) TRY(piece(branch, depth));
      entry = first ? branch : add({.kind = State::fork, .next = entry, .other = branch});
    }
    return {};
  }

  Status piece(uint32_t& entry, int depth) {
    if (!quoted_ && take("\\Q")) quoted_ = true;
    if (quoted_ && (take("\\E") || at_ == end_)) {
      quoted_ = false;
      return {};
    }
    // Where the atom leads is only known once its repeat has been read, so it leads to this jump.
    const uint32_t exit = add({.kind = State::jump, .next = entry});
    uint32_t first = exit;
    TRY(atom(first, depth));
    TRY(region_.check());
    if (regex_.states.size() > kMostStates) return wrong("it is too large");
    if (quoted_ && take("\\E")) quoted_ = false;
    int least = 1;
    int most = 1;
    if (!quoted_ && take_repeat(least, most)) {
      take("?");
      if (max(least, most) > kMostRepeats || (most != kUnbounded && most < least))
        return wrong("a count is out of range");
    }
    return repeat(entry, exit, first, least, most);
  }

  bool take_count(int& count) {
    if (position_in("0123456789", peek()) < 0 || (peek() == '0' && position_in("0123456789", peek(1)) >= 0))
      return false;
    for (count = 0; position_in("0123456789", peek()) >= 0; ++at_)
      count = min(count * 10 + (*at_ - '0'), kMostRepeats + 1);
    return true;
  }

  // A brace that does not start a count is a plain character.
  bool take_repeat(int& least, int& most) {
    const char* const start = at_;
    int low = peek() == '+' ? 1 : 0;
    int high = peek() == '?' ? 1 : kUnbounded;
    bool found = take("*") || take("+") || take("?");
    if (!found && take("{") && take_count(low)) {
      if (take(",")) {
        take_count(high);
      } else {
        high = low;
      }
      found = take("}");
    }
    if (found) {
      least = low;
      most = high;
    } else {
      at_ = start;
    }
    return found;
  }

  // The atom's states are those from `exit` on, and it starts at `first`.
  Status repeat(uint32_t& entry, uint32_t exit, uint32_t first, int least, int most) {
    const auto size = static_cast<uint32_t>(regex_.states.size()) - exit;
    const uint32_t copies = most == kUnbounded ? max(least, 1) : most;
    if (exit + size_t{size} * copies > kMostStates) return wrong("it is too large");
    for (uint32_t at = exit; at + size < exit + size * copies; ++at) {
      State state = regex_.states[at];
      state.next += size;
      if (state.kind == State::fork) state.other += size;
      add(state);
      TRY(region_.check());
    }
    for (uint32_t copy = 0; copy < copies; ++copy, exit += size, first += size) {
      const bool loops = most == kUnbounded && copy == 0;
      const bool is_optional = copy >= static_cast<uint32_t>(least);
      const uint32_t fork =
          loops || is_optional ? add({.kind = State::fork, .next = first, .other = entry}) : 0;
      regex_.states[exit].next = loops ? fork : entry;
      entry = is_optional ? fork : first;
    }
    return region_.check();
  }

  Status atom(uint32_t& entry, int depth) {
    State state{.kind = State::one_of, .ignores_case = (flags_ & kIgnoreCase) != 0, .next = entry};
    state.first = static_cast<uint32_t>(regex_.ranges.size());
    const int escaped = peek() == '\\' ? position_in("AzbB", peek(1)) : -1;
    int count = 0;
    uint32_t code = 0;
    if (quoted_) {
      TRY(plain_character(code));
      add_range(code, code);
    } else if (take("(")) {
      return group(entry, depth);
    } else if (take_repeat(count, count)) {
      return wrong("a repeat has nothing to repeat");
    } else if (take("^")) {
      state.kind = (flags_ & kManyLines) != 0 ? State::line_start : State::text_start;
    } else if (take("$")) {
      state.kind = (flags_ & kManyLines) != 0 ? State::line_end : State::text_end;
    } else if (escaped >= 0) {
      constexpr State::Kind kPlaces[] = {State::text_start, State::text_end, State::word_border,
                                         State::no_word_border};
      state.kind = kPlaces[escaped];
      at_ += 2;
    } else if (take(".")) {
      state.kind = State::none_of;
      if ((flags_ & kDotTakesNewline) == 0) add_range('\n', '\n');
    } else if (take("[")) {
      if (take("^")) state.kind = State::none_of;
      TRY(bracketed());
    } else if (!take_escaped_class()) {
      TRY(character(code));
      add_range(code, code);
    }
    state.other = static_cast<uint32_t>(regex_.ranges.size());
    regex_.ignores_case |= state.ignores_case;
    entry = add(state);
    return {};
  }

  Status group(uint32_t& entry, int depth) {
    const uint8_t outer = flags_;
    if (take("?P<") || take("?<")) {
      const char* name = at_;
      while (at_ != end_ && position_in(">=!()", *at_) < 0) ++at_;
      if (at_ == name || !take(">")) return wrong("it looks around, or a group has a bad name");
    } else if (take("?")) {
      for (bool clears = false; !take(":"); ++at_) {
        // Flags without a colon hold until the end of the group around them.
        if (take(")")) return {};
        const int flag = position_in("imsU", peek());
        if (flag >= 0) {
          flags_ = static_cast<uint8_t>(clears ? flags_ & ~(1 << flag) : flags_ | 1 << flag);
        } else if (peek() == '-' && !clears) {
          clears = true;
        } else {
          return wrong("it looks around, or has an unknown flag");
        }
      }
    }
    TRY(alternatives(entry, depth + 1));
    flags_ = outer;
    return take(")") ? Status() : wrong("a ')' is missing");
  }

  Status bracketed() {
    for (bool first = true; first || !take("]"); first = false) {
      TRY(region_.check());
      if (at_ == end_) return wrong("a ']' is missing");
      if (take_escaped_class()) continue;
      if (may_have_names_ && peek() == '[' && peek(1) == ':') {
        const auto* stop = static_cast<const char*>(platform::find_bytes(at_ + 2, end_ - at_ - 2, ":]", 2));
        may_have_names_ = stop != nullptr;
        if (may_have_names_) {
          at_ += 2;
          const bool negated = take("^");
          if (stop - at_ < 2 || !add_class({at_, static_cast<size_t>(stop - at_)}, negated))
            return wrong("a class has an unknown name");
          at_ = stop + 2;
          continue;
        }
      }
      uint32_t low = 0;
      TRY(character(low));
      uint32_t high = low;
      if (end_ - at_ > 1 && at_[1] != ']' && take("-")) TRY(character(high));
      if (high < low) return wrong("a range runs backwards");
      add_range(low, high);
    }
    return {};
  }

  [[gnu::noinline]] void add_range(uint32_t low, uint32_t high) { regex_.ranges.push(region_, {low, high}); }

  bool take_escaped_class() {
    if (peek() != '\\' || position_in("dswDSW", peek(1)) < 0) return false;
    const auto name = static_cast<char>(peek(1) | 0x20);
    add_class({&name, 1}, name != peek(1));
    at_ += 2;
    return true;
  }

  bool add_class(String name, bool negated) {
    const char* entry = kClasses;
    while (*entry != '\0' && String{entry, std::strcspn(entry, ":")} != name) entry += std::strlen(entry) + 1;
    if (*entry == '\0') return false;
    uint32_t gap = 0;
    for (const char* ends = entry + name.size + 1; *ends != '\0'; ends += 2) {
      const uint32_t low = ends[0] == 1 ? 0 : static_cast<uint8_t>(ends[0]);
      const uint32_t high = static_cast<uint8_t>(ends[1]);
      if (!negated) add_range(low, high);
      if (negated && gap < low) add_range(gap, low - 1);
      gap = high + 1;
    }
    if (negated) add_range(gap, kLastCode);
    return true;
  }

  Status plain_character(uint32_t& code) {
    const size_t size = decode_utf8({at_, static_cast<size_t>(end_ - at_)}, code);
    at_ += size;
    return size != 0 ? Status() : wrong("it is not UTF-8");
  }

  // Returns the number of digits.
  int take_digits(uint32_t base, int most, uint32_t& code) {
    int count = 0;
    for (code = 0; count < most && code <= kLastCode; ++count, ++at_) {
      const char digit = peek() >= 'A' ? static_cast<char>(peek() | 0x20) : peek();
      const auto value = static_cast<uint32_t>(position_in("0123456789abcdef", digit));
      if (value >= base) break;
      code = code * base + value;
    }
    return count;
  }

  // One character, which may be escaped.
  Status character(uint32_t& code) {
    if (!take("\\")) return plain_character(code);
    const char letter = peek();
    if (letter == 'p' || letter == 'P') return lack("Unicode classes");
    if (letter == 'C') return lack("single bytes");
    bool valid = at_ != end_;
    if (take("x{")) {
      valid = take_digits(16, kMostRepeats, code) > 0 && code <= kLastCode && take("}");
    } else if (take("x")) {
      valid = take_digits(16, 2, code) == 2;
    } else if (letter >= '0' && letter <= '7') {
      // A single digit would refer back to a group.
      valid = take_digits(8, 3, code) > 1 || letter == '0';
    } else if (valid) {
      const int control = position_in("aftnrv", *at_++);
      code = static_cast<uint8_t>(control >= 0 ? "\a\f\t\n\r\v"[control] : letter);
      valid = code < 0x80 && (code | 0x20) - 'a' >= 26 && code - '0' >= 10;
    }
    return valid ? Status() : wrong("it has an unknown escape");
  }

  Region& region_;
  Regex& regex_;
  const char* at_;
  const char* end_;
  uint8_t flags_ = 0;
  // Between \Q and \E, every character stands for itself.
  bool quoted_ = false;
  // Cleared once the rest has no ":]", so that it is not searched again and again.
  bool may_have_names_ = true;
};

}  // namespace

Status compile_regex(Region& region, String pattern, Regex& regex) {
  const Status status = Compiler(region, pattern, regex).compile();
  if (regex.unsupported == nullptr) return status;
  status.discard();
  return {};
}

}  // namespace whittle
