#include "support/text.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <cctype>
#include <numeric>
#include <set>

namespace tools {

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0) text += separator;
    text += parts[i];
  }
  return text;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  if (text.empty()) return parts;
  for (size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.emplace_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.emplace_back(text);
  return parts;
}

std::string replace_all(std::string text, std::string_view from, std::string_view to) {
  std::string result;
  size_t done = 0;
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, done)) {
    result.append(text, done, at - done).append(to);
    done = at + from.size();
  }
  if (done == 0) return text;
  return result.append(text, done);
}

std::string with_commas(int64_t number) {
  std::string text = std::to_string(number);
  const size_t first_digit = number < 0 ? 1 : 0;
  for (size_t end = text.size(); end > first_digit + 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", with_commas(static_cast<int64_t>(count)), noun, count == 1 ? "" : "s");
}

std::string printable(std::string_view text) {
  std::string result;
  for (const char character : text) {
    const auto byte = static_cast<unsigned char>(character);
    if (byte < 0x20 || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += character;
    }
  }
  return result;
}

std::string signed_number(int64_t number) { return (number > 0 ? "+" : "") + with_commas(number); }

namespace {

// Levenshtein's, ignoring letter case.
size_t edit_distance(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return std::tolower(static_cast<unsigned char>(c)); };
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t i = 0; i < b.size(); ++i) {
      const size_t replaced = diagonal + (lower(letter) == lower(b[i]) ? 0 : 1);
      diagonal = row[i + 1];
      row[i + 1] = std::min({replaced, row[i] + 1, diagonal + 1});
    }
  }
  return row.back();
}

}  // namespace

std::string suggestion(std::string_view name, const std::vector<std::string>& candidates) {
  constexpr size_t kMostSuggestions = 3;
  std::set<std::pair<size_t, std::string>> ranked;
  for (const std::string& candidate : candidates) {
    const size_t distance = edit_distance(name, candidate);
    const bool overlaps = std::min(name.size(), candidate.size()) >= 3 &&
                          (name.starts_with(candidate) || candidate.find(name) != std::string::npos);
    if (overlaps || distance <= std::max<size_t>(2, name.size() / 3)) ranked.emplace(distance, candidate);
  }
  std::vector<std::string> names;
  for (const auto& [distance, candidate] : ranked) {
    if (names.size() < kMostSuggestions) names.push_back(printable(candidate));
  }
  if (names.empty()) return {};
  const std::string last = names.back();
  names.pop_back();
  return ". Did you mean " + (names.empty() ? last : join(names, ", ") + " or " + last) + '?';
}

std::string shortened(std::string_view line) {
  constexpr size_t kKeptAtEachEnd = 400;
  if (line.size() <= 2 * kKeptAtEachEnd) return std::string(line);
  const auto start_of_character = [&](size_t at) {
    while (at < line.size() && (static_cast<unsigned char>(line[at]) & 0xC0) == 0x80) ++at;
    return at;
  };
  const std::string_view front =
      line.substr(0, std::min(start_of_character(kKeptAtEachEnd), kKeptAtEachEnd + 3));
  return fmt::format("{} [...] {}", front, line.substr(start_of_character(line.size() - kKeptAtEachEnd)));
}

std::string last_lines(std::string_view text, size_t count) {
  while (text.ends_with('\n')) text.remove_suffix(1);
  std::vector<std::string> lines;
  while (!text.empty() && lines.size() < count) {
    const size_t start = text.rfind('\n') + 1;
    std::string_view line = text.substr(start);
    while (line.ends_with('\r')) line.remove_suffix(1);
    lines.insert(lines.begin(), shortened(line.substr(line.rfind('\r') + 1)));
    text = text.substr(0, start - std::min<size_t>(start, 1));
  }
  return join(lines, "\n");
}

}  // namespace tools
