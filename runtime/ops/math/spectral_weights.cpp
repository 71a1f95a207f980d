// The weights that go with a Fourier transform: windows before it, and the mel filter bank after it.
#include <cmath>

#include "ops/framework/operator.hpp"
#include "ops/shared/pacer.hpp"
#include "ops/shared/reals.hpp"

#include CC_DOMAIN(ops_spectral_weights)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_spectral_weights);
namespace {

// Sets the output's type. The kernels write only f32 and f64, so for any other type the node is replaced by
// an f64 node and a Cast.
Status choose_type(Setup& op, bool has_periodic) {
  DType type = DType::f32;
  TRY(op.get_type("output_datatype", type));
  op.set_output_type(0, type);
  if (is_real(type)) return {};
  const NewAttribute attributes[] = {{"output_datatype", DType::f64},
                                     {"periodic", op.node().get_int("periodic", 1)}};
  return op.result(
      0, op.cast(op.emit(op.node().op, op.node().inputs, {attributes, has_periodic ? 2U : 1U}), type));
}

// a0 - a1 cos(t) + a2 cos(2 t), over one turn.
Status define_window(Setup& op, double a0, double a1, double a2) {
  const bool periodic = op.flag("periodic", true);
  return op.bind([=](Call& call) -> Status {
    int64_t size = 0;
    TRY(call.scalar(0, size));
    TRY(call.allocate(0, {size}));
    Pacer pacer(call.workers());
    for (int64_t at = 0; at < size && !pacer.stop(); ++at) {
      const double angle =
          2 * M_PI * static_cast<double>(at) / static_cast<double>(periodic ? size : size - 1);
      set_real(call.out(), at, a0 - a1 * std::cos(angle) + a2 * std::cos(2 * angle));
    }
    return {};
  });
}

// Column i is a triangle over points i, i + 1 and i + 2, which are evenly spaced in log(1 + hertz / 700).
Status mel_weights(Call& call) {
  int64_t filters = 0;
  int64_t length = 0;
  double rate = 0;
  double lowest = 0;
  double highest = 0;
  TRY(call.scalar(0, filters));
  TRY(call.scalar(1, length));
  TRY(call.scalar(2, rate));
  TRY(call.scalar(3, lowest));
  TRY(call.scalar(4, highest));
  REQUIRE(length >= 0 && rate > 0, "dft_length is negative or sample_rate is not positive");
  REQUIRE(lowest >= 0 && lowest <= highest && highest < kInfinity,
          "the edges must be finite, in order and not negative");
  const int64_t bins = length / 2 + 1;
  TRY(call.allocate(0, {bins, filters}));
  Tensor& y = call.out();
  zero_bytes(y.data(), y.bytes());

  constexpr double kKnee = 700;
  const double start = std::log1p(lowest / kKnee);
  const double step = (std::log1p(highest / kKnee) - start) / static_cast<double>(filters + 2);
  const auto bin_of = [&](int64_t point) {
    const double hertz = point == 0 ? lowest : kKnee * std::expm1(start + static_cast<double>(point) * step);
    return from_real<int64_t>(static_cast<double>(length + 1) * hertz / rate);
  };
  Pacer pacer(call.workers());
  for (int64_t filter = 0; filter < filters && !pacer.stop(); ++filter) {
    const int64_t left = bin_of(filter);
    const int64_t peak = bin_of(filter + 1);
    const int64_t right = bin_of(filter + 2);
    REQUIRE(peak < bins && right <= bins, "the upper edge is above half of the sample rate");
    for (int64_t bin = left; bin < right; ++bin) {
      const int64_t foot = bin < peak ? left : right;
      set_real(y, bin * filters + filter, static_cast<double>(bin - foot) / static_cast<double>(peak - foot));
    }
    set_real(y, peak * filters + filter, 1);
  }
  return {};
}

}  // namespace

WHITTLE_LOWERING(onnx, HannWindow) { return choose_type(op, true); }

WHITTLE_OPERATOR(onnx, HannWindow, 17, "I:?", "Cast") { return define_window(op, 0.5, 0.5, 0); }

WHITTLE_LOWERING(onnx, HammingWindow) { return choose_type(op, true); }

WHITTLE_OPERATOR(onnx, HammingWindow, 17, "I:?", "Cast") {
  return define_window(op, 25.0 / 46, 21.0 / 46, 0);
}

WHITTLE_LOWERING(onnx, BlackmanWindow) { return choose_type(op, true); }

WHITTLE_OPERATOR(onnx, BlackmanWindow, 17, "I:?", "Cast") { return define_window(op, 0.42, 0.5, 0.08); }

WHITTLE_LOWERING(onnx, MelWeightMatrix) {
  TRY(require_real(op, 3));
  return choose_type(op, false);
}

WHITTLE_OPERATOR(onnx, MelWeightMatrix, 17, "~IIITT:?", "Cast") {
  return op.bind([](Call& call) { return mel_weights(call); });
}

}  // namespace whittle
