// The operators of ai.onnx.ml that select and encode features.
#include "ops/framework/operator.hpp"
#include "ops/shared/indices.hpp"
#include "ops/shared/lookup.hpp"
#include "ops/shared/pacer.hpp"

#include CC_DOMAIN(ops_ml_features)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_ml_features);
namespace {

struct Labels {
  const Tensor* keys = nullptr;
  const Tensor* values = nullptr;
};

const Tensor* first_given(const Setup& op, Span<const char* const> names) {
  for (const char* name : names) {
    if (const Tensor* elements = attribute_elements(op, name)) return elements;
  }
  return nullptr;
}

// In the first version a list of classes maps to their positions, in the direction that the input's type
// implies.
Status read_classes(const Setup& op, Labels& labels) {
  const Tensor* classes = attribute_elements(op, "classes_strings");
  REQUIRE(classes != nullptr, "attribute 'classes_strings' is missing");
  Tensor* positions = nullptr;
  TRY(op.keep(DType::i64, classes->shape(), positions));
  for (int64_t at = 0; at < classes->count(); ++at) positions->data<int64_t>()[at] = at;
  labels = op.type() == DType::string ? Labels{classes, positions} : Labels{positions, classes};
  return {};
}

// The element for a key that is not in the table.
Status read_fallback(const Setup& op, DType type, const void*& fallback) {
  static constexpr String kUnusedText{"_Unused", 7};
  static constexpr StringRef kUnused{&kUnusedText};
  // Its first bytes also read as -1 for a narrower integer type.
  static constexpr int64_t kMinusOne = -1;
  static constexpr float kFloatZero = -0.0F;
  static constexpr double kDoubleZero = -0.0;
  fallback = &kMinusOne;
  if (type == DType::string) fallback = &kUnused;
  if (type == DType::f32) fallback = &kFloatZero;
  if (type == DType::f64) fallback = &kDoubleZero;
  for (const char* name : {"default_string", "default_int64", "default_float", "default_tensor"}) {
    const Tensor* given = attribute_elements(op, name);
    if (given == nullptr || (given->type() != type && !same(name, "default_tensor"))) continue;
    REQUIRE(given->type() == type && given->count() == 1, "attribute '%s' must be one %s", name,
            name_of(type));
    fallback = given->data();
  }
  return {};
}

bool is_label(DType type) {
  return type == DType::string || type == DType::f32 || type == DType::f64 || type == DType::i16 ||
         type == DType::i32 || type == DType::i64;
}

Status read_labels(const Setup& op, Labels& labels) {
  labels = {first_given(op, {"keys_strings", "keys_int64s", "keys_floats", "keys_tensor"}),
            first_given(op, {"values_strings", "values_int64s", "values_floats", "values_tensor"})};
  if (op.opset() == 1) TRY(read_classes(op, labels));
  REQUIRE(
      labels.keys != nullptr && labels.values != nullptr && labels.keys->count() == labels.values->count(),
      "it needs as many keys as values");
  const DType type = labels.values->type();
  REQUIRE(labels.keys->type() == op.type() && is_label(op.type()) && is_label(type),
          "keys of %s cannot map an input of %s to %s", name_of(labels.keys->type()), name_of(op.type()),
          name_of(type));
  return {};
}

}  // namespace

WHITTLE_OPERATOR(ml, ArrayFeatureExtractor, 1, "Tl:T") {
  return op.bind([](Call& call) -> Status {
    const Tensor& x = call.in(0);
    const Ints indices = call.in(1).ints();
    REQUIRE(x.rank() > 0, "the input needs at least one axis");
    const int64_t features = x.shape().back();
    TRY(check_indices(call.in(1), features));
    Shape shape = x.rank() == 1 ? Shape{1} : x.shape().slice(0, x.rank() - 1);
    shape.push(call.in(1).count());
    TRY(call.allocate(0, shape));
    const size_t size = size_of(x.type());
    for (size_t at = 0, count = shape.count(); at < count; ++at) {
      const size_t source =
          at / indices.size() * features + from_start(indices[at % indices.size()], features);
      copy_bytes(call.out().data() + at * size, x.data() + source * size, size);
    }
    return {};
  });
}

WHITTLE_COMPOSITE(ml, Binarizer, 1, "T:T", "Cast Greater") {
  const DType real = op.type() == DType::f32 ? DType::f32 : DType::f64;
  Value* threshold = op.make_scalar(real, op.node().get_float("threshold", 0));
  return op.result(0, op.cast(op.emit("Greater", {op.cast(op.input(0), real), threshold}), op.type()));
}

WHITTLE_LOWERING(ml, LabelEncoder) {
  Labels labels;
  TRY(read_labels(op, labels));
  op.set_output_type(0, labels.values->type());
  return {};
}

WHITTLE_OPERATOR(ml, LabelEncoder, 1, "A:?") {
  Labels labels;
  TRY(read_labels(op, labels));
  const DType type = labels.values->type();
  const void* fallback = nullptr;
  TRY(read_fallback(op, type, fallback));
  KeyTable table;
  TRY(table.reserve(op.region(), labels.keys->count()));
  for (int64_t at = 0; at < labels.keys->count(); ++at) {
    // From version 4 the last of equal keys counts. Before that, onnxruntime takes the first.
    const bool first_counts = op.opset() == 2 || op.opset() == 3;
    if (!first_counts || table.find({labels.keys, at}) == KeyTable::kMissing)
      table.put({labels.keys, at}, at);
  }

  return op.bind([=](Call& call) -> Status {
    const Tensor& x = call.in(0);
    TRY(call.allocate(0, x.shape()));
    const size_t size = size_of(type);
    Pacer pacer(call.workers());
    for (int64_t at = 0, count = x.count(); at < count && !pacer.stop(Key{&x, at}.cost()); ++at) {
      const int64_t found = table.find({&x, at});
      const void* value = found == KeyTable::kMissing ? fallback : labels.values->data() + found * size;
      copy_bytes(call.out().data() + at * size, value, size);
    }
    return {};
  });
}

}  // namespace whittle
