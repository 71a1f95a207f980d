#include "stats/csv.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

namespace tools::stats {
namespace {

constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";
constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

void append_utf8(std::string& text, uint32_t code) {
  const int tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  const uint32_t lead = tail == 0 ? 0 : 0xff80U >> tail;
  text += static_cast<char>(lead | code >> (6 * tail));
  for (int i = tail - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> (6 * i) & 0x3f));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) {
    const uint32_t first = static_cast<uint8_t>(bytes[at]);
    const uint32_t second = static_cast<uint8_t>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    uint32_t code = unit(at);
    if (code >> 10 == 0x36 && at + 3 < bytes.size() && unit(at + 2) >> 10 == 0x37) {
      at += 2;
      code = 0x10000 + ((code & 0x3ff) << 10 | (unit(at) & 0x3ff));
    }
    append_utf8(text, code);
  }
  return text;
}

std::string_view trimmed(std::string_view text) {
  for (size_t size = std::string_view::npos; size != text.size();) {
    size = text.size();
    for (const std::string_view blank :
         {std::string_view(" "), std::string_view("\t"), kNoBreakSpace, kUtf8Mark}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

template <class Number>
std::optional<Number> parse_all(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return number;
}

}  // namespace

std::string decode_text(std::string bytes) {
  if (bytes.starts_with(kUtf8Mark)) return bytes.substr(kUtf8Mark.size());
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) {
    return from_utf16(std::string_view(bytes).substr(2), bytes[0] == '\xfe');
  }
  return bytes;
}

bool is_utf8(std::string_view text) {
  int expected = 0;
  for (const unsigned char byte : text) {
    if ((byte >> 6 == 2) != (expected > 0) || byte > 0xf4) return false;
    expected = expected > 0 ? expected - 1 : byte >= 0xf0 ? 3 : byte >= 0xe0 ? 2 : byte >= 0xc0 ? 1 : 0;
  }
  return expected == 0;
}

std::string CsvScanner::field(bool& open_quote) {
  std::string value;
  const size_t start = text_.find_first_not_of(' ');
  if (start != std::string_view::npos && text_[start] == '"') {
    text_.remove_prefix(start);
    while (text_.starts_with('"')) {
      const size_t close = text_.find('"', 1);
      open_quote = close == std::string_view::npos;
      value += text_.substr(1, close - 1);
      text_.remove_prefix(open_quote ? text_.size() : close + 1);
      if (text_.starts_with('"')) value += '"';
    }
    line_ += static_cast<size_t>(std::ranges::count(value, '\n'));
  }
  size_t end = 0;
  while (end < text_.size() && text_[end] != delimiter_ && text_[end] != '\r' && text_[end] != '\n') ++end;
  value += trimmed(text_.substr(0, end));
  text_.remove_prefix(end);
  return value;
}

bool CsvScanner::next(CsvRecord& record) {
  if (text_.empty()) return false;
  record.fields.clear();
  record.line = line_;
  record.open_quote = false;
  record.fields.push_back(field(record.open_quote));
  while (text_.starts_with(delimiter_)) {
    text_.remove_prefix(1);
    record.fields.push_back(field(record.open_quote));
  }
  record.terminated = !text_.empty();
  if (record.terminated) text_.remove_prefix(text_.starts_with("\r\n") ? 2 : 1);
  ++line_;
  return true;
}

std::string csv_field(std::string_view text) {
  if (trimmed(text) == text && text.find_first_of(",;\t\"\r\n") == std::string_view::npos)
    return std::string(text);
  std::string field = "\"";
  for (const char c : text) field.append(c == '"' ? 2 : 1, c);
  return field + '"';
}

std::optional<uint64_t> parse_whole_number(std::string_view text) {
  if (const auto exact = parse_all<uint64_t>(text)) return exact;
  // Blanks of any kind and apostrophes only ever group digits.
  std::string number(text);
  std::erase_if(number, [](unsigned char c) { return c == ' ' || c == '\'' || c >= 0x80; });
  // The number was whole, so a last mark before exactly three digits groups them, unless they follow
  // another kind of mark or more digits than a group holds.
  const size_t last = number.find_last_of(".,");
  const size_t first = number.find_first_of(".,");
  const bool groups = last != std::string::npos && number.size() - last == 4 &&
                      number[first] == number[last] && first <= 3 && number[0] != '0' &&
                      number.find_first_of("eE") == std::string::npos;
  if (last != std::string::npos && !groups) number[last] = '_';
  std::erase_if(number, [](char c) { return c == '.' || c == ','; });
  std::ranges::replace(number, '_', '.');
  if (const auto exact = parse_all<uint64_t>(number)) return exact;
  const auto value = parse_all<double>(number);
  if (!value || !(*value >= 0 && *value < 0x1p64)) return std::nullopt;
  return static_cast<uint64_t>(std::round(*value));
}

}  // namespace tools::stats
