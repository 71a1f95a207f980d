// Classification losses. Scores have the shape [batch, classes, ...], and targets the same without classes.
#include "ops/framework/operator.hpp"
#include "ops/shared/reals.hpp"

#include CC_DOMAIN(ops_losses)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_losses);
namespace {

enum class Reduction : uint8_t { mean, sum, none };

struct LikelihoodLoss {
  // Empty, or the one target that does not count.
  Ints ignored;
  Reduction reduction;

  Status operator()(Call& call) const {
    const Tensor& scores = call.in(0);
    const Tensor& targets = call.in(1);
    const Tensor& weights = call.in(2);
    REQUIRE(scores.rank() >= 2, "the scores need a batch and a class axis");
    Shape shape = scores.shape();
    shape.erase(1);
    REQUIRE(targets.shape() == shape, "the targets must have shape %s", shape.text().chars);
    const int64_t classes = scores.dim(1);
    REQUIRE(!weights.present() || weights.count() == classes, "there must be one weight for each class");
    TRY(call.allocate(0, reduction == Reduction::none ? shape : Shape()));

    const int64_t inner = shape.count(1);
    double total = 0;
    double total_weight = 0;
    for (int64_t at = 0, count = shape.count(); at < count; ++at) {
      const int64_t target = targets.index(at);
      double loss = 0;
      if (ignored.empty() || target != ignored[0]) {
        REQUIRE(target >= 0 && target < classes, "a target is not one of the classes");
        const double weight = weights.present() ? real_at(weights, target) : 1;
        loss = -weight * real_at(scores, (at / inner * classes + target) * inner + at % inner);
        total += loss;
        total_weight += weight;
      }
      if (reduction == Reduction::none) set_real(call.out(), at, loss);
    }
    if (reduction != Reduction::none)
      set_real(call.out(), 0, reduction == Reduction::mean ? total / total_weight : total);
    return {};
  }
};

}  // namespace

WHITTLE_OPERATOR(onnx, NegativeLogLikelihoodLoss, 12, "~TI|T:T") {
  TRY(require_real(op, 0));
  LikelihoodLoss loss{op.node().get_ints("ignore_index"), Reduction::mean};
  TRY(op.get_choice("reduction", "mean|sum|none", loss.reduction));
  return op.bind(loss);
}

WHITTLE_COMPOSITE(onnx, SoftmaxCrossEntropyLoss, 12, "~TI|T:T|T", "LogSoftmax NegativeLogLikelihoodLoss") {
  Value* log_probabilities = op.emit("LogSoftmax", {op.input(0)}, {{"axis", 1}});
  TRY(op.result(1, log_probabilities));
  return op.result(0, op.emit("NegativeLogLikelihoodLoss", {log_probabilities, op.input(1), op.input(2)},
                              {{"reduction", op.node().get_string("reduction", "mean")},
                               {"ignore_index", op.node().get_ints("ignore_index")}}));
}

}  // namespace whittle
