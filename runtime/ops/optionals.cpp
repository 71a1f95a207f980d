// Operators on values that may be missing. At run time an optional is its element, or an absent tensor.
#include "ops/framework/operator.hpp"

#include CC_DOMAIN(ops_optionals)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_optionals);

WHITTLE_OPERATOR(Optional, 15, "|X:?") {
  const Attribute* declared = op.node().attribute("type", Attribute::Kind::type);
  Type type = op.has(0) ? op.input(0)->type : declared != nullptr ? declared->type : Type();
  REQUIRE(type.known() && !type.optional, "it needs a tensor, a sequence, or the type of one");
  type.optional = true;
  op.set_output_type(0, type);
  // A constant cannot be absent.
  op.node().impure = !op.has(0);
  return op.bind([](Call& call) {
    call.out() = call.in(0);
    return Status();
  });
}

WHITTLE_OPERATOR(OptionalHasElement, 15, "|X:b") {
  return op.bind([](Call& call) -> Status {
    TRY(call.allocate(0, {}));
    *call.out().data<bool>() = call.has(0);
    return {};
  });
}

WHITTLE_OPERATOR(OptionalGetElement, 15, "X:?") {
  op.set_output_type(0, {.element = op.type(), .sequence = op.input(0)->type.sequence});
  return op.bind([](Call& call) -> Status {
    REQUIRE(call.has(0), "the optional is empty");
    call.out() = call.in(0);
    return {};
  });
}

}  // namespace whittle
