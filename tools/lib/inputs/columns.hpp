// What a classical model expects in each column of a table. Random numbers would take one path through a
// tree, and random words would be in no vocabulary, so a check on them would show little.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/model.hpp"

namespace tools {

struct Range {
  double low;
  double high;
};

struct Column {
  // The categories, or a map's keys, that the model knows.
  std::vector<std::string> words{};
  std::vector<double> numbers{};
  bool is_text = false;  // an element is several of the words
  std::optional<Range> range{};
};

struct Table {
  std::optional<int64_t> width{};       // if the model demands one
  std::map<int64_t, Column> columns{};  // a map or a list has one column
};

// One for each of the model's inputs.
std::vector<Table> find_tables(const Model& model);

}  // namespace tools
