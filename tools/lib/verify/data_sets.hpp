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

// Files are matched to ports by the names stored inside them, if each file names a different port, and
// otherwise by the numbers in their file names. Throws Error.
std::vector<DataSet> read_data_sets(const std::filesystem::path& folder, const Model& model);

// Turns the cases under `folders` into workloads, whose inputs are written into `scratch`. A broken case gets
// no inputs.
std::vector<Workload> workloads_of_cases(const std::vector<std::filesystem::path>& folders,
                                         const std::filesystem::path& scratch);

}  // namespace tools
