#include "settings/amount.hpp"

#include <cctype>
#include <cmath>
#include <map>

#include "support/error.hpp"
#include "support/text.hpp"

namespace tools {

int64_t Amount::bytes(int64_t whole) const {
  return percent ? static_cast<int64_t>(number * static_cast<double>(whole) / 100) : std::llround(number);
}

Amount parse_amount(const std::string& text, const std::string& what) {
  static const std::map<std::string, double> kUnits = {
      {"", 1},    {"b", 1},    {"%", 1},         {"k", 1e3},  {"kb", 1e3},     {"kib", 1 << 10},
      {"m", 1e6}, {"mb", 1e6}, {"mib", 1 << 20}, {"gb", 1e9}, {"gib", 1 << 30}};
  constexpr double kLargest = 1e9;
  std::string compact;
  for (const unsigned char c : replace_all(text, "\u00a0", "")) {
    if (c != ' ') compact += static_cast<char>(std::tolower(c));
  }
  const size_t digits = std::min(compact.find_first_not_of("0123456789."), compact.size());
  const std::optional<double> number = parse_number<double>(compact.substr(0, digits));
  const auto unit = kUnits.find(compact.substr(digits));
  // "150.000" is a hundred and fifty thousand in much of the world, and no file has part of a byte.
  if (!number || *number > kLargest || unit == kUnits.end() ||
      (unit->second == 1 && unit->first != "%" && compact.find('.') != std::string::npos)) {
    fail("{} is '{}', but must be a size such as 150000, 150KB or 1.5MiB, without separators", what,
         printable(text));
  }
  return {*number * unit->second, unit->first == "%"};
}

int64_t parse_bytes(const std::string& text, const std::string& what) {
  const Amount amount = parse_amount(text, what);
  if (amount.percent) fail("{} is '{}', but must be a size, not a percentage", what, printable(text));
  return amount.bytes();
}

}  // namespace tools
