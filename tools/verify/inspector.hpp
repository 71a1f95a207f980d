// Looks at the values inside one run of a model, on our side and on the peer's.
#pragma once

#include <map>
#include <optional>

#include "model/lineage.hpp"
#include "model/rewire.hpp"
#include "runner/jobs.hpp"
#include "support/files.hpp"

namespace tools {

using NamedValues = std::map<std::string, Value>;

NamedValues by_name(Values values);

// onnxruntime does not tell the element type of an empty sequence.
void adopt_type_if_empty(const Value& ours, Value& theirs);

// A runtime, and how models are run in it.
struct Setup {
  Runner runner;
  RunSettings settings;
};

class Inspector {
 public:
  // `ours` is the package, then any full build: a cut graph may need gates that the package lacks.
  Inspector(fs::path file, const Model& model, Values inputs, std::vector<Setup> ours, Setup peer);

  [[nodiscard]] const Lineage& lineage() const { return lineage_; }

  // Each runs the model with just these values as its outputs, and throws Error if it cannot.
  [[nodiscard]] NamedValues in_ours(const std::vector<std::string>& values) const;
  // The tensors in `fed` replace what their nodes make, which is then called replaced_name(NAME).
  [[nodiscard]] NamedValues in_peer(const std::vector<std::string>& values,
                                    const NamedValues& fed = {}) const;

 private:
  [[nodiscard]] NamedValues run(const Setup& side, const Rewiring& rewiring, const Values& inputs) const;

  fs::path file_;
  const Model& model_;
  Values inputs_;
  Lineage lineage_;
  std::vector<Setup> ours_;
  Setup peer_;
  TemporaryFolder folder_;
};

}  // namespace tools
