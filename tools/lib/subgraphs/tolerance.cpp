#include "subgraphs/tolerance.hpp"

#include <algorithm>
#include <cmath>

#include "values/element_type.hpp"

namespace tools::subgraphs {

Tolerance tolerance_for(const Piece& piece, const Values& outputs) {
  bool quantizes = false;
  for (const size_t node : piece.nodes) {
    const std::string& op = piece.view->node(node).op;
    quantizes |= op.starts_with("QLinear") || op == "QGemm" || op == "DynamicQuantizeLSTM" ||
                 op == "DynamicQuantizeMatMul" || (piece.nodes.size() > 1 && op.ends_with("QuantizeLinear"));
  }
  Tolerance tolerance{.relative = 1e-3, .absolute = 1e-7};
  for (const Value& value : outputs) {
    if (value.tensors.empty()) continue;
    const ElementType& type = element_type(value.type);
    if (type.is_integer() && type.bits <= 8 && quantizes)
      tolerance.absolute = std::max(tolerance.absolute, 1.0);
    std::vector<double> sizes;
    for (size_t i = 0; type.family == Family::kFloat && i < number_count(value.tensors[0]); ++i) {
      const auto size = static_cast<double>(std::abs(number_at(value.tensors[0], i)));
      if (size > 0 && size < 1e30) sizes.push_back(size);
    }
    if (sizes.empty()) continue;
    std::ranges::sort(sizes);
    const double fraction = quantizes ? 0.25 : type.bits < 32 ? 2e-2 : 1e-4;
    tolerance.absolute = std::max(tolerance.absolute, sizes[sizes.size() / 2] * fraction);
    if (type.bits < 32) tolerance.relative = 1e-2;
  }
  return tolerance;
}

}  // namespace tools::subgraphs
