#include "verify/branches.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "runner/value_file.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace tools {
namespace {

// Each costs another run of the model.
constexpr size_t kMostSwitches = 8;

bool is_switch(const Value& input) {
  return input.kind == ValueKind::kTensor && input.type == WHITTLE_BOOL && input.tensors[0].bytes.size() == 1;
}

Workload with_inverted(Workload workload, size_t input, const fs::path& folder) {
  create_folder(folder);
  for (size_t guess = 0; guess < workload.job.inputs.size(); ++guess) {
    Values inputs = load_values(workload.job.inputs[guess]);
    for (char& flag : inputs[input].tensors[0].bytes) flag = flag == 0 ? 1 : 0;
    save_values(workload.job.inputs[guess] = folder / std::to_string(guess), inputs);
    workload.input_labels[guess] += fmt::format(" with {} inverted", printable(inputs[input].name));
  }
  return workload;
}

}  // namespace

void add_other_branches(std::vector<Workload>& workloads, const Setup& complete, const fs::path& folder) {
  for (size_t given = 0, count = workloads.size(); given < count; ++given) {
    const Workload workload = workloads[given];
    if (!workload.generated() || workload.job.inputs.empty()) continue;
    const Values inputs = load_values(workload.job.inputs[0]);
    if (std::ranges::none_of(inputs, is_switch) || !has_branches(read_model(workload.job.model))) continue;
    for (size_t input = 0, tried = 0; input < inputs.size() && tried < kMostSwitches; ++input) {
      if (!is_switch(inputs[input])) continue;
      const fs::path home = folder / fmt::format("{}-{}", given, tried++);
      Workload other = with_inverted(workload, input, home);
      if (!run_jobs(complete.runner, {other.job}, complete.settings, home / "trial")[0].failure(other.job))
        workloads.push_back(std::move(other));
    }
  }
}

bool has_branches(const Model& model) {
  const auto has_if = [](const std::vector<Node>& nodes) {
    return std::ranges::count(nodes, "If", &Node::op) != 0;
  };
  return has_if(model.nodes) ||
         std::ranges::any_of(model.functions, [&](const auto& function) { return has_if(function.second); });
}

}  // namespace tools
