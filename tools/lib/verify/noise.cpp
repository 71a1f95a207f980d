#include "verify/noise.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "support/text.hpp"

namespace tools {
namespace {

constexpr size_t kExcerptBytes = 200;

bool is_digit(char character) { return character >= '0' && character <= '9'; }

bool starts_with_unit_of_time(std::string_view text) {
  if (text.starts_with(' ')) text.remove_prefix(1);
  constexpr std::array<std::string_view, 10> kUnits = {
      "ns", "us", "µs", "ms", "s", "sec", "secs", "seconds", "milliseconds", "microseconds"};
  return std::ranges::any_of(kUnits, [&](std::string_view unit) {
    return text.starts_with(unit) &&
           (text.size() == unit.size() || std::isalnum(static_cast<unsigned char>(text[unit.size()])) == 0);
  });
}

std::string masked(std::string_view text, bool all_numbers) {
  std::string result;
  while (!text.empty()) {
    const size_t length =
        is_digit(text[0]) ? std::min(text.find_first_not_of("0123456789.:"), text.size()) : 1;
    const std::string_view part = text.substr(0, length);
    text.remove_prefix(length);
    const bool hidden = is_digit(part[0]) && (all_numbers || starts_with_unit_of_time(text) ||
                                              (part.size() >= 8 && part[2] == ':' && part[5] == ':'));
    result += hidden ? "#" : part;
  }
  return result;
}

using Counts = std::map<std::string, size_t>;

std::array<Counts, 2> count_lines(const Texts& texts, bool without_numbers) {
  std::array<Counts, 2> counts;
  for (size_t run = 0; run < texts.size(); ++run) {
    for (const std::string& line : split(masked(texts.at(run), without_numbers), '\n'))
      ++counts.at(run)[line];
  }
  return counts;
}

std::optional<std::string> surplus(const std::array<Counts, 2>& one, const std::array<Counts, 2>& other) {
  for (const auto& [line, count] : one[0]) {
    const auto in = [&](const Counts& counts) { return counts.contains(line) ? counts.at(line) : 0; };
    if (!line.empty() && count == in(one[1]) && count > std::max(in(other[0]), in(other[1])))
      return printable(line.substr(0, kExcerptBytes));
  }
  return std::nullopt;
}

// Groups the lines of a text by their pattern, which is the line with its numbers masked.
std::map<std::string, std::vector<std::string>> by_pattern(const std::string& text) {
  std::map<std::string, std::vector<std::string>> lines;
  for (const std::string& line : split(masked(text, false), '\n')) lines[masked(line, true)].push_back(line);
  return lines;
}

std::vector<std::string> numbers_in(const std::string& line) {
  std::vector<std::string> numbers;
  for (size_t at = 0; (at = line.find_first_of("0123456789#", at)) != std::string::npos;
       at += numbers.back().size())
    numbers.push_back(line[at] == '#' ? "#"
                                      : line.substr(at, line.find_first_not_of("0123456789.:", at) - at));
  return numbers;
}

std::string describe(const std::string& our_line, const std::string& their_line) {
  return fmt::format("differs each time\n  package:    {}\n  full build: {}", our_line, their_line);
}

// Finds a number that is stable within each build but differs between the builds. Numbers are compared one by
// one, so that a process id or a time stamp does not hide a differing result on the same line.
std::optional<std::string> lasting_number(const Texts& ours, const Texts& theirs) {
  std::array runs = {by_pattern(ours[0]), by_pattern(ours[1]), by_pattern(theirs[0]), by_pattern(theirs[1])};
  for (const auto& [pattern, lines] : runs[0]) {
    if (!std::ranges::all_of(
            runs, [&, &key = pattern](auto& run) { return run[key].size() == runs[0][key].size(); }))
      continue;
    // Lines with the same pattern may come in any order, so the numbers at each position are compared as a
    // multiset.
    std::array<std::vector<std::multiset<std::string>>, 4> places;
    for (size_t run = 0; run < runs.size(); ++run) {
      for (const std::string& line : runs.at(run)[pattern]) {
        const std::vector<std::string> numbers = numbers_in(line);
        places.at(run).resize(numbers.size());
        for (size_t place = 0; place < numbers.size(); ++place) places.at(run)[place].insert(numbers[place]);
      }
    }
    for (size_t place = 0; place < places[0].size(); ++place) {
      if (places[0][place] == places[1].at(place) && places[2].at(place) == places[3].at(place) &&
          places[0][place] != places[2][place])
        return describe(printable(lines[0].substr(0, kExcerptBytes)),
                        printable(runs[2][pattern][0].substr(0, kExcerptBytes)));
    }
  }
  return std::nullopt;
}

}  // namespace

std::string without_times(std::string_view text) { return masked(text, false); }

std::optional<std::string> lasting_difference(const Texts& ours, const Texts& theirs) {
  // The second pass masks all numbers, so that even a line with a process id is the same in both runs.
  for (const bool without_numbers : {false, true}) {
    const std::array<Counts, 2> our_lines = count_lines(ours, without_numbers);
    const std::array<Counts, 2> their_lines = count_lines(theirs, without_numbers);
    const std::optional<std::string> our_line = surplus(our_lines, their_lines);
    const std::optional<std::string> their_line = surplus(their_lines, our_lines);
    if (!our_line && !their_line) continue;
    return describe(our_line.value_or("(no such line)"), their_line.value_or("(no such line)"));
  }
  return lasting_number(ours, theirs);
}

}  // namespace tools
