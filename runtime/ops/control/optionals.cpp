// Operators on values that may be missing. At run time an optional is its element, or an absent tensor.
#include "ops/framework/operator.hpp"

#include CC_DOMAIN(ops_optionals)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_optionals);

WHITTLE_LOWERING(onnx, Optional) {
  const Attribute* declared = op.node().attribute("type", Attribute::Kind::type);
  Type type = op.has(0) ? op.input(0)->type : declared != nullptr ? declared->type : Type();
  REQUIRE(type.known() && !type.optional && !type.is_map(),
          "it needs a tensor, a sequence, or the type of one");
  type.optional = true;
  op.set_output_type(0, type);
  // A constant cannot be absent, so an empty optional must not be folded.
  if (!op.has(0)) op.node().traits |= kImpure;
  return {};
}

WHITTLE_OPERATOR(onnx, Optional, 15, "|X:?") {
  return op.bind([](Call& call) {
    call.out() = call.in(0);
    return Status();
  });
}

WHITTLE_OPERATOR(onnx, OptionalHasElement, 15, "|X:b") {
  return op.bind([](Call& call) -> Status {
    TRY(call.allocate(0, {}));
    *call.out().data<bool>() = call.has(0);
    return {};
  });
}

WHITTLE_LOWERING(onnx, OptionalGetElement) {
  op.set_output_type(0, {.element = op.type(), .sequence = op.input(0)->type.sequence});
  return {};
}

WHITTLE_OPERATOR(onnx, OptionalGetElement, 15, "X:?") {
  return op.bind([](Call& call) -> Status {
    REQUIRE(call.has(0), "the optional is empty");
    call.out() = call.in(0);
    return {};
  });
}

}  // namespace whittle
