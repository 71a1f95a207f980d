// Discrete Fourier transforms, in double precision and in n log n steps at every length: radix 2 for a power
// of two, and otherwise Bluestein's convolution with a chirp, done with two such transforms.
#include <cmath>

#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/pacer.hpp"
#include "ops/shared/reals.hpp"

#include CC_DOMAIN(ops_fourier)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_fourier);
namespace {

struct Complex {
  double real;
  double imaginary;

  WHITTLE_INLINE Complex operator*(Complex other) const {
    return {real * other.real - imaginary * other.imaginary, real * other.imaginary + imaginary * other.real};
  }
  Complex conjugate() const { return {real, -imaginary}; }
};

// exp(-i pi numerator / denominator)
Complex turn(int64_t numerator, int64_t denominator) {
  const double angle = M_PI * static_cast<double>(numerator) / static_cast<double>(denominator);
  return {std::cos(angle), -std::sin(angle)};
}

// Forward transforms of one length.
class Transform {
 public:
  Status prepare(Call& call, int64_t length) {
    length_ = length;
    workers_ = call.workers();
    Pacer pacer(workers_);
    const bool direct = (length & (length - 1)) == 0;
    while (size_ < (direct ? length : 2 * length - 1)) size_ *= 2;
    TRY(call.scratch(size_ * call.workers().count(), lines_));
    TRY(call.scratch(size_ / 2, twiddles_));
    for (int64_t k = 0; k < size_ / 2 && !pacer.stop(); ++k) twiddles_[k] = turn(2 * k, size_);
    if (direct) return {};

    TRY(call.scratch(length, chirp_));
    TRY(call.scratch(size_, filter_));
    zero_bytes(filter_, size_ * sizeof(Complex));
    // k * k is kept modulo the period, so that the angles stay small and exact.
    for (int64_t k = 0, square = 0; k < length; square = (square + 2 * k++ + 1) % (2 * length)) {
      if (pacer.stop()) return {};
      chirp_[k] = turn(square, length);
      filter_[k] = filter_[(size_ - k) % size_] =
          chirp_[k].conjugate() * Complex{1 / static_cast<double>(size_), 0};
    }
    radix_two(filter_);
    return {};
  }

  // Calls `visit` with each index below `count`, and a scratch line that is large enough for apply().
  void for_each_line(Workers workers, int64_t count,
                     FunctionRef<void(int64_t index, Complex* line)> visit) const {
    const int64_t grain = kElementGrain / size_ + 1;
    workers.run(ceil_div(count, grain), [&](int64_t task, int worker) {
      for (int64_t index = task * grain; index < min((task + 1) * grain, count); ++index)
        visit(index, lines_ + worker * size_);
    });
  }

  void apply(Complex* line) const {
    if (chirp_ == nullptr) return radix_two(line);
    for (int64_t k = 0; k < size_; ++k) line[k] = k < length_ ? line[k] * chirp_[k] : Complex{};
    radix_two(line);
    // An inverse transform is a forward one between two conjugations.
    for (int64_t k = 0; k < size_; ++k) line[k] = (line[k] * filter_[k]).conjugate();
    radix_two(line);
    for (int64_t k = 0; k < length_; ++k) line[k] = line[k].conjugate() * chirp_[k];
  }

 private:
  void radix_two(Complex* line) const {
    Pacer pacer(workers_);
    for (int64_t k = 1, reversed = 0; k < size_ && !pacer.stop(); ++k) {
      reversed ^= size_ - (size_ >> (__builtin_ctzll(k) + 1));
      if (k >= reversed) continue;
      const Complex held = line[k];
      line[k] = line[reversed];
      line[reversed] = held;
    }
    for (int64_t half = 1, step = size_ / 2; half < size_ && !pacer.stop(size_); half *= 2, step /= 2) {
      for (Complex* block = line; block < line + size_; block += 2 * half) {
        for (int64_t k = 0; k < half; ++k) {
          const Complex even = block[k];
          const Complex odd = block[half + k] * twiddles_[k * step];
          block[k] = {even.real + odd.real, even.imaginary + odd.imaginary};
          block[half + k] = {even.real - odd.real, even.imaginary - odd.imaginary};
        }
      }
    }
  }

  Workers workers_;
  int64_t length_ = 0;
  // The power of two that radix_two() works on.
  int64_t size_ = 1;
  Complex* lines_ = nullptr;
  Complex* twiddles_ = nullptr;
  Complex* chirp_ = nullptr;
  // The transform of the conjugate chirp, divided by size_.
  Complex* filter_ = nullptr;
};

// `parts` is 1 for a real tensor and 2 for a complex one.
Complex load(const Tensor& tensor, int64_t parts, int64_t at) {
  return {real_at(tensor, at * parts), parts == 2 ? real_at(tensor, at * parts + 1) : 0};
}

void store(Tensor& tensor, int64_t parts, int64_t at, Complex value) {
  set_real(tensor, at * parts, value.real);
  if (parts == 2) set_real(tensor, at * parts + 1, value.imaginary);
}

struct Dft {
  int64_t default_axis;
  bool inverse;
  bool onesided;

  Status operator()(Call& call) const {
    const Tensor& x = call.in(0);
    const int last = x.rank() - 1;
    const int64_t parts = x.shape().back();
    int64_t given_axis = default_axis;
    int axis = 0;
    TRY(call.scalar(2, given_axis));
    TRY(resolve_axis(given_axis, x.rank(), axis));
    REQUIRE(axis != last && (parts == 1 || parts == 2),
            "the last axis must hold only the 1 or 2 parts of a number");
    REQUIRE(!onesided || !inverse || parts == 2,
            "the inverse of a one-sided transform needs a complex spectrum");

    // The inverse of a one-sided transform is given half of a symmetric spectrum.
    const bool mirrored = inverse && onesided;
    const int64_t given = x.dim(axis);
    int64_t length = mirrored ? 2 * (given - 1) : given;
    TRY(call.scalar(1, length));
    REQUIRE(length > 0, "the length of the transform must be positive");
    Shape shape = x.shape();
    shape[axis] = onesided && !inverse ? length / 2 + 1 : length;
    shape[last] = mirrored ? 1 : 2;
    TRY(call.allocate(0, shape));
    if (shape.count() == 0) return {};

    Transform transform;
    TRY(transform.prepare(call, length));
    Tensor& y = call.out();
    const int64_t inner = shape.count(axis + 1, last);
    const Complex scale{1 / static_cast<double>(length), 0};
    transform.for_each_line(call.workers(), shape.count(0, axis) * inner, [&](int64_t index, Complex* line) {
      const int64_t from = index / inner * given * inner + index % inner;
      const int64_t to = index / inner * shape[axis] * inner + index % inner;
      for (int64_t k = 0; k < length; ++k) {
        const int64_t source = mirrored ? min(k, length - k) : k;
        const Complex value = source < given ? load(x, parts, from + source * inner) : Complex{};
        line[k] = inverse && source == k ? value.conjugate() : value;
      }
      transform.apply(line);
      for (int64_t k = 0; k < shape[axis]; ++k)
        store(y, shape[last], to + k * inner, inverse ? line[k].conjugate() * scale : line[k]);
    });
    return {};
  }
};

Status short_time_transform(Call& call, bool onesided) {
  const Tensor& signal = call.in(0);
  const Tensor& window = call.in(2);
  // Exporters leave out the last axis of a real signal.
  const int64_t parts = signal.rank() == 3 ? signal.dim(2) : 1;
  REQUIRE((signal.rank() == 2 || signal.rank() == 3) && (parts == 1 || parts == 2),
          "a signal cannot have shape %s", signal.shape().text().chars);
  const int64_t samples = signal.dim(1);
  int64_t step = 0;
  int64_t length = window.present() ? window.count() : samples;
  TRY(call.scalar(1, step));
  TRY(call.scalar(3, length));
  REQUIRE(step > 0, "frame_step must be positive");
  REQUIRE(length > 0 && length <= samples, "a frame is empty or longer than the signal");
  REQUIRE(!window.present() || window.count() == length, "the window must be as long as a frame");

  const int64_t frames = (samples - length) / step + 1;
  const int64_t bins = onesided ? length / 2 + 1 : length;
  TRY(call.allocate(0, {signal.dim(0), frames, bins, 2}));
  if (signal.dim(0) == 0) return {};
  Transform transform;
  TRY(transform.prepare(call, length));
  Tensor& y = call.out();
  transform.for_each_line(call.workers(), signal.dim(0) * frames, [&](int64_t frame, Complex* line) {
    const int64_t start = frame / frames * samples + frame % frames * step;
    for (int64_t k = 0; k < length; ++k)
      line[k] = load(signal, parts, start + k) * Complex{window.present() ? real_at(window, k) : 1, 0};
    transform.apply(line);
    for (int64_t k = 0; k < bins; ++k) store(y, 2, frame * bins + k, line[k]);
  });
  return {};
}

}  // namespace

WHITTLE_OPERATOR(onnx, DFT, 17, "~T|Il:T", kCostly) {
  TRY(require_real(op, 0));
  return op.bind(
      Dft{op.opset() < 20 ? op.node().get_int("axis", 1) : -2, op.flag("inverse"), op.flag("onesided")});
}

WHITTLE_OPERATOR(onnx, STFT, 17, "~TI|TI:T", kCostly) {
  TRY(require_real(op, 0));
  return op.bind(
      [onesided = op.flag("onesided", true)](Call& call) { return short_time_transform(call, onesided); });
}

}  // namespace whittle
