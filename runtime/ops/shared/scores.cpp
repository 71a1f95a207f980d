#include "ops/shared/scores.hpp"

#include <cmath>

#include "graph/features.hpp"

namespace whittle {
namespace {

// Winitzki's approximation of the inverse error function, which is off by up to 0.2%. Models were tested with
// onnxruntime, which uses it too.
float approximate_probit(float probability) {
  constexpr float kShape = 0.147F;
  constexpr float kPi = 3.14159265F;
  const float x = 2 * probability - 1;
  const float logarithm = std::log((1 - x) * (1 + x));
  const float middle = 2 / (kPi * kShape) + logarithm / 2;
  return std::copysign(std::sqrt(2 * (std::sqrt(middle * middle - 1 / kShape * logarithm) - middle)), x);
}

void softmax(Span<float> scores, bool skips_zeros) {
  constexpr float kNearZero = 1e-7F;
  const auto skipped = [&](float score) { return skips_zeros && std::fabs(score) <= kNearZero; };
  float largest = -kInfinity;
  for (const float score : scores) largest = skipped(score) ? largest : max(largest, score);
  float sum = 0;
  for (float& score : scores) sum += score = skipped(score) ? 0 : std::exp(score - largest);
  for (float& score : scores) score = sum != 0 ? score / sum : 0;
}

}  // namespace

Status read_transform(const Setup& op, Transform& transform) {
  TRY(op.get_choice("post_transform", "NONE|SOFTMAX|LOGISTIC|SOFTMAX_ZERO|PROBIT", transform));
  if (transform == Transform::none || transform == Transform::logistic) return {};
  const char* where = op.node().label();
  op.node().refused = transform == Transform::probit ? !WHITTLE_FEATURE(op.model(), "probit_scores", where)
                                                     : !WHITTLE_FEATURE(op.model(), "softmax_scores", where);
  return {};
}

void transform_scores(Transform transform, Span<float> scores) {
  if (CC_KEPT(features, "probit_scores") && transform == Transform::probit) {
    for (float& score : scores) score = approximate_probit(score);
  } else if (scores.size() > 1 && transform == Transform::logistic) {
    for (float& score : scores) score = 1 / (1 + std::exp(-score));
  } else if (CC_KEPT(features, "softmax_scores") && scores.size() > 1 && transform != Transform::none) {
    softmax(scores, transform == Transform::softmax_zero);
  }
}

size_t best_of(Span<const float> scores) {
  size_t best = 0;
  for (size_t at = 1; at < scores.size(); ++at) best = scores[at] > scores[best] ? at : best;
  return best;
}

Status require_features(const Setup& op, size_t index) {
  const DType type = op.type(index);
  REQUIRE(type == DType::f32 || type == DType::f64 || type == DType::i32 || type == DType::i64,
          "input %zu cannot be %s", index, name_of(type));
  return {};
}

Status features_as_floats(Call& call, size_t index, const float*& features) {
  const Tensor& x = call.in(index);
  features = x.data<float>();
  if (x.type() == DType::f32) return {};
  const int64_t count = x.count();
  float* converted = nullptr;
  TRY(call.scratch(count, converted));
  for (int64_t at = 0; at < count; ++at) {
    converted[at] =
        x.type() == DType::f64 ? static_cast<float>(x.data<double>()[at]) : static_cast<float>(x.index(at));
  }
  features = converted;
  return {};
}

Status check_rows(const Call& call, int64_t width) {
  const Shape& shape = call.in(0).shape();
  REQUIRE((shape.rank() == 1 || shape.rank() == 2) && shape.back() == width,
          "it needs rows of %zu features, not shape %s", static_cast<size_t>(width), shape.text().chars);
  return {};
}

}  // namespace whittle
