// What an operator family's file includes. ops/NAME.cpp holds the gate domain ops_NAME and starts:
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
    const bool listed = ((type == dtype_of<Ts> && (status = visit<Ts>(body), true)) || ...);
    return listed ? status : refuse(Code::not_implemented, name_of(type));
  }
  // On the type of the first input.
  template <class... Ts, class Body>
  Status dispatch(Types<Ts...> types, const Body& body) {
    return dispatch(types, type(0), body);
  }

  // Passes a gate that is kept, and has the node's runs timed against it.
  template <class TheGate>
  void pass() const {
    TheGate::pass();
    if constexpr (CC_MODE == CC_MODE_COLLECT) node().gate = TheGate::handle();
  }

 private:
  template <class T, class Body>
  Status visit(const Body& body) {
    using TypeGate = Gate<type_label<dtype_of<T>>()>;
    if constexpr (TypeGate::kept) {
      pass<TypeGate>();
      return body.template operator()<T>();
    } else {
      return refuse(Code::not_in_package, name_of(dtype_of<T>));
    }
  }
};

}  // namespace whittle

// Defines an operator: the function that follows prepares a node, through `op`. The build finds these macros
// by their text and makes the table of operators from them. The signature's letters are in signature.hpp.
#define WHITTLE_OPERATOR(name, first_opset, signature) WHITTLE_OPERATOR_IN(onnx, name, first_opset, signature)

// The same, in another whittle::Domain.
#define WHITTLE_OPERATOR_IN(domain, name, first_opset, signature) \
  static Status define_##name(Op<Family, #name>& op);             \
  Status prepare_##name(Setup& setup) {                           \
    if (!cc::Gate<Family, #name>::kept) return {};                \
    Op<Family, #name> op(setup);                                  \
    return op.finish(define_##name(op));                          \
  }                                                               \
  static Status define_##name(Op<Family, #name>& op)

// True if an optional fast kernel may be used; passes its gate. Test it last in a condition.
#define WHITTLE_FAST(op, family, name) ((op).options().optimize && CC_OPTIONAL(family, name))
