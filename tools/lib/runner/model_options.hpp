// The options -m, -i, --shape and --threads, and which inputs and shapes go with which model.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/command_line.hpp"

namespace tools {

// One model, with all that the options say about it.
struct ModelUse {
  std::filesystem::path model;
  std::vector<std::filesystem::path> inputs{};
  // The one input file was given for all models, so it counts only if it has arrays for this one.
  bool shares_inputs = false;
  std::vector<std::string> own_shapes{};
  std::vector<std::string> common_shapes{};  // given for all models, so they may name another's inputs
};

// Those of a package that is being added to.
struct EarlierModels {
  std::vector<ModelUse> found;
  std::map<std::string, std::string> missing;  // by name, each with the reason
};

struct ModelOptions {
  std::vector<std::filesystem::path> models;
  // One of these that starts with a model's path or file name and a colon is for that model alone.
  std::vector<std::filesystem::path> inputs;
  std::vector<std::string> shapes;
  std::optional<int> threads;

  void add_to(CommandLine& command_line);
  // Throws Error for a model that cannot be read, or options that do not go together.
  void check(bool with_command) const;
  // Adds the models and inputs that cc-collect --keep-inputs wrote. Throws Error if there are none.
  void add_kept(const std::filesystem::path& folder);
  // One for each distinct model. Of the inputs that name no model, a single file serves all the other models,
  // and several go to them in order. Throws Error if their numbers do not allow that.
  [[nodiscard]] std::vector<ModelUse> uses() const;
};

}  // namespace tools
