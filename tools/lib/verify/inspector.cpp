#include "verify/inspector.hpp"

#include <algorithm>

#include "runner/value_file.hpp"
#include "support/error.hpp"
#include "values/maps.hpp"
#include "verify/allowance.hpp"

namespace tools {

void adopt_type_if_empty(const Value& ours, Value& theirs) {
  if (theirs.kind == ValueKind::kSequence && theirs.tensors.empty()) theirs.type = ours.type;
  // Without a map, onnxruntime has no keys to show.
  const bool has_none = theirs.kind == ValueKind::kSequence
                            ? theirs.tensors.empty()
                            : theirs.kind == ValueKind::kMapSequence && map_count(theirs) == 0;
  if (has_none && ours.kind == ValueKind::kMapSequence && map_count(ours) == 0) theirs = ours;
}

Inspector::Inspector(fs::path file, const Model& model, Values inputs, std::vector<Setup> ours, Setup peer,
                     const std::optional<Tolerance>& tolerance)
    : file_(std::move(file)),
      model_(model),
      inputs_(std::move(inputs)),
      lineage_(model, inputs_),
      ours_(std::move(ours)),
      peer_(std::move(peer)),
      tolerance_(tolerance) {}

NamedValues Inspector::in_ours(const std::vector<std::string>& values) const {
  for (size_t side = 0;; ++side) {
    try {
      return run(ours_[side], {values}, inputs_);
    } catch (const Error&) {
      if (side + 1 == ours_.size()) throw;
    }
  }
}

Cut Inspector::quantized_before(const std::vector<std::string>& values) const {
  Cut cut;
  for (const std::string& name : lineage_.upstream(values)) {
    const Origin& origin = lineage_.of(name);
    const Node& node = *origin.node;
    const bool inside = quantizes_dynamically(node) && !quantizes(node) && !origin.constant;
    if (!inside && (origin.step == 0 || !quantizes(node))) continue;
    // The three outputs of DynamicQuantizeLinear depend on each other, and the operators that include one do
    // not show them. So the cut is at the input instead.
    const std::string& value = quantizes_dynamically(node) ? node.inputs.at(0) : name;
    if (lineage_.of(value).node != nullptr) cut.insert(value);
  }
  return cut;
}

NamedValues Inspector::in_peer(const std::vector<std::string>& values) const {
  return run(peer_, {values}, inputs_);
}

Inspection Inspector::compare(std::vector<std::string> values, const Cut& cut) const {
  Cut wanted = cut;
  wanted.insert(values.begin(), values.end());
  values = lineage_.upstream({wanted.begin(), wanted.end()});
  std::erase_if(values, [&](const std::string& name) { return !wanted.contains(name); });
  const NamedValues ours = in_ours(values);
  Inspection inspection{in_peer(values, cut, ours), {}};
  const Lineage in_parts = lineage_with(cut);
  for (const std::string& name : values) {
    const std::vector<Difference> found =
        compare_by_origin(ours.at(name), inspection.theirs.at(name), in_parts.of(name), tolerance_);
    if (!found.empty()) inspection.differences.emplace_back(name, found[0]);
  }
  return inspection;
}

NamedValues Inspector::in_peer(const std::vector<std::string>& values, const Cut& cut,
                               const NamedValues& ours) const {
  Rewiring rewiring;
  Values inputs = inputs_;
  for (const std::string& name : values) {
    rewiring.outputs.push_back(cut.contains(name) ? replaced_name(name) : name);
    if (cut.contains(name)) rewiring.fed[name] = inputs.emplace_back(ours.at(name)).type;
  }
  NamedValues results = run(peer_, rewiring, inputs);
  NamedValues theirs;
  for (size_t i = 0; i < values.size(); ++i) {
    Value& value = theirs[values[i]] = std::move(results.at(rewiring.outputs[i]));
    value.name = values[i];
    adopt_type_if_empty(ours.at(values[i]), value);
  }
  return theirs;
}

NamedValues Inspector::run(const Setup& side, const Rewiring& rewiring, const Values& inputs) const {
  const TemporaryFolder scratch;
  const Job job{write_rewired(file_, model_, rewiring, folder_.path()), {scratch.path() / "inputs"}};
  save_values(job.inputs[0], inputs);
  const Outcome outcome = run_jobs(side.runner, {job}, side.settings, scratch.path())[0];
  if (const std::optional<Failure> failure = outcome.failure(job)) throw Error(failure->message);
  NamedValues outputs;
  for (Value& value : load_values(outcome.runs.at(0).outputs)) std::swap(outputs[value.name], value);
  for (const std::string& name : rewiring.outputs) {
    if (!outputs.contains(name)) fail("an inner value was asked for and not given");
  }
  return outputs;
}

}  // namespace tools
