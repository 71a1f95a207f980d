// CSV as RFC 4180 defines it and as spreadsheets save it. This knows nothing of stats.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tools::stats {

struct CsvRecord {
  std::vector<std::string> fields;
  size_t line = 0;
  bool terminated = false;  // by a line break
  bool open_quote = false;  // the text ended inside quotes
};

// Takes LF, CRLF or CR line ends, and trims blanks outside quotes.
class CsvScanner {
 public:
  CsvScanner(std::string_view text, char delimiter) : text_(text), delimiter_(delimiter) {}

  // False at the end of the text.
  bool next(CsvRecord& record);

 private:
  std::string field(bool& open_quote);

  std::string_view text_;
  char delimiter_;
  size_t line_ = 1;
};

std::string csv_field(std::string_view text);

}  // namespace tools::stats
