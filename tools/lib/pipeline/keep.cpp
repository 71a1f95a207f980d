#include "pipeline/keep.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "codegen/gate_records.hpp"
#include "package/operators.hpp"
#include "support/files.hpp"
#include "support/report.hpp"

namespace tools::build {
namespace {

// A gate such as Conv<f32> can be reached only through its base gate, Conv, so keep that too.
void add_with_base(const stats::Gate& gate, const Gates& all, Gates& kept) {
  kept.insert(gate);
  if (const stats::Gate base{gate.domain, base_name(gate.name)}; all.contains(base)) kept.insert(base);
}

}  // namespace

Gates all_gates(const Package& instrumented) {
  Gates all;
  for (const Binary& binary : instrumented.binaries) {
    all.merge(codegen::gates_in_object(MappedFile(instrumented.root / binary.path).bytes()));
  }
  return all;
}

Gates kept_gates(const std::vector<std::string>& patterns, const Package& instrumented) {
  const Gates all = all_gates(instrumented);
  Gates kept;
  const auto keep = [&](const std::vector<std::string>& list, const std::string& where) {
    for (const std::string& pattern : list) {
      for (const stats::Gate& gate : matching_gates(pattern, all, where)) add_with_base(gate, all, kept);
    }
  };
  // A refusal names an operator with its ONNX domain, so that name has to work here too.
  const std::map<std::string, Operator> operators = operators_of(instrumented);
  std::vector<std::string> of_gates = patterns;
  for (std::string& pattern : of_gates) {
    if (const auto named = operators.find(pattern); named != operators.end()) pattern = named->second.gate;
  }
  keep(of_gates, instrumented.manifest.value_or(Manifest()).project);

  // needs.json maps patterns to lists of patterns. If a kept gate matches a key, the gates that match its
  // list are kept too.
  const fs::path file = instrumented.root / "share/whittle/needs.json";
  std::map<std::string, std::vector<std::string>> needs;
  if (fs::exists(file)) Json::parse(read_file(file)).get_to(needs);
  const auto applies = [&](const auto& need) {
    return std::ranges::any_of(kept, [&](const stats::Gate& gate) { return gate_matches(need.first, gate); });
  };
  for (auto need = std::ranges::find_if(needs, applies); need != needs.end();
       need = std::ranges::find_if(needs, applies)) {
    keep(need->second, "the project, though " + need->first + " expands into it");
    needs.erase(need);
  }
  return kept;
}

}  // namespace tools::build
