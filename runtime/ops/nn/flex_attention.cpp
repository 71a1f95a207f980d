// Attention whose scores and probabilities pass through graphs of the model's own. It expands into products
// and a Softmax, with those graphs spliced in between.
#include <cmath>

#include "ops/framework/operator.hpp"

#include CC_DOMAIN(ops_flex_attention)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_flex_attention);
namespace {

Value* dims(Setup& op, Value* value, int from, int to) {
  return op.emit("Shape", {value}, {{"start", from}, {"end", to}});
}

// Multiplies each head of `left` by the head of `right` that its group shares. A group's rows are stacked, so
// `right` is never repeated.
Value* grouped_product(Setup& op, Value* left, Value* right) {
  const auto reshape = [&](Value* value, Span<Value* const> parts) {
    return op.emit("Reshape", {value, op.emit("Concat", parts, {{"axis", 0}})}, {{"allowzero", 1}});
  };
  Value* group = op.emit("Div", {dims(op, left, 1, 2), dims(op, right, 1, 2)});
  Value* rows = op.emit("Mul", {group, dims(op, left, 2, 3)});
  Value* stacked = reshape(left, {dims(op, right, 0, 2), rows, dims(op, left, 3, 4)});
  return reshape(op.emit("MatMul", {stacked, right}), {dims(op, left, 0, 3), dims(op, right, 3, 4)});
}

Status modify(Setup& op, const char* name, DType type, Value*& value) {
  if (op.node().attribute(name, Attribute::Kind::graph) == nullptr) return {};
  TRY(op.splice(name, value));
  value = op.cast(value, type);
  return {};
}

}  // namespace

WHITTLE_COMPOSITE(preview, FlexAttention, 1, "TTT:T",
                  "Cast Concat Div MatMul Mul Reshape Shape Softmax Sqrt Transpose") {
  const DType wide = op.type() == DType::f64 ? DType::f64 : DType::f32;
  REQUIRE(op.type() == wide || is_half(op.type()), "its inputs cannot be %s", name_of(op.type()));
  DType precision = wide;
  TRY(op.get_type("softmax_precision", precision));

  Value* query = op.cast(op.input(0), wide);
  Value* keys = op.emit("Transpose", {op.cast(op.input(1), wide)}, {{"perm", Ints{0, 1, 3, 2}}});
  if (const float scale = op.node().get_float("scale", NAN); !std::isnan(scale)) {
    query = op.emit("Mul", {query, op.make_scalar(wide, scale)});
  } else {
    query = op.emit("Div", {query, op.emit("Sqrt", {op.cast(dims(op, query, 3, 4), wide)})});
  }
  Value* weights = op.cast(grouped_product(op, query, keys), precision);
  TRY(modify(op, "score_mod", precision, weights));
  weights = op.emit("Softmax", {weights});
  TRY(modify(op, "prob_mod", precision, weights));
  return op.result(0, op.cast(grouped_product(op, weights, op.cast(op.input(2), precision)), op.type()));
}

}  // namespace whittle
