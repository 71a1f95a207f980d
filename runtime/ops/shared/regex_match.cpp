// Follows all ways through the automaton at once, a character at a time. Two that meet in a state have the
// same future, so only the one that began nearer the end of the text is kept, whose match is the longer.
#include "ops/shared/regex.hpp"

namespace whittle {
namespace {

using State = Regex::State;

// What lies before the start of a text and after its end.
constexpr uint32_t kNothing = ~uint32_t{0};

bool is_word(uint32_t code) { return (code | 0x20) - 'a' < 26 || code - '0' < 10 || code == '_'; }

bool allows(State::Kind kind, uint32_t before, uint32_t after) {
  if (kind == State::text_start || kind == State::line_start)
    return before == kNothing || (kind == State::line_start && before == '\n');
  if (kind == State::text_end || kind == State::line_end)
    return after == kNothing || (kind == State::line_end && after == '\n');
  return kind < State::word_border || (is_word(before) != is_word(after)) == (kind == State::word_border);
}

bool reads(const Regex& regex, const State& state, uint32_t code) {
  const uint32_t folded = state.ignores_case ? regex.fold(code, false) : code;
  const uint32_t upper = state.ignores_case ? regex.fold(code, true) : code;
  bool found = false;
  for (uint32_t at = state.first; at < state.other && !found; ++at) {
    const auto [low, high] = regex.ranges[at];
    found = code - low <= high - low || folded - low <= high - low || upper - low <= high - low ||
            (state.ignores_case && low == high && regex.fold(low, false) == folded);
  }
  return found == (state.kind == State::one_of);
}

}  // namespace

size_t decode_utf8(String text, uint32_t& code) {
  code = static_cast<uint8_t>(text.data[0]);
  if (code < 0x80) return 1;
  const size_t size = code < 0xe0 ? 2 : code < 0xf0 ? 3 : 4;
  if (code < 0xc2 || code > 0xf4 || size > text.size) return 0;
  code &= 0x7f >> size;
  for (size_t at = 1; at < size; ++at) {
    if ((text.data[at] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text.data[at] & 0x3f);
  }
  const bool too_long = (size == 3 && code < 0x800) || (size == 4 && code < 0x10000);
  const bool is_surrogate = code - 0xd800 < 0x800;
  return too_long || is_surrogate || code > 0x10ffff ? 0 : size;
}

void find_matches(const Regex& regex, Letter* letters, uint32_t count, bool only_to_the_end,
                  uint32_t* scratch, Pacer& pacer) {
  struct Way {
    uint32_t state;
    uint32_t end;
  };
  const size_t states = regex.states.size();
  // For each state, one more than the last place at which it was reached.
  uint32_t* const seen = scratch;
  uint32_t* const stack = seen + states;
  Way* ways = reinterpret_cast<Way*>(stack + 2 * states + 1);
  Way* next_ways = ways + states;
  zero_bytes(seen, states * sizeof(uint32_t));
  for (Letter& letter : Span(letters, count + size_t{1})) letter.longest = -1;
  size_t way_count = 0;
  auto work = static_cast<int64_t>(states);
  for (uint32_t place = count + 1; place-- > 0 && !pacer.stop(work);) {
    const uint32_t before = place > 0 ? letters[place - 1].code : kNothing;
    const uint32_t after = place < count ? letters[place].code : kNothing;
    if (place == count || !only_to_the_end) ways[way_count++] = {regex.start, place};
    size_t next_count = 0;
    work = 1;
    for (const Way& way : Span(ways, way_count)) {
      size_t depth = 0;
      for (stack[depth++] = way.state; depth > 0; ++work) {
        const uint32_t index = stack[--depth];
        if (seen[index] == place + 1) continue;
        seen[index] = place + 1;
        const State& state = regex.states[index];
        if (state.kind == State::match) {
          letters[place].longest = static_cast<int32_t>(way.end - place);
        } else if (state.kind == State::one_of || state.kind == State::none_of) {
          work += state.other - state.first;
          if (place > 0 && reads(regex, state, before)) next_ways[next_count++] = {state.next, way.end};
        } else if (allows(state.kind, before, after)) {
          stack[depth++] = state.next;
          if (state.kind == State::fork) stack[depth++] = state.other;
        }
      }
    }
    Way* const spare = ways;
    ways = next_ways;
    next_ways = spare;
    way_count = next_count;
  }
}

}  // namespace whittle
