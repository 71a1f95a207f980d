// Operators that cost nothing at run time: their output is known, or is their input.
#include "graph/features.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/leniency.hpp"

#include CC_DOMAIN(ops_constants)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_constants);
namespace {

// From value_int, value_ints and their like, which the reader holds in the model's region.
Tensor listed_value(Setup& op, Attribute& attribute) {
  const char* name = attribute.name;
  const auto count = static_cast<int64_t>(attribute.count);
  const auto view = [&](const char* one, const char* many, DType type, const void* data) {
    // A single item needs the standard singular or plural name, since only that tells a scalar from a list of
    // one. Other lists may have any name but the singular.
    attribute.read = count == 1 ? same(name, many) || same(name, one) : !same(name, one);
    return Tensor(type, same(name, one) ? Shape() : Shape{count}, data);
  };
  switch (attribute.kind) {
    case Attribute::Kind::ints: return view("value_int", "value_ints", DType::i64, attribute.data);
    case Attribute::Kind::floats: return view("value_float", "value_floats", DType::f32, attribute.data);
    case Attribute::Kind::strings: {
      Span<StringRef> elements;
      if (!op.region().array(count, elements).ok()) return {};
      for (int64_t index = 0; index < count; ++index)
        elements[index].text = static_cast<const String*>(attribute.data) + index;
      return view("value_string", "value_strings", DType::string, elements.begin());
    }
    default: return {};
  }
}

}  // namespace

WHITTLE_COMPOSITE(onnx, Constant, 1, ":?") {
  REQUIRE(!op.node().attributes.empty(), "it needs an attribute");
  // As in onnxruntime, only the first attribute counts.
  ignore_unknown_attributes(op);
  Attribute& attribute = op.node().attributes[0];
  attribute.read = false;
  Tensor value;
  if (attribute.kind == Attribute::Kind::tensor) {
    attribute.read = true;
    // The tensor is moved out of the attribute, so that weights given this way are freed once they are
    // packed.
    value = *static_cast<Tensor*>(attribute.data);
    static_cast<Tensor*>(attribute.data)->reset();
  } else if (WHITTLE_FEATURE(op.model(), "listed_data", op.node().label())) {  // cc-annotate: allow
    value = listed_value(op, attribute);
  } else {
    // The load will fail. The type lets it list what the constant's users need.
    const bool is_text = attribute.kind == Attribute::Kind::strings;
    op.set_output_type(0, is_text                                   ? DType::string
                          : attribute.kind == Attribute::Kind::ints ? DType::i64
                                                                    : DType::f32);
    op.node().refused = true;
    return {};
  }
  REQUIRE(attribute.read, "attribute '%s' is unknown or has the wrong type", attribute.name);
  return op.result(0, op.make_constant(value));
}

WHITTLE_COMPOSITE(onnx, Identity, 1, "X:X") { return op.result(0, op.input(0)); }

}  // namespace whittle
