#include "stats/csv.hpp"

#include <algorithm>

#include "stats/saved_text.hpp"

namespace tools::stats {
namespace {

constexpr std::string_view kNoBreakSpace = "\xc2\xa0";

std::string_view trimmed(std::string_view text) {
  for (size_t size = std::string_view::npos; size != text.size();) {
    size = text.size();
    for (const std::string_view blank :
         {std::string_view(" "), std::string_view("\t"), kNoBreakSpace, kByteOrderMark}) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

}  // namespace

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

}  // namespace tools::stats
