// LinearClassifier and LinearRegressor of ai.onnx.ml.
#include "kernels/pairs.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/each_row.hpp"
#include "ops/shared/labels.hpp"
#include "ops/shared/scores.hpp"

#include CC_DOMAIN(ops_ml_linear)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_ml_linear);
namespace {

struct Linear {
  Span<const float> coefficients = {};
  // Empty, or one for each target.
  Span<const float> intercepts = {};
  int64_t targets = 0;
  Transform transform{};

  Status read(const Setup& op) {
    TRY(require_features(op));
    TRY(read_transform(op, transform));
    coefficients = op.node().get_floats("coefficients");
    REQUIRE(targets > 0 && !coefficients.empty() && coefficients.size() % targets == 0,
            "attribute 'coefficients' must have a row for each of %lld scores",
            static_cast<long long>(targets));
    return {};
  }

  // Writes the scores to the starts of the rows of an output with this many columns, and hands each row on.
  Status score(Call& call, size_t output, int64_t columns,
               FunctionRef<void(int64_t row, Span<float> y)> finish) const {
    const auto size = static_cast<int64_t>(coefficients.size());
    const int64_t width = size / targets;
    TRY(check_rows(call, width));
    const float* x = nullptr;
    TRY(features_as_floats(call, 0, x));
    const int64_t rows = call.in(0).shape().back(1);
    TRY(call.allocate(output, {rows, columns}));
    auto* all = call.out(output).data<float>();
    for_each_row(call, rows, size, [&](int64_t row, int /*worker*/) {
      float* y = all + row * columns;
      pair_with_each<Pairing::dot_product>(x + row * width, coefficients.begin(), width, Span(y, targets));
      for (size_t at = 0; at < intercepts.size(); ++at) y[at] += intercepts[at];
      finish(row, Span(y, columns));
    });
    return {};
  }
};

Status classify(Call& call, const Linear& linear, const Tensor& labels) {
  TRY(call.allocate(0, {call.in(0).shape().back(1)}));
  const bool decides_two = linear.targets == 1 && labels.count() == 2;
  return linear.score(call, 1, decides_two ? 2 : linear.targets, [&](int64_t row, Span<float> y) {
    put_label(labels, decides_two ? static_cast<size_t>(y[0] > 0) : best_of(y), call.out(0), row);
    if (decides_two) {
      y[1] = y[0];
      y[0] = 1 - y[0];
    }
    // Of a single score onnxruntime takes only the probit.
    if (!decides_two || linear.transform == Transform::probit) transform_scores(linear.transform, y);
  });
}

// The labels of a single score that does not have two.
const Tensor* zero_and_one(const Setup& op, DType type) {
  static constexpr int64_t kNumbers[] = {0, 1};
  static constexpr String kDigits[] = {{"0", 1}, {"1", 1}};
  static constexpr StringRef kTexts[] = {{&kDigits[0]}, {&kDigits[1]}};
  return op.model().keep(
      Tensor(type, {2}, type == DType::string ? static_cast<const void*>(kTexts) : kNumbers));
}

}  // namespace

WHITTLE_LOWERING(ml, LinearClassifier) { return type_label_output(op, "classlabels_ints"); }

WHITTLE_OPERATOR(ml, LinearClassifier, 1, "A:?f", kCostly, "probit_scores softmax_scores") {
  const Tensor* labels = nullptr;
  TRY(read_class_labels(op, "classlabels_ints", labels));
  // It says how the model was trained, and does not change the result.
  static_cast<void>(op.flag("multi_class"));
  Linear linear{.intercepts = op.node().get_floats("intercepts")};
  linear.targets =
      linear.intercepts.empty() ? labels->count() : static_cast<int64_t>(linear.intercepts.size());
  REQUIRE(linear.targets <= labels->count(), "it has fewer class labels than intercepts");
  TRY(linear.read(op));
  if (linear.targets > 1 || labels->count() == 2)
    return op.bind([=](Call& call) { return classify(call, linear, *labels); });
  labels = zero_and_one(op, labels->type());
  return op.bind([=](Call& call) -> Status {
    TRY(call.allocate(0, {call.in(0).shape().back(1)}));
    return linear.score(call, 1, 1, [&](int64_t row, Span<float> y) {
      put_label(*labels, y[0] > 0 ? 1 : 0, call.out(0), row);
      transform_scores(linear.transform, y);
    });
  });
}

WHITTLE_OPERATOR(ml, LinearRegressor, 1, "A:f", kCostly, "probit_scores softmax_scores") {
  Linear linear{.intercepts = op.node().get_floats("intercepts"), .targets = op.node().get_int("targets", 1)};
  // As in onnxruntime, intercepts count only if every target has one.
  if (linear.intercepts.size() != static_cast<uint64_t>(linear.targets)) linear.intercepts = {};
  TRY(linear.read(op));
  return op.bind([linear](Call& call) {
    return linear.score(call, 0, linear.targets,
                        [&](int64_t /*row*/, Span<float> y) { transform_scores(linear.transform, y); });
  });
}

}  // namespace whittle
