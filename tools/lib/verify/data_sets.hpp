// The inputs and expected outputs of a case.
#pragma once

#include "model/model.hpp"
#include "runner/workloads.hpp"

namespace tools {

struct DataSet {
  std::string name;
  Values inputs;
  Values expected;  // in the order of the model's outputs
};

// Files go to ports by the names inside them, or by their numbers unless each has the name of another port.
// Throws Error.
std::vector<DataSet> read_data_sets(const std::filesystem::path& folder, const Model& model);

// The cases under `folders` as models with inputs, which are written into `scratch`. A broken case has none.
std::vector<Workload> workloads_of_cases(const std::vector<std::filesystem::path>& folders,
                                         const std::filesystem::path& scratch);

}  // namespace tools
