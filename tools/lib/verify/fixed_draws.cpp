#include "verify/fixed_draws.hpp"

#include <algorithm>

#include "runner/value_file.hpp"

namespace tools {
namespace {

// Whether a random node reads its operand's values. The Random* operators use only its shape, or have none.
bool draws_from_elements(const Node& node) { return !node.op.starts_with("Random"); }

}  // namespace

std::optional<FixedDraws> fix_draws(const Inspector& inspector, const fs::path& file, const Model& model,
                                    const fs::path& folder) {
  const Lineage& lineage = inspector.lineage();
  std::vector<std::string> wanted;
  for (const Port& port : model.outputs) {
    if (lineage.of(port.name).random) wanted.push_back(port.name);
  }
  std::vector<std::string> draws = lineage.upstream(wanted);
  std::erase_if(draws, [&](const std::string& name) { return !lineage.of(name).drawn; });
  if (draws.empty()) return std::nullopt;
  for (const std::string& draw : draws) {
    const Node& node = *lineage.of(draw).node;
    if (draws_from_elements(node)) std::ranges::copy(lineage.needs(node), std::back_inserter(wanted));
  }

  Rewiring rewiring;
  Values inputs = inspector.inputs();
  for (auto& [name, value] : inspector.in_ours(draws))
    rewiring.fed[name] = inputs.emplace_back(std::move(value)).type;
  const Model fixed = read_model(write_rewired(file, model, rewiring, folder));
  const Lineage without_draws(fixed, inputs);
  for (const std::string& name : wanted) {
    const Origin& origin = without_draws.of(name);
    if (!origin.exact && !origin.constant && !origin.random &&
        std::ranges::count(rewiring.outputs, name) == 0)
      rewiring.outputs.push_back(name);
  }
  if (rewiring.outputs.empty()) return std::nullopt;
  const Job job{write_rewired(file, model, rewiring, folder), {folder / "inputs"}};
  save_values(job.inputs[0], inputs);
  return FixedDraws{{"", job, {""}}, rewiring.outputs};
}

}  // namespace tools
