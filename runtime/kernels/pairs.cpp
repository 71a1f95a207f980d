#include "kernels/pairs.hpp"

namespace whittle {
namespace {

template <Pairing Kind, class Number>
WHITTLE_INLINE Number term(Number a, Number b) {
  return Kind == Pairing::dot_product ? a * b : (a - b) * (a - b);
}

// Every CPU has vectors of 16 bytes, and so adds in the same order.
template <class T>
struct Lanes {
  using Vector [[gnu::vector_size(16)]] = T;
  static constexpr size_t kCount = sizeof(Vector) / sizeof(T);

  WHITTLE_INLINE static Vector load(const T* from) {
    Vector vector;
    __builtin_memcpy(&vector, from, sizeof(vector));
    return vector;
  }
};

}  // namespace

template <Pairing Kind, class T>
void pair_with_each(const T* row, const T* vectors, size_t width, Span<T> results) {
  using L = Lanes<T>;
  constexpr size_t kLanes = L::kCount;
  for (T& result : results) {
    typename L::Vector even = {};
    typename L::Vector odd = {};
    size_t at = 0;
    for (; at + 2 * kLanes <= width; at += 2 * kLanes) {
      even += term<Kind>(L::load(row + at), L::load(vectors + at));
      odd += term<Kind>(L::load(row + at + kLanes), L::load(vectors + at + kLanes));
    }
    even += odd;
    T sum = 0;
    for (size_t lane = 0; lane < kLanes; ++lane) sum += even[lane];
    for (; at < width; ++at) sum += term<Kind>(row[at], vectors[at]);
    result = sum;
    vectors += width;
  }
}

template void pair_with_each<Pairing::dot_product>(const float*, const float*, size_t, Span<float>);
template void pair_with_each<Pairing::squared_distance>(const float*, const float*, size_t, Span<float>);
template void pair_with_each<Pairing::squared_distance>(const double*, const double*, size_t, Span<double>);

}  // namespace whittle
