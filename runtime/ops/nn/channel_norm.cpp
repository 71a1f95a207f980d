// Normalizations with a scale and a bias for each channel. Each works out one factor and one shift for a
// channel, in double precision, and applies them in a single sweep.
#include <cmath>

#include "kernels/chain.hpp"
#include "kernels/elementwise.hpp"
#include "kernels/fold.hpp"
#include "kernels/simd/rows.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/layout.hpp"
#include "ops/shared/leniency.hpp"
#include "ops/shared/pacer.hpp"
#include "ops/shared/reals.hpp"
#include "ops/shared/reshaping.hpp"

#include CC_DOMAIN(ops_channel_norm)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_channel_norm);
namespace {

struct Moments {
  double mean;
  double variance;
};

// Runs of `length` elements, `step` apart.
struct Runs {
  int64_t start;
  int64_t count;
  int64_t step;
  int64_t length;
};

template <class T, class Term>
double average(const T* x, const Runs& runs, const Term& term) {
  // Two sums, so that an addition need not wait for the one before.
  double even = 0;
  double odd = 0;
  for (int64_t run = 0; run < runs.count; ++run) {
    const T* values = x + runs.start + run * runs.step;
    for (int64_t i = 1; i < runs.length; i += 2) {
      even += term(values[i - 1]);
      odd += term(values[i]);
    }
    if (runs.length % 2 != 0) even += term(values[runs.length - 1]);
  }
  return (even + odd) / static_cast<double>(runs.count * runs.length);
}

template <class T>
Moments measure(const Tensor& x, const Runs& runs) {
  const double mean = average(x.data<T>(), runs, [](double value) { return value; });
  return {mean, average(x.data<T>(), runs, [=](double value) { return (value - mean) * (value - mean); })};
}

// All that depends on the element type.
struct Kernels {
  BinaryRow multiply;
  BinaryRow add;
  Moments (*measure)(const Tensor& x, const Runs& runs);
};

template <class T>
Kernels kernels_for([[maybe_unused]] Isa isa) {
  if constexpr (std::is_same_v<T, float>) {
    return {WHITTLE_SIMD(isa, RowKernels, multiply), WHITTLE_SIMD(isa, RowKernels, add), measure<T>};
  } else {
    return {binary_row<T>([](T a, T b) { return a * b; }), binary_row<T>([](T a, T b) { return a + b; }),
            measure<T>};
  }
}

// The map from the input to the output. Inputs 1 and 2 are the scale and the bias.
class Affine {
 public:
  // With `centring`, the mean is subtracted first, so that a mean far above the deviation costs no precision.
  Affine(Call& call, double epsilon, bool centring = false)
      : call_(call), epsilon_(epsilon), centring_(centring) {}

  // `shape` is the shape of the factors, which must broadcast to the view that apply() gets.
  Status allocate(const Shape& shape) {
    TRY(factors_.allocate(call_.run().memory, call_.in(0).type(), shape));
    if (centring_) TRY(offsets_.allocate(call_.run().memory, call_.in(0).type(), shape));
    return shifts_.allocate(call_.run().memory, call_.in(0).type(), shape);
  }

  void set(int64_t at, int64_t parameter, Moments moments) {
    const auto read = [&](const Tensor& all) { return real_at(all, all.count() == 1 ? 0 : parameter); };
    if (centring_) {
      set_real(offsets_, at, -moments.mean);
      moments.mean += real_at(offsets_, at);
    }
    const double factor = read(call_.in(1)) / std::sqrt(moments.variance + epsilon_);
    set_real(factors_, at, factor);
    // The shift uses the factor after rounding, since a large mean would otherwise magnify the rounding
    // error.
    set_real(shifts_, at, read(call_.in(2)) - moments.mean * real_at(factors_, at));
  }

  void apply(const Kernels& kernels, const Shape& view, const char* x, char* y) const {
    const size_t size = size_of(factors_.type());
    const Shape strides[] = {view.strides(), broadcast_strides(factors_.shape(), view.rank())};
    for_each_row(call_.workers(), view, {strides, 2}, [&](const Row& row) {
      char* to = y + row.start[0] * size;
      const char* from = x + row.start[0] * size;
      if (centring_) kernels.add(from, 1, offsets_.data() + row.start[1] * size, row.step[1], to, row.count);
      kernels.multiply(centring_ ? to : from, 1, factors_.data() + row.start[1] * size, row.step[1], to,
                       row.count);
      kernels.add(to, 1, shifts_.data() + row.start[1] * size, row.step[1], to, row.count);
    });
  }

  // Like apply() with centring, for rows as short as a pixel's channels.
  void apply_in_blocks(const Kernels& kernels, const Shape& view) const {
    const DType type = factors_.type();
    if (type != DType::f32) {
      apply(kernels, view, call_.in(0).data(), call_.out().data());
      return;
    }
    const Tensor values[] = {Tensor(type, view, call_.in(0).data()), offsets_, factors_, shifts_};
    Chain chain{.input_count = 4, .step_count = 3, .steps = {}};
    chain.steps[0] = {.unary = {}, .binary = kernels.add, .operand_count = 2, .operands = {0, 1}};
    chain.steps[1] = {.unary = {}, .binary = kernels.multiply, .operand_count = 2, .operands = {4, 2}};
    chain.steps[2] = {.unary = {}, .binary = kernels.add, .operand_count = 2, .operands = {5, 3}};
    chain.assign_buffers();
    Tensor y(type, view, call_.out().data());
    chain.run(call_.workers(), (1U << chain.step_count) - 1, values, y);
  }

 private:
  Call& call_;
  double epsilon_;
  bool centring_;
  Tensor offsets_;
  Tensor factors_;
  Tensor shifts_;
};

// Checks that each parameter has `count` elements. With `broadcasts`, a single element is accepted too.
Status check_parameters(const Call& call, int64_t count, bool broadcasts = false) {
  for (size_t index = 1; index < call.input_count(); ++index) {
    REQUIRE(
        !call.has(index) || call.in(index).count() == count || (broadcasts && call.in(index).count() == 1),
        "input %zu of shape %s does not fit an input of shape %s", index, call.in(index).shape().text().chars,
        call.in(0).shape().text().chars);
  }
  return {};
}

constexpr float kDefaultEpsilon = 1e-5F;

struct BatchNorm {
  Kernels kernels;
  float epsilon;
  float momentum;
  bool training;
  // If false, each position of each channel may have parameters of its own.
  bool spatial;

  Status operator()(Call& call) const {
    const Tensor& x = call.in(0);
    REQUIRE(x.rank() > 0, "the input is a scalar");
    const int end = min(spatial || call.in(1).rank() <= 1 ? 2 : kMaxRank, x.rank());
    const Shape view{x.dim(0), x.shape().count(1, end), x.shape().count(end)};
    const int64_t channels = view[1];
    TRY(check_parameters(call, channels));
    for (size_t index = 0; index < call.output_count(); ++index)
      TRY(call.allocate(index, call.in(index == 0 ? 0 : 3).shape()));

    Affine affine(call, epsilon);
    TRY(affine.allocate({channels, 1}));
    Pacer pacer(call.workers());
    for (int64_t channel = 0; channel < channels && !pacer.stop(training ? view[0] * view[2] : 1);
         ++channel) {
      Moments moments{real_at(call.in(3), channel), real_at(call.in(4), channel)};
      if (training) {
        const Moments batch =
            kernels.measure(x, {channel * view[2], x.count() > 0 ? view[0] : 0, channels * view[2], view[2]});
        const double statistics[] = {moments.mean * momentum + batch.mean * (1.0 - momentum),
                                     moments.variance * momentum + batch.variance * (1.0 - momentum),
                                     batch.mean, batch.variance};
        for (size_t index = 1; index < call.output_count(); ++index)
          set_real(call.out(index), channel, statistics[index - 1]);
        moments = batch;
      }
      affine.set(channel, channel, moments);
    }
    affine.apply(kernels, view, x.data(), call.out().data());
    return {};
  }
};

Status bind_batch_norm(Setup& op, const Kernels& kernels) {
  TRY(require_real(op, 1));
  TRY(require_real(op, 3));
  // Before opset 14, asking for the statistics is what selects training. A skipped output has no name.
  bool statistics = false;
  for (size_t index = 1; index < op.output_count(); ++index) {
    const Value& output = *op.node().outputs[index];
    statistics |= *output.name != '\0' || output.uses > 0;
  }
  const bool training = op.opset() >= 14 ? is_one(op, "training_mode") : !op.flag("is_test") && statistics;
  REQUIRE(training || !statistics, "only training gives more than one output");
  return op.bind(BatchNorm{kernels, op.node().get_float("epsilon", kDefaultEpsilon),
                           op.node().get_float("momentum", 0.9F), training, op.flag("spatial", true)});
}

// The moments of each channel of one image that is channels last. `view` is [batch, channels, pixels].
template <class T>
Status measure_channels(Call& call, const Shape& view, int64_t image, Moments* moments) {
  const int64_t channels = view[1];
  const int64_t pixels = view[2];
  const T* x = call.in(0).data<T>() + image * pixels * channels;
  // Each task has sums of its own, which are of the distances from the first pixel, since a mean far from 0
  // would cancel their digits.
  const int64_t block = max(4 * kElementGrain / channels, 64);
  const int64_t tasks = ceil_div(pixels, block);
  Tensor partial;
  TRY(partial.allocate(call.run().memory, DType::f64, {tasks, 2, channels}));
  auto* sums = partial.data<double>();
  zero_bytes(sums, partial.bytes());
  call.workers().run(tasks, [&](int64_t task, int) {
    add_deviations(x + task * block * channels, min(block, pixels - task * block), channels, x,
                   sums + 2 * task * channels, sums + (2 * task + 1) * channels);
  });
  for (int64_t at = 2 * channels; at < partial.count(); ++at) sums[at % (2 * channels)] += sums[at];
  for (int64_t channel = 0; channel < channels; ++channel) {
    const double shift = sums[channel] / static_cast<double>(pixels);
    moments[channel] = {x[channel] + shift,
                        max(sums[channels + channel] / static_cast<double>(pixels) - shift * shift, 0)};
  }
  return {};
}

// The moments of several equally large parts together.
Moments pooled(Span<const Moments> parts) {
  const auto count = static_cast<double>(parts.size());
  Moments all{0, 0};
  for (const Moments& part : parts) all.mean += part.mean / count;
  for (const Moments& part : parts)
    all.variance += (part.variance + (part.mean - all.mean) * (part.mean - all.mean)) / count;
  return all;
}

struct GroupNorm {
  Kernels kernels;
  float epsilon;
  // 0 for as many as there are channels.
  int64_t group_count;
  bool parameters_by_group;
  Status (*measure_image)(Call& call, const Shape& view, int64_t image, Moments* moments) = nullptr;

  template <class T>
  Status bind(const Setup& op) {
    if constexpr (kChannelsLast) measure_image = measure_channels<T>;
    return op.bind(*this);
  }

  Status run_channels_last(Call& call, const Shape& view, int64_t width) const {
    Affine affine(call, epsilon, true);
    Moments* channels = nullptr;
    TRY(affine.allocate({view[0], 1, view[1]}));
    TRY(call.scratch(view[1], channels));
    for (int64_t image = 0; image < view[0]; ++image) {
      TRY(measure_image(call, view, image, channels));
      TRY(call.workers().check());
      for (int64_t first = 0; first < view[1]; first += width) {
        const Moments moments = pooled({channels + first, static_cast<size_t>(width)});
        for (int64_t at = first; at < first + width; ++at)
          affine.set(image * view[1] + at, parameters_by_group ? first / width : at, moments);
      }
    }
    affine.apply_in_blocks(kernels, {view[0], view[2], view[1]});
    return {};
  }

  Status operator()(Call& call) const {
    const Tensor& x = call.in(0);
    REQUIRE(x.rank() >= 2, "the input needs a batch and a channel axis");
    const Layout layout(call);
    const Shape shape = layout.in_file(x.shape());
    const Shape view{shape[0], shape[1], shape.count(2)};
    const int64_t groups = group_count > 0 ? group_count : max(view[1], 1);
    REQUIRE(view[1] % groups == 0, "the channels of %s do not split into equal groups", shape.text().chars);
    TRY(check_parameters(call, parameters_by_group ? groups : view[1], group_count > 0));
    TRY(call.allocate(0, x.shape()));
    if (x.count() == 0) return {};
    const int64_t width = view[1] / groups;
    return layout.channels_last() ? run_channels_last(call, view, width)
                                  : run_channels_first(call, view, width, x, call.out());
  }

  // `view` is [batch, channels, pixels], and a group has `width` channels.
  Status run_channels_first(Call& call, const Shape& view, int64_t width, const Tensor& x, Tensor& y) const {
    const int64_t groups = view[1] / width;
    Affine affine(call, epsilon, true);
    TRY(affine.allocate({view[0], view[1], 1}));
    const int64_t length = width * view[2];
    call.workers().run_ranges(view[0] * groups, kElementGrain / length + 1, [&](int64_t begin, int64_t end) {
      for (int64_t group = begin; group < end; ++group) {
        const Moments moments = kernels.measure(x, {group * length, 1, 0, length});
        for (int64_t at = group * width; at < (group + 1) * width; ++at) {
          affine.set(at, parameters_by_group ? group % groups : at % view[1], moments);
        }
      }
    });
    affine.apply(kernels, view, x.data(), y.data());
    return {};
  }
};

// Reshape, InstanceNormalization and Reshape of an image that is channels last, as exporters write a group
// normalization. The targets of the Reshapes are inputs 3 and 4.
struct ReshapedNorm {
  GroupNorm norm;
  Ints allow_zero;

  Status operator()(Call& call) const {
    const Tensor& x = call.in(0);
    View from;
    View to;
    Shape split;
    Shape stored;
    TRY(view_image(x.shape(), from));
    TRY(read_whole_target(call, 3, from.shape, allow_zero[0] == 1, split));
    TRY(read_image_target(call, 4, split, allow_zero[1] == 1, stored, to));
    REQUIRE(split.rank() >= 2 && call.in(1).count() == split[1] && call.in(2).count() == split[1],
            "the scale and the bias do not fit an input of shape %s", split.text().chars);
    TRY(call.allocate(0, stored));
    if (x.count() == 0) return {};
    const Shape& image = from.shape;
    if (stored == x.shape() && split[0] == image[0] && image[1] % split[1] == 0)
      return norm.run_channels_last(call, {image[0], image[1], image.count(2)}, image[1] / split[1]);

    // The groups are not whole channels after all.
    Tensor ordered;
    TRY(ordered.allocate(call.run().memory, x.type(), split));
    strided_copy(call.workers(), sizeof(float), image, x.data(), from.strides, ordered.data(),
                 image.strides());
    TRY(norm.run_channels_first(call, {split[0], split[1], split.count(2)}, 1, ordered, ordered));
    strided_copy(call.workers(), sizeof(float), to.shape, ordered.data(), to.shape.strides(),
                 call.out().data(), to.strides);
    return {};
  }
};

}  // namespace

WHITTLE_OPERATOR(onnx, BatchNormalization, 1, "~TUUVV:T|VVVV") {
  return op.dispatch(kFloats, [&]<class T>() { return bind_batch_norm(op, kernels_for<T>(op.isa())); });
}

WHITTLE_OPERATOR(onnx, InstanceNormalization, 1, "~TTT:T", kTakesChannelsLast) {
  const float epsilon = op.node().get_float("epsilon", kDefaultEpsilon);
  return op.dispatch(
      kFloats, [&]<class T>() { return GroupNorm{kernels_for<T>(op.isa()), epsilon, 0, false}.bind<T>(op); });
}

WHITTLE_OPERATOR(internal, ReshapedNorm, 1, "fffll:f") {
  const float epsilon = op.node().get_float("epsilon", kDefaultEpsilon);
  return op.bind(ReshapedNorm{{kernels_for<float>(op.isa()), epsilon, 0, true, measure_channels<float>},
                              op.node().get_ints("allowzero")});
}

WHITTLE_OPERATOR(onnx, GroupNormalization, 18, "~TTT:T", kTakesChannelsLast) {
  const float epsilon = op.node().get_float("epsilon", kDefaultEpsilon);
  const int64_t groups = op.node().get_int("num_groups", 0);
  REQUIRE(groups > 0, "attribute 'num_groups' must be positive");
  // The statistics are in double precision, which satisfies any stash_type.
  DType stash = DType::f32;
  TRY(op.get_type("stash_type", stash));
  return op.dispatch(kFloats, [&]<class T>() {
    return GroupNorm{kernels_for<T>(op.isa()), epsilon, groups, op.opset() < 21}.bind<T>(op);
  });
}

}  // namespace whittle
