// The operators that undo a sliding window: each input element is spread over the positions that its window
// covers.
#include "kernels/conv_transposed.hpp"
#include "kernels/permute.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/multiplier.hpp"
#include "ops/shared/window.hpp"

#include CC_DOMAIN(ops_conv_transpose)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_conv_transpose);
namespace {

using AutoPad = WindowAttributes::AutoPad;
// to[i * step] += from[i]
using Accumulate = void (*)(const void* from, void* to, int64_t step, int64_t count);

// About how many rows a task's product has: enough to fill the tiles, and few enough that the result stays in
// the cache.
constexpr int64_t kRowBlock = 48;
// The depthwise kernel needs these in every instruction set that has no masks.
constexpr int64_t kLeastDepthwiseChannels = 8;

template <class T>
void accumulate(const void* from, void* to, int64_t step, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    T& sum = static_cast<T*>(to)[i * step];
    sum = static_cast<T>(static_cast<Wrapping<T>>(sum) +
                         static_cast<Wrapping<T>>(static_cast<const T*>(from)[i]));
  }
}

// Adds one channel's columns, [taps, window positions], to its image.
void fold(const Window& window, Accumulate add, size_t element_size, const void* columns, void* image) {
  if (window.output.count() == 0) return;
  const int last = window.rank() - 1;
  const int64_t width = window.output[last];
  const int64_t stride = window.strides[last];
  const Shape lines = window.output.slice(0, last);
  const char* from = static_cast<const char*>(columns);
  Shape tap = Shape::filled(window.rank(), 0);
  Shape line = Shape::filled(last, 0);
  do {
    const auto shift = [&](int axis) {
      return tap[axis] * window.dilations[axis] - window.pads_before[axis];
    };
    const int64_t begin = ceil_div(max(-shift(last), 0), stride);
    const int64_t end = min(ceil_div(max(window.input[last] - shift(last), 0), stride), width);
    do {
      bool inside = begin < end;
      int64_t start = 0;
      for (int axis = 0; axis <= last && inside; ++axis) {
        const int64_t at = (axis < last ? line[axis] : begin) * window.strides[axis] + shift(axis);
        inside = at >= 0 && at < window.input[axis];
        start = start * window.input[axis] + at;
      }
      if (inside)
        add(from + begin * element_size, static_cast<char*>(image) + start * element_size, stride,
            end - begin);
      from += width * element_size;
    } while (advance(line, lines));
  } while (advance(tap, window.kernel));
}

// Fills in `window` so that its output is `positions`, and its input is the smallest that gives them.
Status place_backwards(const WindowAttributes& attributes, const Shape& positions, const Shape& kernel,
                       Window& window) {
  TRY(attributes.spell_out(positions, kernel, window));
  window.output = positions;
  for (int axis = 0; axis < window.rank(); ++axis) {
    REQUIRE(positions[axis] <= INT32_MAX, "the input is too large");
    window.input[axis] = (positions[axis] - 1) * window.strides[axis] + window.extent(axis) -
                         window.pads_before[axis] - window.pads_after[axis];
  }
  return {};
}

Shape with_channels(int64_t batch, int64_t channels, const Shape& image) {
  Shape shape = {batch, channels};
  shape.append(image);
  return shape;
}

struct TransposedConvolution {
  WindowAttributes attributes;
  Ints output_padding;
  Ints output_shape;
  int64_t groups = 1;

  // Checks the inputs and allocates the output, in the layout that the node is marked with.
  Status start(Call& call, const Shape& w, Window& window) const {
    const Fusion& fusion = call.node().fusion;
    Shape x = call.in(0).shape();
    if (fusion.channels_last_input && x.rank() >= 3) x = permuted(x, to_channels_first(x.rank()));
    REQUIRE(x.rank() >= 3 && w.rank() == x.rank() && w[0] == x[1] && x[1] > 0 && x[1] % groups == 0,
            "input %s does not fit weights %s", x.text().chars, w.text().chars);
    REQUIRE(!call.has(2) || call.in(2).count() == w[1] * groups, "it needs a bias for each output channel");
    TRY(place_backwards(attributes, x.slice(2, x.rank()), w.slice(2, w.rank()), window));
    const size_t rank = window.rank();
    REQUIRE((output_padding.empty() || output_padding.size() == rank) &&
                (output_shape.empty() || output_shape.size() == rank || output_shape.size() == rank + 2),
            "output_padding or output_shape does not fit the input");
    const bool same =
        attributes.auto_pad == AutoPad::same_upper || attributes.auto_pad == AutoPad::same_lower;
    for (int axis = 0; axis < window.rank(); ++axis) {
      int64_t& size = window.input[axis];
      if (!output_padding.empty()) size += output_padding[axis];
      if (output_shape.empty() && !same) continue;
      // SAME only ever trims the result, as in onnxruntime and ONNX's shape inference.
      const int64_t wanted = output_shape.empty() ? min(window.output[axis] * window.strides[axis], size)
                                                  : output_shape[output_shape.size() - rank + axis];
      const int64_t total = max(size + window.pads_before[axis] + window.pads_after[axis] - wanted, 0);
      window.pads_before[axis] = attributes.auto_pad == AutoPad::same_upper ? total / 2 : total - total / 2;
      size = wanted;
    }
    TRY(Shape({window.kernel.count(), window.output.count()}).check());
    const Shape output = with_channels(x[0], w[1] * groups, window.input);
    return call.allocate(0,
                         fusion.channels_last_output ? permuted(output, to_channels_last(x.rank())) : output);
  }
};

// The strides of [batch, spatial..., channels].
Shape image_strides(const Tensor& image, bool channels_last) {
  const Shape strides = image.shape().strides();
  return channels_last ? strides : permuted(strides, to_channels_last(image.rank()));
}

// The fast kernel, for constant f32 weights.
template <class Algorithm>
struct ByPhases {
  TransposedConvolution convolution;
  TransposedConv<Algorithm> kernel;
  Shape weights;
  const float* packed = nullptr;

  Status run(Call& call) const {
    Window window;
    TRY(convolution.start(call, weights, window));
    if (call.out().count() == 0) return {};
    const Fusion& fusion = call.node().fusion;
    const Tensor& x = call.in(0);
    const auto scratch = [&](int64_t count, float*& memory) { return call.scratch(count, memory); };
    const float* input = x.data<float>();
    Shape shape = x.shape();
    if (!fusion.channels_last_input) {
      float* turned = nullptr;
      TRY(call.scratch(x.count(), turned));
      tiled_transpose(call.workers(), sizeof(float), shape, to_channels_last(x.rank()), input, turned);
      shape = permuted(shape, to_channels_last(x.rank()));
      input = turned;
    }
    const Filters unused{};
    Convolution conv{unused,
                     window,
                     x.dim(0),
                     input,
                     shape.strides(),
                     packed,
                     call.out().data<float>(),
                     {.bias = call.in(2).data<float>()},
                     call.workers(),
                     scratch};
    TRY(zeros_if_null(conv.scratch, weights[1] * convolution.groups, conv.epilogue.bias));
    return kernel.run(conv, image_strides(call.out(), fusion.channels_last_output));
  }
};

// Empty unless the node suits ByPhases.
Shape strides_for_phases(const Setup& op, const TransposedConvolution& convolution) {
  const Tensor* weights = op.constant(1);
  const WindowAttributes& attributes = convolution.attributes;
  if (weights == nullptr || weights->rank() < 3 || weights->dim(0) % convolution.groups != 0) return {};
  const int rank = weights->rank() - 2;
  bool suits = attributes.strides.empty() || attributes.strides.size() == static_cast<size_t>(rank);
  for (const int64_t dilation : attributes.dilations) suits &= dilation == 1;
  for (const int64_t pad : attributes.pads) suits &= pad >= 0;
  if (!suits || !all_finite(weights->data<float>(), weights->count())) return {};
  const Shape strides = attributes.strides.empty() ? Shape::filled(rank, 1) : Shape(attributes.strides);
  return has_phases(weights->shape(), strides) ? strides : Shape();
}

template <class Algorithm>
Status bind_phases(const Setup& op, const TransposedConvolution& convolution, const Shape& strides) {
  const Tensor& weights = *op.constant(1);
  ByPhases<Algorithm> phases{
      convolution, TransposedConv<Algorithm>(op.isa(), weights.shape(), convolution.groups, strides),
      weights.shape()};
  // The packing depends on the strides, so it is not shared with other nodes.
  Tensor* packed = nullptr;
  TRY(op.keep(DType::f32, {phases.kernel.packed_size()}, packed));
  TRY(phases.kernel.pack(weights.data<float>(), packed->data<float>()));
  phases.packed = packed->data<float>();
  op.consume(1);
  return op.bind([phases](Call& call) { return phases.run(call); });
}

// The transposed weights times the input give the columns of a few output channels, which are folded at once.
template <class T>
Status convolve(Call& call, const TransposedConvolution& convolution, const Multiplier<T>& multiplier) {
  Window window;
  const Tensor& x = call.in(0);
  const Tensor& w = call.in(1);
  TRY(convolution.start(call, w.shape(), window));
  if (call.out().count() == 0) return {};
  const Fusion& fusion = call.node().fusion;
  const int64_t groups = convolution.groups;
  const int64_t depth = w.dim(0) / groups;
  const int64_t channels = w.dim(1);
  const int64_t taps = window.kernel.count();
  const int64_t positions = window.output.count();
  const int64_t pixels = window.input.count();
  const int64_t block = min(ceil_div(kRowBlock, taps), channels);
  const int64_t blocks = ceil_div(channels, block);
  const int64_t packed_size = multiplier.packed_size(depth, positions);
  const Workers workers = call.workers();
  T* weights = nullptr;
  T* packed = nullptr;
  T* all_columns = nullptr;
  TRY(call.scratch(w.count(), weights));
  TRY(call.scratch(groups * packed_size, packed));
  TRY(call.scratch(workers.count() * block * taps * positions, all_columns));
  T* images = call.out().data<T>();
  if (fusion.channels_last_output) TRY(call.scratch(call.out().count(), images));
  const int64_t channel_stride = fusion.channels_last_input ? 1 : positions;
  transpose(workers, sizeof(T), {groups, depth, channels * taps}, {0, 2, 1}, w.data(), weights);

  for (int64_t sample = 0; sample < x.dim(0) && !workers.stopping(); ++sample) {
    workers.run(groups, [&](int64_t group, int /*worker*/) {
      multiplier.pack(x.data<T>() + (sample * groups * positions + group * channel_stride) * depth, depth,
                      positions, channel_stride, fusion.channels_last_input ? groups * depth : 1,
                      packed + group * packed_size);
    });
    workers.run(groups * blocks, [&](int64_t task, int worker) {
      const int64_t first = task / blocks * channels + task % blocks * block;
      const int64_t count = min(channels - task % blocks * block, block);
      T* columns = all_columns + worker * block * taps * positions;
      multiplier.multiply(workers.alone(), {count * taps, positions, depth, weights + first * taps * depth,
                                            depth, packed + task / blocks * packed_size, columns, positions});
      for (int64_t channel = first; channel < first + count; ++channel, columns += taps * positions) {
        T* image = images + (sample * groups * channels + channel) * pixels;
        const T bias = call.has(2) ? call.in(2).data<T>()[channel] : 0;
        fill(image, pixels, &bias, sizeof(T));
        fold(window, accumulate<T>, sizeof(T), columns, image);
      }
    });
  }
  if (fusion.channels_last_output)
    transpose(workers, sizeof(T), {x.dim(0), groups * channels, pixels}, {0, 2, 1}, images,
              call.out().data());
  return {};
}

Status columns_to_images(Call& call, const WindowAttributes& attributes, Accumulate add) {
  const Tensor& x = call.in(0);
  Shape image;
  Shape block;
  TRY(call.list(1, image));
  TRY(call.list(2, block));
  TRY(image.check());
  REQUIRE(image.rank() > 0, "the image has no axes");
  Window window;
  TRY(attributes.place(image, block, window));
  TRY(window.output.check());
  REQUIRE(x.rank() == 3 && x.dim(1) % block.count() == 0 && x.dim(2) == window.output.count(),
          "input %s does not hold blocks %s of an image %s", x.shape().text().chars, block.text().chars,
          image.text().chars);
  TRY(call.allocate(0, with_channels(x.dim(0), x.dim(1) / block.count(), image)));
  Tensor& y = call.out();
  if (y.count() == 0) return {};
  zero_bytes(y.data(), y.bytes());
  const size_t size = size_of(x.type());
  call.workers().run(y.shape().count(0, 2), [&](int64_t channel, int /*worker*/) {
    fold(window, add, size, x.data() + channel * block.count() * x.dim(2) * size,
         y.data() + channel * image.count() * size);
  });
  return {};
}

// Indices count the elements of the output, so each value returns to where MaxPool found it.
Status unpool(Call& call, const WindowAttributes& attributes) {
  const Tensor& x = call.in(0);
  REQUIRE(x.rank() >= 3 && call.in(1).shape() == x.shape(), "values %s and indices %s do not fit",
          x.shape().text().chars, call.in(1).shape().text().chars);
  Window window;
  TRY(place_backwards(attributes, x.shape().slice(2, x.rank()), Shape(attributes.kernel), window));
  const Shape implied = with_channels(x.dim(0), x.dim(1), window.input);
  TRY(implied.check());
  Shape shape = implied;
  if (call.has(2)) TRY(call.list(2, shape));
  bool fits = shape.rank() == implied.rank();
  for (int axis = 0; axis < shape.rank() && fits; ++axis) fits = shape[axis] >= implied[axis];
  REQUIRE(fits, "output shape %s is smaller than %s", shape.text().chars, implied.text().chars);
  TRY(call.allocate(0, shape));
  zero_bytes(call.out().data(), call.out().bytes());

  const size_t size = size_of(x.type());
  const int64_t count = shape.count();
  const char* from = x.data();
  for (const int64_t index : call.in(1).ints()) {
    REQUIRE(index >= 0 && index < count, "an index is outside the output");
    copy_bytes(call.out().data() + index * size, from, size);
    from += size;
  }
  return {};
}

}  // namespace

WHITTLE_OPERATOR(onnx, ConvTranspose, 1, "~TT|T:T", kCostly, "Transpose") {
  TransposedConvolution convolution;
  TRY(convolution.attributes.read(op));
  convolution.groups = op.node().get_int("group", 1);
  REQUIRE(convolution.groups > 0, "attribute 'group' must be positive");
  convolution.output_padding = op.node().get_ints("output_padding");
  convolution.output_shape = op.node().get_ints("output_shape");
  for (const Ints list : {convolution.output_padding, convolution.output_shape}) {
    for (const int64_t size : list)
      REQUIRE(size >= 0 && size <= INT32_MAX, "output_padding or output_shape is out of range");
  }
  return op.dispatch(kFloats, [&]<class T>() {
    if constexpr (std::is_same_v<T, float>) {
      const Shape strides = strides_for_phases(op, convolution);
      if (strides.rank() > 0 && WHITTLE_FAST(op, ops_conv_transpose, "ConvTranspose.phases")) {
        const Shape& weights = op.constant(1)->shape();
        const bool is_depthwise =
            weights[0] == convolution.groups && weights[0] >= kLeastDepthwiseChannels && strides.rank() <= 2;
        if (is_depthwise && WHITTLE_FAST(op, ops_conv_transpose, "ConvTranspose.depthwise"))
          return bind_phases<RepeatingConv>(op, convolution, strides);
        return bind_phases<GeneralConv>(op, convolution, strides);
      }
    }
    return op.bind([convolution, multiplier = Multiplier<T>(op.isa())](Call& call) {
      return convolve<T>(call, convolution, multiplier);
    });
  });
}

WHITTLE_OPERATOR(onnx, Col2Im, 18, "~Tll:T") {
  WindowAttributes attributes;
  TRY(attributes.read(op));
  return op.dispatch(kNumbers + Types<bool>{}, [&]<class T>() {
    return op.bind([attributes](Call& call) { return columns_to_images(call, attributes, accumulate<T>); });
  });
}

WHITTLE_OPERATOR(onnx, MaxUnpool, 9, "Tl|l:T") {
  WindowAttributes attributes;
  TRY(attributes.read(op));
  return op.bind([attributes](Call& call) { return unpool(call, attributes); });
}

}  // namespace whittle
