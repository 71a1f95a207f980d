// cc-verify --cases: a package against expected results in the layout of ONNX's backend tests.
//
//   CASE/model.onnx
//   CASE/test_data_set_N/input_N.pb, output_N.pb
//   CASE/data.json      optional: {"rtol": ..., "atol": ...}
//   CASE/meta.json      optional, from cc-subgraphs: the case's weight and operators
#pragma once

#include "package/package.hpp"
#include "verify/check.hpp"

namespace tools {

struct CaseOptions {
  std::vector<std::filesystem::path> folders;  // each a case, or with cases at any depth
  std::optional<int> threads;
  std::optional<double> rtol;  // instead of the cases' own
  std::optional<double> atol;
};

// Each case has a process of its own. One that is refused, crashes or hangs fails, and the rest go on.
Checks verify_cases(const Package& package, const CaseOptions& options);

}  // namespace tools
