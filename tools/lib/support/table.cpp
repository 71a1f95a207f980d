#include "support/table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.hpp"

namespace tools {

std::string table_text(const Table& table) {
  constexpr size_t kWidest = 70;  // a longer name pushes only its own row
  std::vector<std::vector<std::string>> rows = table.rows;
  rows.insert(rows.begin(), table.headings);
  std::vector<size_t> widths(table.headings.size());
  for (std::vector<std::string>& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      widths[column] = std::clamp(row[column].size(), widths[column], kWidest);
    }
  }
  std::string text = table.title.empty() ? "" : printable(table.title) + '\n';
  for (const std::vector<std::string>& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      text += column < table.labels ? fmt::format("{:{}}  ", row[column], std::max<size_t>(widths[column], 1))
                                    : fmt::format("{:>{}}  ", row[column], widths[column]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace tools
