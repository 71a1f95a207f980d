#include "verify/inspector.hpp"

#include "runner/value_file.hpp"
#include "support/error.hpp"

namespace tools {

NamedValues by_name(Values values) {
  NamedValues named;
  for (Value& value : values) {
    std::string name = value.name;
    named.emplace(std::move(name), std::move(value));
  }
  return named;
}

void adopt_type_if_empty(const Value& ours, Value& theirs) {
  if (theirs.kind == ValueKind::kSequence && theirs.tensors.empty()) theirs.type = ours.type;
}

Inspector::Inspector(fs::path file, const Model& model, Values inputs, std::vector<Setup> ours, Setup peer)
    : file_(std::move(file)),
      model_(model),
      inputs_(std::move(inputs)),
      lineage_(model, inputs_),
      ours_(std::move(ours)),
      peer_(std::move(peer)) {}

NamedValues Inspector::in_ours(const std::vector<std::string>& values) const {
  for (size_t side = 0;; ++side) {
    try {
      return run(ours_[side], {values}, inputs_);
    } catch (const Error&) {
      if (side + 1 == ours_.size()) throw;
    }
  }
}

NamedValues Inspector::in_peer(const std::vector<std::string>& values, const NamedValues& fed) const {
  Rewiring rewiring{values};
  Values inputs = inputs_;
  for (const auto& [name, value] : fed) {
    rewiring.fed[name] = value.type;
    inputs.push_back(value);
  }
  return run(peer_, rewiring, inputs);
}

NamedValues Inspector::run(const Setup& side, const Rewiring& rewiring, const Values& inputs) const {
  const TemporaryFolder scratch;
  const Job job{write_rewired(file_, model_, rewiring, folder_.path()), {scratch.path() / "inputs"}};
  save_values(job.inputs[0], inputs);
  const Outcome outcome = run_jobs(side.runner, {job}, side.settings, scratch.path())[0];
  if (const std::optional<Failure> failure = outcome.failure(job)) throw Error(failure->message);
  NamedValues outputs = by_name(load_values(outcome.runs.at(0).outputs));
  for (const std::string& name : rewiring.outputs) {
    if (!outputs.contains(name)) fail("an inner value was asked for and not given");
  }
  return outputs;
}

}  // namespace tools
