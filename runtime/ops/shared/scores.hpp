// What the classifiers and regressors of ai.onnx.ml share: their rows of features, and what they do to
// scores.
#pragma once

#include "ops/framework/setup.hpp"

namespace whittle {

// The values are the numbers that TreeEnsemble's attribute uses.
enum class Transform : uint8_t { none, softmax, logistic, softmax_zero, probit };

// Passes the gate `softmax_scores` or `probit_scores` if the transform needs it.
Status read_transform(const Setup& op, Transform& transform);

// Transforms a row of scores as onnxruntime does, which of a single score takes only the probit.
void transform_scores(Transform transform, Span<float> scores);

// The position of the first largest score.
size_t best_of(Span<const float> scores);

// Fails unless the input is f32, f64, i32 or i64.
Status require_features(const Setup& op, size_t index = 0);
// The elements of such an input as f32, converted into scratch memory if they are not.
Status features_as_floats(Call& call, size_t index, const float*& features);
// Fails unless input 0 is one row, or a matrix, of `width` features.
Status check_rows(const Call& call, int64_t width);

}  // namespace whittle
