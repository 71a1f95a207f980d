// Reads the inner values of a model's run, in our runtime and in the peer. A cut is a set of inner values at
// which the model is split: the peer continues from our tensors there, so that earlier errors do not carry
// over.
#pragma once

#include <map>
#include <optional>
#include <set>

#include "compare/compare.hpp"
#include "model/lineage.hpp"
#include "model/rewire.hpp"
#include "runner/jobs.hpp"
#include "support/files.hpp"

namespace tools {

using NamedValues = std::map<std::string, Value>;
using Cut = std::set<std::string>;

// onnxruntime does not tell the element type of an empty sequence.
void adopt_type_if_empty(const Value& ours, Value& theirs);

// A runtime, and how models are run in it.
struct Setup {
  Runner runner;
  RunSettings settings;
};

struct Inspection {
  NamedValues theirs;
  std::vector<std::pair<std::string, Difference>> differences;  // by value, in the order of computing
};

class Inspector {
 public:
  // `ours` lists the package and then the full build, if there is one. The full build is the fallback, since
  // a model with other outputs may need gates that the package lacks.
  Inspector(fs::path file, const Model& model, Values inputs, std::vector<Setup> ours, Setup peer,
            const std::optional<Tolerance>& tolerance);

  [[nodiscard]] const Lineage& lineage() const { return lineage_; }

  // The quantized values that `values` depend on. They are good places to cut, since that undoes few fusions.
  [[nodiscard]] Cut quantized_before(const std::vector<std::string>& values) const;

  // These run the model with `values` as its outputs, and throw Error if they cannot.
  [[nodiscard]] NamedValues in_ours(const std::vector<std::string>& values) const;
  [[nodiscard]] NamedValues in_peer(const std::vector<std::string>& values) const;
  // Compares these values and those of the cut. At the cut, the peer goes on with our tensors instead of its
  // own, so that no error is carried across it.
  [[nodiscard]] Inspection compare(std::vector<std::string> values, const Cut& cut) const;
  // The peer's results for `values`, when it continues from the tensors in `ours` at the cut.
  [[nodiscard]] NamedValues in_peer(const std::vector<std::string>& values, const Cut& cut,
                                    const NamedValues& ours) const;

  [[nodiscard]] const Values& inputs() const { return inputs_; }
  [[nodiscard]] Lineage lineage_with(const Cut& cut) const { return {model_, inputs_, cut}; }

 private:
  [[nodiscard]] NamedValues run(const Setup& side, const Rewiring& rewiring, const Values& inputs) const;

  fs::path file_;
  const Model& model_;
  Values inputs_;
  Lineage lineage_;
  std::vector<Setup> ours_;
  Setup peer_;
  std::optional<Tolerance> tolerance_;
  TemporaryFolder folder_;
};

}  // namespace tools
