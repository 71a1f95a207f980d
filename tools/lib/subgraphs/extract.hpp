// Adds the pieces of one model to a suite.
#pragma once

#include "inputs/given.hpp"
#include "inputs/shapes.hpp"
#include "subgraphs/suite.hpp"

namespace tools::subgraphs {

struct Settings {
  Package full;
  FixedShapes shapes;
  std::vector<InputFile> input_files;
  bool keep_weights = false;
};

struct Extraction {
  std::string error{};  // why the model could not be cut
  size_t cases = 0;
  size_t added = 0;
  std::vector<std::string> skipped{};
};

// Throws Error only if the suite cannot be read or written.
Extraction extract(const std::filesystem::path& model, const Source& source, Settings& settings,
                   Suite& suite);

}  // namespace tools::subgraphs
