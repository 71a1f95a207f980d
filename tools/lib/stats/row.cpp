#include "stats/row.hpp"

#include "stats/csv.hpp"
#include "stats/saved_text.hpp"

namespace tools::stats {
namespace {

constexpr std::string_view kHexDigits = "0123456789ABCDEF";

// Whether a spreadsheet would evaluate the text, even after leading blanks. '#' starts its error values,
// which our reader treats as damage. Leading apostrophes are skipped too, so that such a name gets one more
// and reads back unchanged.
bool needs_guard(std::string_view text) {
  const size_t start = text.find_first_not_of("' \t\r\n");
  return start != std::string_view::npos &&
         std::string_view("=+-@#").find(text[start]) != std::string_view::npos;
}

std::string field(std::string_view text) {
  return csv_field((needs_guard(text) ? "'" : "") + usable_name(text));
}

}  // namespace

std::string row_text(std::string_view domain, std::string_view name, const Timing& timing) {
  std::string row;
  if (needs_guard(domain) || needs_guard(name)) row = row_text(kGuardDomain, "1", {.count = 1});
  row += field(domain) + ',' + field(name);
  const uint64_t average = timing.count == 0 ? 0 : timing.total / timing.count;
  for (const uint64_t figure : {timing.min, timing.max, average, timing.total, timing.count})
    row += ',' + std::to_string(figure);
  return row + '\n';
}

std::string without_guard(std::string_view field) {
  return std::string(field.substr(field.starts_with('\'') && needs_guard(field) ? 1 : 0));
}

std::string usable_name(std::string_view name) {
  if (name.empty()) return "(unnamed)";
  if (is_utf8(name)) return std::string(name);
  std::string text;
  for (const unsigned char byte : name) {
    if (byte < 0x80) {
      text += static_cast<char>(byte);
    } else {
      text += {'\\', 'x', kHexDigits[byte >> 4], kHexDigits[byte & 15]};
    }
  }
  return text;
}

std::string original_name(std::string_view name) {
  std::string bytes;
  while (!name.empty()) {
    const bool may_be_byte = name.size() >= 4 && name.starts_with("\\x");
    const size_t high = may_be_byte ? kHexDigits.find(name[2], 8) : std::string_view::npos;
    const size_t low = may_be_byte ? kHexDigits.find(name[3]) : std::string_view::npos;
    const bool is_byte = high != std::string_view::npos && low != std::string_view::npos;
    bytes += is_byte ? static_cast<char>(high << 4 | low) : name[0];
    name.remove_prefix(is_byte ? 4 : 1);
  }
  return bytes;
}

}  // namespace tools::stats
