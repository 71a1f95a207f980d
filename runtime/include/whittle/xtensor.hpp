// Optional: converts between whittle::Value and xtensor. The library itself does not use xtensor.
//
//   std::vector<whittle::Value> outputs = session.run({whittle::from_xtensor(pixels / 255.0F)});
//   auto best = xt::argmax(whittle::as_xtensor<float>(outputs[0]), 1);
#ifndef WHITTLE_XTENSOR_HPP
#define WHITTLE_XTENSOR_HPP

#include <whittle/whittle.hpp>

#if __has_include(<xtensor/containers/xadapt.hpp>)  // xtensor 0.26 moved its headers
#include <xtensor/containers/xadapt.hpp>
#else
#include <xtensor/xadapt.hpp>
#endif

namespace whittle {

// Evaluates any expression, in any layout, into a value that has its own copy of the elements.
template <typename E>
Value from_xtensor(const xt::xexpression<E>& expression) {
  using T = std::remove_cv_t<typename E::value_type>;
  static_assert(!std::is_same_v<T, bool>, "for booleans, use Value::tensor() on an array's data()");
  const E& source = expression.derived_cast();
  constexpr xt::layout_type kRowMajor = xt::layout_type::row_major;
  std::vector<T> elements(source.template cbegin<kRowMajor>(), source.template cend<kRowMajor>());
  return Value::tensor(std::move(elements), Shape(source.shape().begin(), source.shape().end()));
}

// A read-only view of the value, which must outlive it. Throws Error unless T is the element type.
template <typename T>
auto as_xtensor(const Value& value) {
  const Shape shape = value.shape();
  return xt::adapt<xt::layout_type::row_major>(value.data<T>(), value.size(), xt::no_ownership(),
                                               std::vector<size_t>(shape.begin(), shape.end()));
}

template <typename T>
void as_xtensor(const Value&& temporary) = delete;

}  // namespace whittle

#endif
