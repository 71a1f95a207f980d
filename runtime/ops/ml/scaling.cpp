// The operators of ai.onnx.ml that fill in, scale and join numeric features.
#include <cmath>

#include "ops/framework/operator.hpp"
#include "ops/shared/scores.hpp"

#include CC_DOMAIN(ops_ml_scaling)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_ml_scaling);
namespace {

constexpr Types<float, double, int32_t, int64_t> kFeatureTypes;

// As in onnxruntime, it is the length of the second axis even if there are more.
Status count_features(const Tensor& x, size_t& features) {
  REQUIRE(x.rank() > 0, "the input needs at least one axis");
  features = x.dim(min(x.rank() - 1, 1));
  return {};
}

template <class T, class Given>
Status impute(Call& call, Span<const Given> fills, Given missing) {
  const Tensor& x = call.in(0);
  size_t features = 0;
  TRY(count_features(x, features));
  TRY(call.allocate(0, x.shape()));
  // A list of another length gives its first value to all features.
  const size_t step = fills.size() == features ? 1 : 0;
  const T* from = x.data<T>();
  T* to = call.out().data<T>();
  for (const T* end = from + x.count(); from != end;) {
    for (size_t at = 0; at < features; ++at, ++from) {
      const bool is_missing = *from == missing || (std::isnan(missing) && std::isnan(*from));
      *to++ = is_missing ? static_cast<T>(fills[at * step]) : *from;
    }
  }
  return {};
}

template <class T>
Status scale(Call& call, Span<const float> offsets, Span<const float> factors) {
  using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
  const Tensor& x = call.in(0);
  size_t features = 0;
  TRY(count_features(x, features));
  for (const size_t size : {offsets.size(), factors.size()})
    REQUIRE(size == 1 || size == features, "it is for %zu features, not %zu", size, features);
  TRY(call.allocate(0, x.shape()));
  const size_t offset_step = offsets.size() == 1 ? 0 : 1;
  const size_t factor_step = factors.size() == 1 ? 0 : 1;
  const T* from = x.data<T>();
  auto* to = call.out().data<float>();
  for (const T* end = from + x.count(); from != end;) {
    for (size_t at = 0; at < features; ++at) {
      const Real centred = static_cast<Real>(*from++) - offsets[at * offset_step];
      *to++ = static_cast<float>(centred * factors[at * factor_step]);
    }
  }
  return {};
}

enum class Norm : uint8_t { max, l1, l2 };

// The standard's MAX is the largest element, not the largest magnitude.
double norm_of(Norm norm, Span<const float> row) {
  double total = norm == Norm::max ? -kInfinity : 0;
  for (const double value : row) {
    total =
        norm == Norm::max ? max(total, value) : total + (norm == Norm::l1 ? std::fabs(value) : value * value);
  }
  return norm == Norm::l2 ? std::sqrt(total) : total;
}

Status normalize(Call& call, Norm norm) {
  const Shape& shape = call.in(0).shape();
  const int64_t width = shape.back();
  TRY(check_rows(call, width));
  const float* x = nullptr;
  TRY(features_as_floats(call, 0, x));
  TRY(call.allocate(0, shape));
  auto* y = call.out().data<float>();
  for (const float* end = x + shape.count(); x != end; x += width) {
    const Span<const float> row(x, width);
    const double divisor = norm_of(norm, row);
    for (const float value : row) *y++ = divisor != 0 ? static_cast<float>(value / divisor) : value;
  }
  return {};
}

// Each input fills its number of columns, cut short or padded with zeros.
Status join(Call& call, Ints widths, int64_t total) {
  const auto rows_of = [](const Tensor& x) { return x.rank() > 1 ? x.dim(0) : 1; };
  const int64_t rows = rows_of(call.in(0));
  TRY(call.allocate(0, {rows, total}));
  auto* y = call.out().data<float>();
  zero_bytes(y, call.out().bytes());
  for (size_t index = 0; index < widths.size() && rows != 0; y += widths[index++]) {
    const Tensor& input = call.in(index);
    REQUIRE(rows_of(input) == rows, "the inputs differ in their numbers of rows");
    const int64_t given = input.count() / rows;
    const float* x = nullptr;
    TRY(features_as_floats(call, index, x));
    const size_t bytes = min(given, widths[index]) * sizeof(float);
    for (int64_t row = 0; row < rows && bytes != 0; ++row)
      copy_bytes(y + row * total, x + row * given, bytes);
  }
  return {};
}

}  // namespace

WHITTLE_OPERATOR(ml, Imputer, 1, "T:T") {
  const Span<const float> reals = op.node().get_floats("imputed_value_floats");
  const Ints integers = op.node().get_ints("imputed_value_int64s");
  const float missing_real = op.node().get_float("replaced_value_float", 0);
  const int64_t missing_integer = op.node().get_int("replaced_value_int64", 0);
  return op.dispatch(kFeatureTypes, [&]<class T>() -> Status {
    if constexpr (std::is_floating_point_v<T>) {
      REQUIRE(!reals.empty(), "attribute '%s' is missing", "imputed_value_floats");
      return op.bind([=](Call& call) { return impute<T>(call, reals, missing_real); });
    } else {
      REQUIRE(!integers.empty(), "attribute '%s' is missing", "imputed_value_int64s");
      return op.bind([=](Call& call) { return impute<T>(call, integers, missing_integer); });
    }
  });
}

WHITTLE_OPERATOR(ml, Scaler, 1, "A:f") {
  static constexpr float kNeutral[] = {0, 1};
  Span<const float> offsets = op.node().get_floats("offset");
  Span<const float> factors = op.node().get_floats("scale");
  if (offsets.empty()) offsets = {&kNeutral[0], 1};
  if (factors.empty()) factors = {&kNeutral[1], 1};
  return op.dispatch(kFeatureTypes, [&]<class T>() {
    return op.bind([=](Call& call) { return scale<T>(call, offsets, factors); });
  });
}

WHITTLE_OPERATOR(ml, Normalizer, 1, "A:f") {
  TRY(require_features(op));
  Norm norm{};
  TRY(op.get_choice("norm", "MAX|L1|L2", norm));
  return op.bind([norm](Call& call) { return normalize(call, norm); });
}

WHITTLE_OPERATOR(ml, FeatureVectorizer, 1, "A*:f") {
  const Ints widths = op.node().get_ints("inputdimensions");
  REQUIRE(widths.size() == op.input_count(), "attribute 'inputdimensions' must list a size for each input");
  int64_t total = 0;
  for (size_t index = 0; index < widths.size(); ++index) {
    TRY(require_features(op, index));
    REQUIRE(widths[index] >= 0 && widths[index] <= kMaxElements - total,
            "attribute 'inputdimensions' is out of range");
    total += widths[index];
  }
  return op.bind([=](Call& call) { return join(call, widths, total); });
}

}  // namespace whittle
