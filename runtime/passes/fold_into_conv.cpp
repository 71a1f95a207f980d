// Folds what scales or shifts each channel of a Conv's or ConvTranspose's result into its weights and bias:
// BatchNormalization, and Mul or Add with a constant.
#include <cc/gates.h>

#include "passes/batch_norm.hpp"
#include "passes/rewriter.hpp"

#include CC_DOMAIN(passes)

namespace whittle {
namespace {

constexpr float kLargestScale = 1e6F;
constexpr bool kTransposed = CC_KEPT(passes, "fold_into_conv.transposed");

// The weights as runs, each of which adds to one channel of the result.
struct Runs {
  int64_t count;
  int64_t length;
  int64_t channels;
  // For a ConvTranspose, whose weights are [inputs, channels of a group, kernel...]: the runs and the
  // channels of a group.
  int64_t group_runs = 0;
  int64_t group_channels = 0;

  int64_t channel_of(int64_t run) const {
    return kTransposed && group_runs != 0 ? run / group_runs * group_channels + run % group_channels : run;
  }
};

// Has no channels if the weights do not fit the groups.
Runs runs_of(const Node& conv, const Shape& weights) {
  if (!kTransposed || conv.is("Conv")) return {weights[0], weights.count(1), weights[0]};
  const int64_t groups = conv.get_int("group", 1);
  if (groups <= 0 || weights.count() == 0 || weights[0] % groups != 0) return {};
  return {weights.count(0, 2), weights.count(2), groups * weights[1], weights.count(0, 2) / groups,
          weights[1]};
}

// Whether the constant varies only along the channels when it is broadcast to a tensor of this rank.
bool follows_channels(const Tensor& constant, int rank, int64_t channels) {
  return constant.rank() <= rank && (constant.count() == 1 || (constant.count() == channels &&
                                                               constant.shape().back(rank - 2) == channels));
}

// Whether the terms of the sums stay finite when each channel is scaled. Otherwise infinite terms of both
// signs could sum to NaN, where scaling the sum gives a number or an infinity. The inputs are not known, so a
// scale far beyond those of trained models is not folded at all.
bool stays_finite(const Node& conv, const Runs& runs, FunctionRef<float(int64_t)> scale_of) {
  const float* weights = conv.constant(1)->data<float>();
  const float* bias = conv.input(2) != nullptr ? conv.constant(2)->data<float>() : nullptr;
  for (int64_t run = 0; run < runs.count; ++run) {
    const int64_t channel = runs.channel_of(run);
    const float scale = __builtin_fabsf(scale_of(channel));
    if (scale <= 1) continue;
    if (scale > kLargestScale) return false;
    float largest = bias != nullptr ? __builtin_fabsf(bias[channel]) : 0;
    for (const float weight : Span(weights + run * runs.length, runs.length))
      largest = max(largest, __builtin_fabsf(weight));
    if (!__builtin_isfinite(largest * scale)) return false;
  }
  return true;
}

// Gives the node a private copy of this constant input, and returns its data, or null if memory ran out. The
// old value is never modified, but its buffer is taken over if nothing else uses it.
float* own_input(Rewriter& rewriter, Node& node, size_t index) {
  Value* old = node.input(index);
  if (!rewriter.check(old->fetch())) return nullptr;
  node.set_input(rewriter.region, index, rewriter.graph.add_constant(*old->constant));
  old->free_if_unused();
  Tensor& tensor = *node.input(index)->constant;
  return rewriter.check(tensor.make_private(&rewriter.region.heap())) ? tensor.data<float>() : nullptr;
}

}  // namespace

bool fold_into_conv(Rewriter& rewriter, Node& node) {
  BatchNorm norm;
  const bool normalizes = norm.match(node);
  const bool multiplies = is_plain(node, "Mul");
  if (!normalizes && !multiplies && !is_plain(node, "Add")) return false;
  Value* result = node.input(normalizes || node.constant(1) != nullptr ? 0 : 1);
  Node* conv = sole_producer(result, "Conv");
  if (kTransposed && conv == nullptr) conv = sole_producer(result, "ConvTranspose");
  if (conv == nullptr || conv->constant_shape(1) == nullptr || conv->constant_shape(1)->rank() < 3)
    return false;
  const Shape shape = *conv->constant_shape(1);
  const Runs runs = runs_of(*conv, shape);
  const int64_t channels = runs.channels;
  if (conv->input(2) != nullptr && (conv->constant(2) == nullptr || conv->constant(2)->count() != channels))
    return false;
  const Tensor* operand = normalizes ? nullptr : node.constant(node.input(0) == result ? 1 : 0);
  if (normalizes ? norm.channels() != channels
                 : operand == nullptr || !follows_channels(*operand, shape.rank(), channels))
    return false;

  if (channels == 0 || !rewriter.afford(shape.count() * sizeof(float) + channels * sizeof(float)) ||
      !rewriter.check(conv->input(1)->fetch())) {
    return false;
  }

  const auto given = [&](int64_t channel) {
    return operand->data<float>()[operand->count() == 1 ? 0 : channel];
  };
  const auto scale_of = [&](int64_t channel) {
    return normalizes ? norm.scale(channel) : multiplies ? given(channel) : 1;
  };
  if (!stays_finite(*conv, runs, scale_of) ||
      (runs.group_runs != 0 && !CC_OPTIONAL(passes, "fold_into_conv.transposed")))
    return false;

  if (conv->input(2) == nullptr) {
    Value* zeros = rewriter.make_constant({channels});
    if (zeros == nullptr) return false;
    zero_bytes(zeros->constant->data(), zeros->constant->bytes());
    conv->set_input(rewriter.region, 2, zeros);
  }
  float* weights = own_input(rewriter, *conv, 1);
  float* bias = own_input(rewriter, *conv, 2);
  if (weights == nullptr || bias == nullptr) return false;
  for (int64_t channel = 0; channel < channels; ++channel) {
    bias[channel] = bias[channel] * scale_of(channel) + (normalizes   ? norm.shift(channel)
                                                         : multiplies ? 0
                                                                      : given(channel));
  }
  for (int64_t run = 0; run < runs.count; ++run) {
    const float scale = scale_of(runs.channel_of(run));
    for (float& weight : Span(weights + run * runs.length, runs.length)) weight *= scale;
  }
  return Rewriter::replace(node, result);
}

}  // namespace whittle
