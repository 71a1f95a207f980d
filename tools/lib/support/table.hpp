#pragma once

#include <string>
#include <vector>

namespace tools {

// The first `labels` columns hold names, which may come from a model; the rest hold figures.
struct Table {
  std::string title;
  std::vector<std::string> headings;
  size_t labels = 1;
  std::vector<std::vector<std::string>> rows{};
};

// With aligned columns, for a terminal.
std::string table_text(const Table& table);

}  // namespace tools
