// Random tensors. For an integer seed, a session's first run draws the same numbers as numpy's RandomState.
#include <cmath>

#include "kernels/convert.hpp"
#include "ops/framework/operator.hpp"
#include "platform/system.hpp"

#include CC_DOMAIN(ops_random)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_random);
namespace {

// The last step of SplitMix64. It is one to one, and leaves 0 as it is.
uint64_t scramble(uint64_t word) {
  word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
  word = (word ^ word >> 27) * 0x94d049bb133111eb;
  return word ^ word >> 31;
}

// The Mersenne Twister MT19937, written out because <random> is slow to compile.
class Generator {
 public:
  // Each `stream` gives different numbers, and stream 0 gives the standard MT19937 sequence. If runs differed
  // only in the 32-bit seed, one would repeat an earlier one after about 65,000 runs.
  void start(uint32_t seed, uint64_t stream) {
    for (uint32_t i = 0; i < kWords; ++i) {
      state_[i] = seed ^ static_cast<uint32_t>(scramble(scramble(stream) * (2 * i + 1)));
      seed = 1812433253U * (seed ^ seed >> 30) + i + 1;
    }
  }

  // In [0, 1), with 53 random bits.
  double uniform() {
    const uint32_t high = next() >> 5;
    return (high * 0x1p26 + (next() >> 6)) * 0x1p-53;
  }

  // Marsaglia's polar method, which yields two at a time.
  double normal() {
    has_spare_ = !has_spare_;
    if (!has_spare_) return spare_;
    for (;;) {
      const double x = 2 * uniform() - 1;
      const double y = 2 * uniform() - 1;
      const double square = x * x + y * y;
      if (square >= 1 || square == 0) continue;
      const double scale = std::sqrt(-2 * std::log(square) / square);
      spare_ = scale * x;
      return scale * y;
    }
  }

 private:
  static constexpr uint32_t kWords = 624;

  uint32_t next() {
    const uint32_t following = (at_ + 1) % kWords;
    const uint32_t joined = (state_[at_] & 0x80000000U) | (state_[following] & 0x7fffffffU);
    uint32_t word = state_[at_] = state_[(at_ + 397) % kWords] ^ joined >> 1 ^ (joined & 1) * 0x9908b0dfU;
    at_ = following;
    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680U;
    word ^= word << 15 & 0xefc60000U;
    return word ^ word >> 18;
  }

  uint32_t state_[kWords];
  uint32_t at_ = 0;
  double spare_ = 0;
  bool has_spare_ = false;
};

// Empty if the node has no seed. The attribute is a float, or an integer if it comes from an expansion.
Ints given_seed(const Setup& op) {
  const Span<const float> real = op.node().get_floats("seed");
  if (real.empty()) return op.node().get_ints("seed");
  const auto whole = truncate<int64_t>(real[0]);
  const bool is_whole = static_cast<float>(whole) == real[0];
  return {op.region().make<int64_t>(is_whole ? whole : __builtin_bit_cast(int32_t, real[0])), 1};
}

class Seed {
 public:
  explicit Seed(const Setup& op) {
    const Ints given = given_seed(op);
    const uint64_t seed = given.empty() ? op.options().seed : given[0];
    base_ = static_cast<uint32_t>(seed ^ seed >> 32);
    // Nodes that share the session's seed must draw different numbers, and so must the turns of a loop.
    varies_ = given.empty() || op.in_subgraph();
    from_system_ = given.empty() && !op.model().seeded;
  }

  Status start(const Call& call, Generator& generator) const {
    constexpr uint32_t kGoldenRatio = 0x9e3779b9;
    uint64_t stream = call.run().run_number;
    // The system is asked on every call, so that no state is kept and forked children draw different numbers
    // too.
    if (from_system_ && !platform::random_word(stream))
      return fail(Code::run_failed, "the system gives no random bytes; set the session option seed");
    generator.start(base_ + (varies_ ? static_cast<uint32_t>(call.run().draws++) * kGoldenRatio : 0), stream);
    return {};
  }

 private:
  uint32_t base_;
  bool varies_;
  bool from_system_;
};

// Draws offset + scale * sample(), kept within [least, most].
struct Distribution {
  double (Generator::*sample)();
  double offset;
  double scale;
  double least = -kInfinity;
  double most = kInfinity;
};

// The number of type T that is nearest to `bound` on the side of `other`. It may be `bound` only if `closed`.
template <class T>
double inside(double bound, double other, bool closed) {
  T element = encode<T>(bound, {});
  const double nearest = decode(element);
  const bool upward = other > bound;
  if (nearest == bound ? closed : (nearest > bound) == upward) return nearest;
  // The bits of a float are a sign and a magnitude, which counts up away from zero.
  uint64_t bits = 0;
  copy_bytes(&bits, &element, sizeof(T));
  if (nearest == 0) bits = upward ? 0 : uint64_t{1} << (8 * sizeof(T) - 1);
  bits += nearest == 0 || (nearest > 0) == upward ? 1 : -1;
  copy_bytes(&element, &bits, sizeof(T));
  return decode(element);
}

// Narrows a uniform distribution's limits to numbers of type T, since rounding a draw to T could otherwise
// give `high`, or a number below `low`.
template <class T>
Distribution within_bounds(Distribution distribution, const Node& node) {
  if (distribution.sample != &Generator::uniform) return distribution;
  const double low = distribution.offset;
  const double high = node.get_float("high", 1);
  const double first = inside<T>(low, high, true);
  const double last = inside<T>(high, low, false);
  // If T has no number in the range, the limits stay open.
  if (low < high ? first <= last : low > high && first >= last) {
    distribution.least = min(first, last);
    distribution.most = max(first, last);
  }
  return distribution;
}

// How many numbers are drawn between two checks for a timeout or cancellation.
constexpr int64_t kDrawsBetweenChecks = 1 << 16;

Distribution uniform(const Node& node) {
  const double low = node.get_float("low", 0);
  return {&Generator::uniform, low, node.get_float("high", 1) - low};
}

Distribution normal(const Node& node) {
  return {&Generator::normal, node.get_float("mean", 0), node.get_float("scale", 1)};
}

// The output has the shape of the input if there is one, and otherwise `shape`.
Status bind_draws(Setup& op, Distribution distribution, Ints shape, Seed seed, ConvertRow store) {
  return op.bind([=](Call& call) -> Status {
    TRY(call.allocate(0, call.has(0) ? call.in(0).shape() : Shape(shape)));
    Tensor& y = call.out();
    Generator generator;
    TRY(seed.start(call, generator));
    for (int64_t at = 0, count = y.count(); at < count; ++at) {
      if (at % kDrawsBetweenChecks == 0) TRY(call.workers().check());
      const double value =
          clamp(distribution.offset + distribution.scale * (generator.*distribution.sample)(),
                distribution.least, distribution.most);
      store(&value, y.data() + at * size_of(y.type()), 1, {});
    }
    return {};
  });
}

Status type_draws(const Setup& op) {
  DType type = op.has(0) ? op.type() : DType::f32;
  TRY(op.get_type("dtype", type));
  op.set_output_type(0, type);
  return {};
}

template <class Operator>
Status prepare_draws(Operator& op, Distribution distribution) {
  const DType type = op.output_type();
  REQUIRE(op.has(0) || op.node().attribute("shape", Attribute::Kind::ints) != nullptr,
          "attribute 'shape' is missing");
  const Ints shape = op.has(0) ? Ints() : op.node().get_ints("shape");
  const Seed seed(op);
  return op.dispatch(kFloats + Types<Bits<DType::f16>, Bits<DType::bf16>>{}, type, [&]<class T>() {
    return bind_draws(op, within_bounds<T>(distribution, op.node()), shape, seed, convert_row<double, T>);
  });
}

// Turns log-probabilities into running sums of weights.
Status accumulate_weights(Span<double> row) {
  double largest = -kInfinity;
  for (const double value : row) largest = max(largest, value);
  double sum = 0;
  for (double& value : row) value = sum += std::exp(value - largest);
  REQUIRE(sum >= 1, "a row of log-probabilities is no distribution");
  return {};
}

// The first class whose running sum is above `target`.
int64_t find_class(Span<const double> sums, double target) {
  size_t low = 0;
  for (size_t high = sums.size() - 1; low < high;) {
    const size_t middle = (low + high) / 2;
    if (sums[middle] > target) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return static_cast<int64_t>(low);
}

Status multinomial(Call& call, Seed seed, int64_t samples, ConvertRow widen) {
  const Tensor& x = call.in(0);
  REQUIRE(x.rank() == 2, "the input must have two axes, not shape %s", x.shape().text().chars);
  TRY(call.allocate(0, {x.dim(0), samples}));
  Tensor& y = call.out();
  const int64_t classes = x.dim(1);
  double* memory = nullptr;
  TRY(call.scratch(classes, memory));
  const Span<double> sums(memory, classes);
  Generator generator;
  TRY(seed.start(call, generator));
  for (int64_t row = 0; row < x.dim(0); ++row) {
    TRY(call.workers().check());
    widen(x.data() + row * classes * size_of(x.type()), memory, classes, {});
    TRY(accumulate_weights(sums));
    for (int64_t at = row * samples; at < (row + 1) * samples; ++at) {
      if (at % kDrawsBetweenChecks == 0) TRY(call.workers().check());
      const int64_t found = find_class(sums, generator.uniform() * sums[classes - 1]);
      copy_bytes(y.data() + at * size_of(y.type()), &found, size_of(y.type()));
    }
  }
  return {};
}

}  // namespace

WHITTLE_LOWERING(onnx, RandomUniform) { return type_draws(op); }

WHITTLE_OPERATOR(onnx, RandomUniform, 1, ":?", kImpure) { return prepare_draws(op, uniform(op.node())); }

WHITTLE_LOWERING(onnx, RandomUniformLike) { return type_draws(op); }

WHITTLE_OPERATOR(onnx, RandomUniformLike, 1, "A:?", kImpure) { return prepare_draws(op, uniform(op.node())); }

WHITTLE_LOWERING(onnx, RandomNormal) { return type_draws(op); }

WHITTLE_OPERATOR(onnx, RandomNormal, 1, ":?", kImpure) { return prepare_draws(op, normal(op.node())); }

WHITTLE_LOWERING(onnx, RandomNormalLike) { return type_draws(op); }

WHITTLE_OPERATOR(onnx, RandomNormalLike, 1, "A:?", kImpure) { return prepare_draws(op, normal(op.node())); }

WHITTLE_COMPOSITE(onnx, Bernoulli, 15, "A:?", "Cast Less RandomUniformLike") {
  DType type = op.type();
  TRY(op.get_type("dtype", type));
  op.set_output_type(0, type);
  Value* draws =
      op.emit("RandomUniformLike", {op.input(0)}, {{"dtype", DType::f64}, {"seed", given_seed(op)}});
  return op.result(0, op.cast(op.emit("Less", {draws, op.cast(op.input(0), DType::f64)}), type));
}

WHITTLE_LOWERING(onnx, Multinomial) {
  DType type = DType::i32;
  TRY(op.get_type("dtype", type));
  REQUIRE(type == DType::i32 || type == DType::i64, "attribute 'dtype' must be i32 or i64");
  op.set_output_type(0, type);
  return {};
}

WHITTLE_OPERATOR(onnx, Multinomial, 7, "~A:?", kImpure) {
  const int64_t samples = op.node().get_int("sample_size", 1);
  const Seed seed(op);
  return op.dispatch(kFloats, [&]<class T>() {
    return op.bind([=](Call& call) { return multinomial(call, seed, samples, convert_row<T, double>); });
  });
}

}  // namespace whittle
