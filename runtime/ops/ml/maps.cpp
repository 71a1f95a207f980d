// The operators of ai.onnx.ml that make or read maps.
#include <cstdlib>
#include <cstring>

#include "base/map.hpp"
#include "graph/features.hpp"
#include "kernels/convert.hpp"
#include "kernels/number_text.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/labels.hpp"
#include "ops/shared/lookup.hpp"
#include "ops/shared/pacer.hpp"
#include "platform/system.hpp"

#include CC_DOMAIN(ops_ml_maps)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_ml_maps);
namespace {

struct PlacedKey {
  // One of these two is the key, and the other is empty.
  int64_t number;
  String text;
  int64_t position;
};

int order_of(const PlacedKey& a, const PlacedKey& b) {
  if (a.number != b.number) return a.number < b.number ? -1 : 1;
  const size_t shared = min(a.text.size, b.text.size);
  const int order = shared != 0 ? std::memcmp(a.text.data, b.text.data, shared) : 0;
  if (order != 0 || a.text.size == b.text.size) return order;
  return a.text.size < b.text.size ? -1 : 1;
}

// Sorts i64 or string keys into `sorted`, which has room for them all, and returns the distinct ones. Of
// equal keys, the last is kept.
Span<const PlacedKey> sort_keys(const Tensor& keys, PlacedKey* sorted) {
  const size_t count = keys.count();
  if (count == 0) return {};
  for (int64_t at = 0; at < keys.count(); ++at) {
    sorted[at] = {0, {}, at};
    if (keys.type() == DType::string) {
      sorted[at].text = keys.data<StringRef>()[at].get();
    } else {
      sorted[at].number = keys.data<int64_t>()[at];
    }
  }
  std::qsort(sorted, count, sizeof(PlacedKey), [](const void* a, const void* b) {
    return order_of(*static_cast<const PlacedKey*>(a), *static_cast<const PlacedKey*>(b));
  });
  size_t last = 0;
  for (size_t at = 1; at < count; ++at) {
    if (order_of(sorted[last], sorted[at]) != 0) {
      sorted[++last] = sorted[at];
    } else {
      sorted[last].position = max(sorted[last].position, sorted[at].position);
    }
  }
  return {sorted, last + 1};
}

Status zip(Call& call, const Tensor& keys, Span<const PlacedKey> order, int64_t width) {
  const Shape& shape = call.in(0).shape();
  REQUIRE((shape.rank() == 1 || shape.rank() == 2) && shape.back() == width,
          "shape %s does not have one column for each label", shape.text().chars);
  Tensor values;
  TRY(values.allocate(call.run().memory.lasting(), DType::f32, {shape.back(1), keys.count()}));
  auto* value = values.data<float>();
  const auto* row = call.in(0).data<float>();
  for (const float* end = row + shape.count(); row != end; row += width) {
    for (const PlacedKey& key : order) *value++ = row[key.position];
  }
  return make_map(call.run().memory, keys, values, call.out());
}

Status vectorize(Call& call, const KeyTable& columns, Ints same_as) {
  const Tensor& keys = keys_of(call.in(0));
  const Tensor& values = values_of(call.in(0));
  TRY(call.allocate(0, {1, static_cast<int64_t>(same_as.size())}));
  char* y = call.out().data();
  zero_bytes(y, call.out().bytes());
  const size_t size = size_of(values.type());
  Pacer pacer(call.workers());
  for (int64_t at = 0; at < keys.count() && !pacer.stop(Key{&keys, at}.cost()); ++at) {
    const int64_t column = columns.find({&keys, at});
    if (column != KeyTable::kMissing) copy_bytes(y + column * size, values.data() + at * size, size);
  }
  for (size_t at = 0; at < same_as.size(); ++at) std::memmove(y + at * size, y + same_as[at] * size, size);
  return {};
}

Status cast_type(const Setup& op, DType& type) {
  constexpr DType kTypes[] = {DType::f32, DType::string, DType::i64};
  int choice = 0;
  TRY(op.get_choice("cast_to", "TO_FLOAT|TO_STRING|TO_INT64", choice));
  type = kTypes[choice];
  return {};
}

// Six decimals, as onnxruntime prints them, with a point whatever the locale.
Status print_fixed(const Run& run, float value, StringRef& element) {
  char text[64];
  const size_t size = platform::print_real(text, sizeof(text), "%.*f", 6, value);
  const size_t whole = __builtin_isfinite(value) ? std::strspn(text, "-0123456789") : size;
  constexpr size_t kDecimals = 6;
  char* chars = nullptr;
  TRY(run.make_string(whole == size ? size : whole + 1 + kDecimals, element, chars));
  copy_bytes(chars, text, whole);
  if (whole == size) return {};
  chars[whole] = '.';
  copy_bytes(chars + whole + 1, text + size - kDecimals, kDecimals);
  return {};
}

Status cast_value(const Run& run, const Tensor& values, int64_t from, Tensor& y, int64_t to) {
  if (values.type() == y.type()) {
    const size_t size = size_of(y.type());
    copy_bytes(y.data() + to * size, values.data() + from * size, size);
  } else if (values.type() == DType::f32) {
    const float value = values.data<float>()[from];
    if (y.type() == DType::string) return print_fixed(run, value, y.data<StringRef>()[to]);
    y.data<int64_t>()[to] = truncate<int64_t>(value);
  } else {
    const String text = values.data<StringRef>()[from].get();
    double real = 0;
    REQUIRE(y.type() == DType::i64 ? parse_number(text, false, y.data<int64_t>()[to])
                                   : parse_number(text, true, real),
            "'%.*s' is not a number", static_cast<int>(min(text.size, 40)), text.data);
    if (y.type() == DType::f32) y.data<float>()[to] = static_cast<float>(real);
  }
  return {};
}

// With `sparse`, a key is its value's column. Otherwise the values are packed in the order of their keys.
Status cast_map(Call& call, bool sparse, int64_t columns) {
  const Tensor& keys = keys_of(call.in(0));
  PlacedKey* room = nullptr;
  TRY(call.scratch(keys.count(), room));
  const Span<const PlacedKey> order = sort_keys(keys, room);
  TRY(call.allocate(0, {1, sparse ? columns : static_cast<int64_t>(order.size())}));
  Tensor& y = call.out();
  zero_bytes(y.data(), y.bytes());
  if (y.type() == DType::string) {
    // This is how onnxruntime spells the zero that fills the gaps.
    static constexpr String kZero{"0.f", 3};
    for (StringRef& element : Span(y.data<StringRef>(), y.count())) element.text = &kZero;
  }
  for (const PlacedKey& key : order) {
    const int64_t column = sparse ? key.number : &key - order.begin();
    REQUIRE(column >= 0, "a key is negative");
    if (column < y.count()) TRY(cast_value(call.run(), values_of(call.in(0)), key.position, y, column));
  }
  return {};
}

}  // namespace

WHITTLE_LOWERING(ml, ZipMap) {
  const Tensor* labels = nullptr;
  TRY(read_class_labels(op, "classlabels_int64s", labels));
  // cc-annotate: allow, since a map that an operator makes needs the same code as one that the file declares.
  op.node().refused = !WHITTLE_FEATURE(op.model(), "maps", op.node().label());
  op.set_output_type(0,
                     {.element = DType::f32, .sequence = true, .key = labels->type(), .several_maps = true});
  return {};
}

WHITTLE_OPERATOR(ml, ZipMap, 1, "f:?", "maps") {
  const Tensor* labels = nullptr;
  TRY(read_class_labels(op, "classlabels_int64s", labels));
  Span<PlacedKey> room;
  TRY(op.region().array(labels->count(), room));
  const Span<const PlacedKey> order = sort_keys(*labels, room.begin());
  Tensor* keys = op.model().keep({});
  TRY(keys->allocate(op.model().memory(), labels->type(), {static_cast<int64_t>(order.size())}));
  for (int64_t at = 0; at < keys->count(); ++at) put_label(*labels, order[at].position, *keys, at);
  const int64_t width = labels->count();
  return op.bind([=](Call& call) { return zip(call, *keys, order, width); });
}

WHITTLE_OPERATOR(ml, DictVectorizer, 1, "M:T", "maps") {
  const DType key = op.input(0)->type.key;
  const Tensor* words = attribute_elements(op, "string_vocabulary");
  const Tensor* numbers = attribute_elements(op, "int64_vocabulary");
  const Tensor* vocabulary = key == DType::string ? words : numbers;
  REQUIRE(vocabulary != nullptr && vocabulary->type() == key, "it has no vocabulary of %s", name_of(key));
  KeyTable columns;
  TRY(columns.reserve(op.region(), vocabulary->count()));
  for (int64_t at = 0; at < vocabulary->count(); ++at) columns.put({vocabulary, at}, at);
  // A key that is listed twice fills both its columns.
  Span<int64_t> same_as;
  TRY(op.region().array(vocabulary->count(), same_as));
  for (int64_t at = 0; at < vocabulary->count(); ++at) same_as[at] = columns.find({vocabulary, at});
  return op.bind([=](Call& call) { return vectorize(call, columns, same_as); });
}

WHITTLE_LOWERING(ml, CastMap) {
  DType type{};
  TRY(cast_type(op, type));
  op.set_output_type(0, type);
  return {};
}

WHITTLE_OPERATOR(ml, CastMap, 1, "M:?", "maps") {
  REQUIRE(op.input(0)->type.key == DType::i64 && (op.type() == DType::f32 || op.type() == DType::string),
          "it needs a map from i64 to f32 or string");
  bool sparse = false;
  TRY(op.get_choice("map_form", "DENSE|SPARSE", sparse));
  const int64_t columns = op.node().get_int("max_map", 1);
  REQUIRE(!sparse || columns > 0, "attribute 'max_map' must be positive");
  return op.bind([=](Call& call) { return cast_map(call, sparse, columns); });
}

}  // namespace whittle
