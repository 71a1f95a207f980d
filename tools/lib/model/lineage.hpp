// Where each value of a model's main graph comes from, and what on the way there keeps two runtimes from
// agreeing on it exactly.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "model/model.hpp"

namespace tools {

struct Origin {
  const Node* node = nullptr;  // none for an input or an initializer
  // A guess that is good for floats: those of a node have the type of its first float operand.
  whittle_type type = WHITTLE_UNDEFINED;
  bool constant = true;
  bool exact = true;  // it is only moved or converted from what is given
  bool random = false;
  bool drawn = false;   // its own node draws random numbers, and not in a body
  bool single = false;  // floats of less than 64 bits lead to it
  // It follows from a choice that rounding can tip, such as that of ArgMax or Greater.
  bool decided = false;
  // The rest are along the worst path to it.
  double precision = 0;   // the relative spacing of the coarsest float of 16 bits or fewer that is computed
  int roundings = 0;      // to such floats
  int quantizations = 0;  // without the last, if `step` stands for that
  double step = 0;        // between its possible values, if it is quantized and that is known
};

class Lineage {
 public:
  // `inputs` are those of a run, and may tell whether a Dropout trains. Errors are not carried past the
  // values in `cut`, but for those of narrow floats, which a runtime may keep wider than it shows them. The
  // model must outlive this.
  Lineage(const Model& model, const Values& inputs, std::set<std::string> cut = {});

  [[nodiscard]] const Origin& of(const std::string& value) const;
  // Its inputs, and the values that its bodies use.
  [[nodiscard]] const std::vector<std::string>& needs(const Node& node) const { return needs_[node.owner]; }
  // These values and all that lead to them, in the order of computing. Only those of nodes, but for Constant.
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

// Whether its result holds only elements of its first input.
bool only_moves(const Node& node);

}  // namespace tools
