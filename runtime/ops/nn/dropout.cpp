// Dropout, which always expands: to nothing for inference, and to a random mask for training.
#include "ops/framework/operator.hpp"

#include CC_DOMAIN(ops_dropout)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_dropout);
namespace {

bool may_train(const Setup& op) {
  // Old exporters left is_test at its default of 0, and onnxruntime removes such a node all the same.
  if (op.opset() < 7) op.flag("is_test");
  const Tensor* mode = op.constant(2);
  return op.has(2) && (mode == nullptr || mode->count() != 1 || *mode->data<bool>());
}

// Returns the result, and sets the mask of the elements that are kept.
Value* drop_at_random(Setup& op, float default_ratio, Ints seed, Value*& mask) {
  const DType real = op.type() == DType::f64 ? DType::f64 : DType::f32;
  Value* ratio = op.has(1) ? op.cast(op.input(1), DType::f64) : op.make_scalar(DType::f64, default_ratio);
  if (op.has(2)) ratio = op.emit("Where", {op.input(2), ratio, op.make_scalar(DType::f64, 0)});
  // The ratio is made a scalar, since a ratio of shape [1] would raise the rank of a scalar input.
  ratio = op.emit("Reshape", {ratio, op.make_ints({})});
  Value* draws = op.emit("RandomUniformLike", {op.input(0)}, {{"dtype", DType::f64}, {"seed", seed}});
  mask = op.emit("GreaterOrEqual", {draws, ratio});
  Value* kept_share = op.cast(op.emit("Sub", {op.make_scalar(DType::f64, 1), ratio}), real);
  Value* scaled = op.emit("Div", {op.cast(op.input(0), real), kept_share});
  return op.cast(op.emit("Where", {mask, scaled, op.make_scalar(real, 0)}), op.type());
}

}  // namespace

WHITTLE_COMPOSITE(onnx, Dropout, 1, "T|Ub:T|b",
                  "Cast Div Expand GreaterOrEqual RandomUniformLike Reshape Shape Sub Where") {
  const float ratio = op.node().get_float("ratio", 0.5F);
  const Ints seed = op.node().get_ints("seed");
  Value* result = op.input(0);
  Value* mask = nullptr;
  if (may_train(op)) {
    if (!CC_OPTIONAL(ops_dropout, "Dropout<training>")) return op.refuse(Code::not_in_package, "training");
    result = drop_at_random(op, ratio, seed, mask);
  }
  if (op.output_count() > 1 && op.node().outputs[1]->uses > 0) {
    const bool kept = true;
    if (mask == nullptr) {
      mask = op.emit("Expand",
                     {op.make_constant(Tensor(DType::boolean, {}, &kept)), op.emit("Shape", {result})});
    }
    TRY(op.result(1, op.opset() < 10 ? op.cast(mask, op.type()) : mask));
  }
  return op.result(0, result);
}

}  // namespace whittle
