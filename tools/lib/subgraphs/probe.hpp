// Learns the type, shape and range of every value by running the model in the full build, a few nodes at a
// time, so that only their weights and the values still needed are in memory.
#pragma once

#include <set>

#include "package/package.hpp"
#include "subgraphs/graph_writer.hpp"
#include "subgraphs/seeded.hpp"

namespace tools::subgraphs {

struct Fact {
  Value value;  // without its elements, unless they are `known`
  bool known = false;
  Range range{};
  bool from_constants = false;  // constant folding would compute it, if the model's shapes were fixed
  bool from_user = false;       // it depends on an input that the user gave, so its range is made up

  [[nodiscard]] Shape shape() const {
    return value.kind == ValueKind::kTensor ? value.tensors[0].shape : Shape();
  }
};

// There is no entry for a value inside a control-flow body that did not run.
using Facts = std::unordered_map<Id, Fact>;

// The outputs for each set of inputs. Throws Error if the package refuses the model or a run fails.
std::vector<Values> run_draft(const Package& package, const std::string& model,
                              const std::vector<Values>& inputs);

// `given` are the graph's inputs that have the user's values. Throws Error.
Facts probe(const FullModel& model, const Values& inputs, const std::set<Id>& given, const Package& full,
            bool keep_weights);

}  // namespace tools::subgraphs
