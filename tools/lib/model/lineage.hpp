// Traces where each value of a model's main graph comes from, and which operations on the way keep two
// runtimes from agreeing on it exactly.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "model/model.hpp"

namespace tools {

struct Origin {
  const Node* node = nullptr;  // none for an input or an initializer
  // A guess, reliable for floats: a node's results are assumed to have the type of its first float operand.
  whittle_type type = WHITTLE_UNDEFINED;
  bool constant = true;
  bool exact = true;  // only moved or converted from inputs and constants, with no arithmetic
  bool random = false;
  bool drawn = false;   // its own node draws random numbers, not a node in a control-flow body
  bool single = false;  // it depends on floats of fewer than 64 bits
  // It depends on a choice that a rounding error can flip, such as that of ArgMax or Greater.
  bool decided = false;
  // The remaining fields describe the least precise path that leads to the value.
  double precision = 0;   // the relative spacing of the coarsest float of 16 bits or fewer that is computed
  int roundings = 0;      // how many times it was rounded to such floats
  int quantizations = 0;  // how many times it was quantized, except the last if `step` covers that
  double step = 0;        // the spacing of its possible values, if it is quantized and that is known
};

class Lineage {
 public:
  // `inputs` are those of a run, and may tell whether a Dropout is in training mode. Errors do not carry past
  // the values in `cut`, except those of narrow floats, which a runtime may hold in more precision than it
  // outputs. The model must outlive this object.
  Lineage(const Model& model, const Values& inputs, std::set<std::string> cut = {});

  [[nodiscard]] const Origin& of(const std::string& value) const;
  // The node's inputs, and the outer values that its control-flow bodies use.
  [[nodiscard]] const std::vector<std::string>& needs(const Node& node) const { return needs_[node.owner]; }
  // These values and all that they depend on, in execution order. Only the results of nodes other than
  // Constant are listed.
  [[nodiscard]] std::vector<std::string> upstream(std::vector<std::string> values) const;

 private:
  void trace(const Node& node, const std::vector<const Node*>& inner);
  [[nodiscard]] Origin as_operand(const std::string& value) const;
  [[nodiscard]] bool draws(const Node& node) const;

  std::set<std::string> cut_;
  std::unordered_map<std::string, double> scalars_;
  std::unordered_map<std::string, Origin> origins_;
  std::vector<std::vector<std::string>> needs_;
  std::vector<std::string> order_;
};

// Whether a small change of its float operands can change its result by a whole unit, or its shape.
bool decides(const Node& node);

bool quantizes(const Node& node);
// Whether it quantizes its first input by the range of that input.
bool quantizes_dynamically(const Node& node);

// Whether its result holds only elements of its first input.
bool only_moves(const Node& node);

}  // namespace tools
