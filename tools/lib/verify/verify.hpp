// Checks a package against its full build, onnxruntime or expected results.
#pragma once

#include "runner/workloads.hpp"
#include "verify/check.hpp"

namespace tools {

struct VerifyRequest {
  std::filesystem::path package;
  std::filesystem::path reference;
  std::filesystem::path toolchain;
  ModelOptions models;
  EarlierModels earlier;
  std::vector<std::filesystem::path> cases;
  std::vector<std::string> command;
  std::vector<std::filesystem::path> expected;
  std::string api;
  bool loads = false;
  bool allow_unverified = false;
  // Both libraries were just linked from the same objects. One instruction set then shows that the static one
  // was linked properly, and the slow ones need not run a third time.
  bool just_built = false;
  std::optional<std::string> peer;
  std::optional<double> rtol;
  std::optional<double> atol;

  // Whether the package is judged without any other runtime.
  [[nodiscard]] bool alone() const { return loads || !expected.empty(); }
  // Throws Error for options that do not go together.
  void check() const;
  [[nodiscard]] std::optional<Tolerance> tolerance() const;
};

// Throws Error if the request itself is at fault.
Findings verify(const VerifyRequest& request);

}  // namespace tools
