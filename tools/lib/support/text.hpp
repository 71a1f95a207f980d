// Small string helpers.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tools {

std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Empty text has no parts.
std::vector<std::string> split(std::string_view text, char separator);

std::string replace_all(std::string text, std::string_view from, std::string_view to);

// 1234567 is "1,234,567".
std::string with_commas(int64_t number);

// "1 model", "2 models".
std::string counted(size_t count, std::string_view noun);

// Escapes control characters, so that a name from a file cannot steer a terminal.
std::string printable(std::string_view text);

// "1,234" with a sign: "+1,234", "-12" or "0".
std::string signed_number(int64_t number);

// ". Did you mean A, B or C?" for the candidates that are spelled most like `name`, or nothing.
std::string suggestion(std::string_view name, const std::vector<std::string>& candidates);

// A long line without its middle.
std::string shortened(std::string_view line);

// Each is shortened, and of a line that was drawn again and again, as a progress bar is, only the last state
// is kept.
std::string last_lines(std::string_view text, size_t count);

// Nothing, unless all of the text is a number that fits.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace tools
