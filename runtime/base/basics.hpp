// Small generic helpers. The standard headers with their equivalents add a second to each file's compile
// time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <type_traits>

// cmake/Flags.cmake undoes the fast-math flags that a build inherits. This check catches such a flag that
// comes later on the command line.
#if defined(__FAST_MATH__) || __FINITE_MATH_ONLY__
#error "Whittle's runtime gives wrong results with -ffast-math or -ffinite-math-only"
#endif

namespace whittle {

inline constexpr size_t kCacheLine = 64;

// Sizes are computed in 64 bits on every target. Whatever allocates takes them so, and refuses what is beyond
// kMostBytes before it narrows them.
inline constexpr bool kIs32Bit = sizeof(size_t) < sizeof(uint64_t);
inline constexpr uint64_t kMostBytes = kIs32Bit ? 0x7FFF0000 : UINT64_MAX;
constexpr bool is_addressable(uint64_t size) { return !kIs32Bit || size <= kMostBytes; }

// The SIMD kernels use these helpers. They are always inlined, so that the linker cannot pick a copy compiled
// for AVX2 for callers that must run on any CPU.
#define WHITTLE_INLINE [[gnu::always_inline]] inline

template <class T>
WHITTLE_INLINE constexpr T min(T a, std::type_identity_t<T> b) {
  return b < a ? b : a;
}
template <class T>
WHITTLE_INLINE constexpr T max(T a, std::type_identity_t<T> b) {
  return a < b ? b : a;
}
template <class T>
WHITTLE_INLINE constexpr T clamp(T value, std::type_identity_t<T> low, std::type_identity_t<T> high) {
  return min(max(value, low), high);
}
template <class T>
WHITTLE_INLINE constexpr T ceil_div(T a, std::type_identity_t<T> b) {
  return (a + b - 1) / b;
}
template <class T>
WHITTLE_INLINE constexpr T round_up(T a, std::type_identity_t<T> step) {
  return ceil_div(a, step) * step;
}

inline constexpr float kInfinity = __builtin_inff();

// A view of an array.
template <class T>
class Span {
 public:
  constexpr Span() = default;
  constexpr Span(T* data, size_t size) : data_(data), size_(size) {}
  template <class Range>
    requires requires(Range& range) { static_cast<T*>(range.begin()); }
  constexpr Span(Range&& range) : data_(range.begin()), size_(range.size()) {}  // NOLINT: views convert
  // Only for arguments: the list dies at the end of the call.
  constexpr Span(std::initializer_list<std::remove_const_t<T>> items) : Span(items.begin(), items.size()) {}

  constexpr T* begin() const { return data_; }
  constexpr T* end() const { return data_ + size_; }
  constexpr size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr T& operator[](size_t index) const { return data_[index]; }

 private:
  T* data_ = nullptr;
  size_t size_ = 0;
};

using Ints = Span<const int64_t>;

// A non-owning reference to a callable, for use as a function parameter.
template <class Signature>
class FunctionRef;
template <class Result, class... Arguments>
class FunctionRef<Result(Arguments...)> {
 public:
  template <class Callable>
  FunctionRef(const Callable& callable)  // NOLINT(google-explicit-constructor): lambdas convert
      : callable_(&callable), invoke_([](const void* target, Arguments... arguments) -> Result {
          return (*static_cast<const Callable*>(target))(arguments...);
        }) {}

  Result operator()(Arguments... arguments) const { return invoke_(callable_, arguments...); }

 private:
  const void* callable_;
  Result (*invoke_)(const void*, Arguments...);
};

inline bool same(const char* a, const char* b) { return __builtin_strcmp(a, b) == 0; }

// Unlike memcpy, these take null pointers when there is nothing to do, as for an empty tensor.
WHITTLE_INLINE void copy_bytes(void* to, const void* from, size_t size) {
  if (size != 0) __builtin_memcpy(to, from, size);
}
WHITTLE_INLINE void zero_bytes(void* to, size_t size) {
  if (size != 0) __builtin_memset(to, 0, size);
}

}  // namespace whittle
