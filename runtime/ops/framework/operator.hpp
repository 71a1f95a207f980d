// What an operator family's file includes. The file may lie in any folder of ops/. It names its gate
// domain, which is stored in users' stats and so never changes:
//
//   #include "ops/framework/operator.hpp"
//   #include CC_DOMAIN(ops_NAME)
//   namespace whittle {
//   using Family = CC_DOMAIN_OF(ops_NAME);
//
// A package that keeps none of the family's gates does not compile the file, so code that families share
// lives in ops/shared/ or kernels/.
#pragma once

#include <cc/gates.hpp>

#include "ops/framework/setup.hpp"

namespace whittle {

template <DType Type>
consteval auto type_label() {
  constexpr size_t kSize = __builtin_strlen(name_of(Type)) + 1;
  cc::Text<kSize> label;
  for (size_t i = 0; i < kSize; ++i) label.chars[i] = name_of(Type)[i];
  return label;
}

// A Setup that knows its operator's name at compile time, and so its gates.
template <class Family, cc::Text Name>
class Op : public Setup {
 public:
  explicit Op(const Setup& setup) : Setup(setup) {}

  // The gate `Name<Label>`.
  template <cc::Text Label>
  using Gate = cc::CaseGate<Family, Name, cc::Case<0, Label>>;

  // Passes the gate `Name<type>` and returns `body.operator()<T>()`, which is instantiated only for the
  // types that are kept. A type that is not in the list is refused as not implemented.
  template <class... Ts, class Body>
  Status dispatch(Types<Ts...> /*types*/, DType type, const Body& body) {
    Status status;
    const bool visited = (visit<Ts>(type, body, status) || ...);
    return visited ? status : refuse_type(type, ((1U << static_cast<int>(dtype_of<Ts>)) | ...));
  }
  // Dispatches on the type of the first input.
  template <class... Ts, class Body>
  Status dispatch(Types<Ts...> types, const Body& body) {
    return dispatch(types, type(0), body);
  }

  // Passes a gate that is kept. The instrumented build then attributes the node's running time to that gate.
  template <class TheGate>
  void pass() const {
    TheGate::pass();
    if constexpr (CC_MODE == CC_MODE_COLLECT) node().gate = TheGate::handle();
  }

 private:
  template <class T, class Body>
  bool visit([[maybe_unused]] DType type, [[maybe_unused]] const Body& body,
             [[maybe_unused]] Status& status) {
    using TypeGate = Gate<type_label<dtype_of<T>>()>;
    if constexpr (TypeGate::kept) {
      if (type == dtype_of<T>) {
        pass<TypeGate>();
        status = body.template operator()<T>();
        return true;
      }
    }
    return false;
  }
};

}  // namespace whittle

// These define the steps of an operator. The function that follows each one works through `op`.
// cmake/Operators.cmake finds them by their text, and makes the table of operators from them.
//
// The signature's letters are in signature.hpp. After it may come traits from graph/traits.hpp, joined by
// `|`, and then a string with the names of the operators that it can expand into, which cc-build --keep adds.

// Prepares a node, after the passes: reads its attributes, passes its gates and binds its kernel.
#define WHITTLE_OPERATOR(domain, name, first_opset, ...) WHITTLE_STEP(prepare, domain, name)
// Lowers a node of an operator that also has a WHITTLE_OPERATOR. This happens before the passes, and may set
// the types that the signature leaves open, cast the inputs, or expand the node into others. Most operators
// need no lowering.
#define WHITTLE_LOWERING(domain, name) WHITTLE_STEP(lower, domain, name)
// Lowers a node of an operator that always expands, and so has no kernel.
#define WHITTLE_COMPOSITE(domain, name, first_opset, ...) WHITTLE_STEP(lower, domain, name)

#define WHITTLE_STEP(step, domain, name)                         \
  static Status step##_##domain##_##name(Op<Family, #name>& op); \
  Status step##_##domain##_##name(Setup& setup) {                \
    if (!cc::Gate<Family, #name>::kept) return {};               \
    Op<Family, #name> op(setup);                                 \
    return op.finish(step##_##domain##_##name(op));              \
  }                                                              \
  static Status step##_##domain##_##name(Op<Family, #name>& op)

// True if an optional fast kernel may be used; passes its gate. Test it last in a condition.
#define WHITTLE_FAST(op, family, name) ((op).options().optimize && CC_OPTIONAL(family, name))
