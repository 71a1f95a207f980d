// What a model does with an input, which tells what values and sizes are valid for it.
#pragma once

#include <map>
#include <vector>

#include "inputs/columns.hpp"
#include "model/model.hpp"

namespace tools {

enum class Role : uint8_t {
  kData,
  kPositiveData,  // goes into a root or a logarithm
  kIndex,         // picks rows of a table, as tokens do
  kPosition,      // an index that counts up
  kMask,
  kLength,  // of the sequences in another input
  kSampleRate,
};

struct Usage {
  Role role = Role::kData;
  std::optional<int64_t> table_size{};    // the size of the smallest table that the input indexes
  std::map<int64_t, int64_t> required{};  // sizes that weights demand, by axis; -1 is the last axis
  bool convolved = false;
  bool classical = false;  // the model has operators of ai.onnx.ml
  bool may_pad = true;     // a mask may end in zeros
  Table table{};
};

// One for each of the model's inputs.
std::vector<Usage> find_usage(const Model& model);

// Whether the name has one of the words in it, in either letter case.
bool mentions(std::string_view name, std::initializer_list<std::string_view> words);

}  // namespace tools
