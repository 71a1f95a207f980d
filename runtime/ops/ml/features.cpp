// The operators of ai.onnx.ml that select and encode features.
#include "ops/framework/operator.hpp"
#include "ops/shared/indices.hpp"
#include "ops/shared/lookup.hpp"
#include "ops/shared/pacer.hpp"
#include "ops/shared/reals.hpp"
#include "ops/shared/scores.hpp"
#include "platform/system.hpp"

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

// Of equal keys the last counts, or else the first.
Status bind_mapping(const Setup& op, Labels labels, bool first_counts) {
  const DType type = labels.values->type();
  const void* fallback = nullptr;
  TRY(read_fallback(op, type, fallback));
  KeyTable table;
  TRY(table.reserve(op.region(), labels.keys->count()));
  for (int64_t at = 0; at < labels.keys->count(); ++at) {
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

// A float is looked up without its fraction.
int64_t find_category(const KeyTable& categories, const Tensor& x, int64_t at) {
  if (!is_real(x.type())) return categories.find({&x, at});
  const double real = real_at(x, at);
  const auto whole = from_real<int64_t>(real);
  const Tensor key(DType::i64, {}, &whole);
  return __builtin_isfinite(real) ? categories.find({&key}) : KeyTable::kMissing;
}

Status encode_one_hot(Call& call, const KeyTable& categories, int64_t width, bool allows_unknown) {
  const Tensor& x = call.in(0);
  Shape shape = x.shape();
  shape.push(width);
  TRY(call.allocate(0, shape));
  auto* y = call.out().data<float>();
  zero_bytes(y, call.out().bytes());
  Pacer pacer(call.workers());
  for (int64_t at = 0, count = x.count(); at < count && !pacer.stop(Key{&x, at}.cost()); ++at) {
    const int64_t found = find_category(categories, x, at);
    if (found != KeyTable::kMissing) {
      y[at * width + found] = 1;
    } else if (!allows_unknown && x.type() == DType::string) {
      const String text = x.data<StringRef>()[at].get();
      return invalid("'%.*s' is an unknown category", static_cast<int>(min(text.size, 80)), text.data);
    } else if (!allows_unknown) {
      char number[32];
      platform::print_real(number, sizeof(number), "%.*g", 17,
                           is_real(x.type()) ? real_at(x, at) : static_cast<double>(x.index(at)));
      return invalid("%s is an unknown category", number);
    }
  }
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
  // From version 4 the last of equal keys counts. Before that, onnxruntime takes the first.
  return bind_mapping(op, labels, op.opset() == 2 || op.opset() == 3);
}

WHITTLE_LOWERING(ml, CategoryMapper) {
  op.set_output_type(0, op.type() == DType::string ? DType::i64 : DType::string);
  return {};
}

WHITTLE_OPERATOR(ml, CategoryMapper, 1, "A:?") {
  const Tensor* strings = attribute_elements(op, "cats_strings");
  const Tensor* integers = attribute_elements(op, "cats_int64s");
  REQUIRE(strings != nullptr && integers != nullptr && strings->type() == DType::string &&
              integers->type() == DType::i64 && strings->count() == integers->count(),
          "it needs as many strings as integers");
  const bool from_text = op.type() == DType::string;
  REQUIRE(from_text || op.type() == DType::i64, "input 0 cannot be %s", name_of(op.type()));
  return bind_mapping(op, from_text ? Labels{strings, integers} : Labels{integers, strings}, false);
}

WHITTLE_OPERATOR(ml, OneHotEncoder, 1, "A:f") {
  const bool from_text = op.type() == DType::string;
  if (!from_text) TRY(require_features(op));
  const Tensor* strings = attribute_elements(op, "cats_strings");
  const Tensor* integers = attribute_elements(op, "cats_int64s");
  const Tensor* known = strings != nullptr && strings->count() > 0 ? strings : integers;
  REQUIRE(known != nullptr && known->count() > 0, "it has no categories");
  KeyTable categories;
  TRY(categories.reserve(op.region(), known->count()));
  // As in onnxruntime, categories of the other kind than the input match nothing.
  const int64_t width = known->count();
  for (int64_t at = 0; at < width && known->type() == (from_text ? DType::string : DType::i64); ++at)
    categories.put({known, at}, at);
  const bool allows_unknown = op.flag("zeros", true);
  return op.bind([=](Call& call) { return encode_one_hot(call, categories, width, allows_unknown); });
}

}  // namespace whittle
