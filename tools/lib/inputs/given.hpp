// Inputs from a user's file.
#pragma once

#include <filesystem>
#include <set>
#include <string>

#include "model/model.hpp"

namespace tools {

class InputFile {
 public:
  // Throws Error.
  explicit InputFile(std::filesystem::path file);

  [[nodiscard]] const std::filesystem::path& path() const { return file_; }

  // Whether it has an array for any of the model's inputs.
  [[nodiscard]] bool serves(const Model& model) const;

  // A value for each input, then for the overridable initializers that it has arrays for.
  // Throws Error if an input is missing or has the wrong type. Shapes are the runtime's to check.
  Values inputs_for(const Model& model);

  // Throws Error if no model has taken one of the arrays.
  void check_all_used() const;

 private:
  [[nodiscard]] const Value* find(const std::string& name) const;
  [[nodiscard]] std::string array_name(const Model& model, const Port& port) const;
  Value take_map(const Port& port);
  Tensor take(const Value& array, const Port& port);

  std::filesystem::path file_;
  Values arrays_;
  std::set<std::string> used_;
};

}  // namespace tools
