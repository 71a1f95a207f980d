// A convolution whose taps are moved by learned offsets. A task samples the columns of a block of output
// positions and multiplies the weights by them.
#include <cmath>

#include "ops/framework/operator.hpp"
#include "ops/shared/multiplier.hpp"
#include "ops/shared/window.hpp"

#include CC_DOMAIN(ops_deform_conv)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_deform_conv);
namespace {

enum Input : uint8_t { kX, kWeights, kOffsets, kBias, kMask };

constexpr int64_t kPositionBlock = 64;

struct Deformation {
  WindowAttributes attributes;
  int64_t groups = 1;
  int64_t offset_groups = 1;

  // Checks the inputs and allocates the output.
  Status start(Call& call, Window& window) const {
    const Shape& x = call.in(kX).shape();
    const Shape& w = call.in(kWeights).shape();
    REQUIRE(x.rank() >= 3 && w.rank() == x.rank() && x[1] > 0 && x[1] % groups == 0 &&
                x[1] % offset_groups == 0 && w[1] == x[1] / groups && w[0] % groups == 0,
            "input %s does not fit weights %s and the groups", x.text().chars, w.text().chars);
    TRY(attributes.place(x.slice(2, x.rank()), w.slice(2, w.rank()), window));
    TRY(Shape({offset_groups, window.kernel.count()}).check());
    Shape shape = {x[0], offset_groups * window.kernel.count()};
    shape.append(window.output);
    REQUIRE(!call.has(kMask) || call.in(kMask).shape() == shape, "the mask must have shape %s",
            shape.text().chars);
    shape[1] *= window.rank();
    REQUIRE(call.in(kOffsets).shape() == shape, "the offsets must have shape %s", shape.text().chars);
    REQUIRE(!call.has(kBias) || call.in(kBias).count() == w[0], "it needs a bias for each output channel");
    shape[1] = w[0];
    return call.allocate(0, shape);
  }
};

// Adds to `column` the channels of `images` at a point between pixels. They count as zero outside.
template <class T>
void interpolate(const Shape& dims, const T* point, T weight, const T* images, int64_t channels, T* column,
                 int64_t step) {
  for (int axis = 0; axis < dims.rank(); ++axis) {
    if (!(point[axis] > -1 && point[axis] < static_cast<T>(dims[axis]))) return;
  }
  const int64_t pixels = dims.count();
  for (int corner = 0; corner < 1 << dims.rank(); ++corner) {
    T share = weight;
    int64_t pixel = 0;
    bool inside = true;
    for (int axis = 0; axis < dims.rank(); ++axis) {
      const int above = corner >> axis & 1;
      const T below = std::floor(point[axis]);
      const int64_t at = static_cast<int64_t>(below) + above;
      share *= above != 0 ? point[axis] - below : 1 - (point[axis] - below);
      inside &= at >= 0 && at < dims[axis];
      pixel = pixel * dims[axis] + at;
    }
    if (!inside) continue;
    for (int64_t channel = 0; channel < channels; ++channel)
      column[channel * step] += share * images[channel * pixels + pixel];
  }
}

// Writes the [channels, taps] that one output position sees.
template <class T>
void sample_column(const Call& call, const Window& window, int64_t offset_groups, int64_t sample,
                   int64_t position, T* column) {
  const Tensor& x = call.in(kX);
  const int64_t channels = x.dim(1) / offset_groups;
  const int64_t taps = window.kernel.count();
  const int64_t positions = window.output.count();
  const Shape place = position_of(position, window.output);
  zero_bytes(column, x.dim(1) * taps * sizeof(T));
  Shape tap = Shape::filled(window.rank(), 0);
  for (int64_t group = 0; group < offset_groups; ++group) {
    const T* images = x.data<T>() + (sample * offset_groups + group) * channels * window.input.count();
    for (int64_t index = 0; index < taps; ++index, advance(tap, window.kernel)) {
      const int64_t plane = (sample * offset_groups + group) * taps + index;
      T point[kMaxRank];
      for (int axis = 0; axis < window.rank(); ++axis) {
        const int64_t at = place[axis] * window.strides[axis] + tap[axis] * window.dilations[axis] -
                           window.pads_before[axis];
        point[axis] = static_cast<T>(at) +
                      call.in(kOffsets).data<T>()[(plane * window.rank() + axis) * positions + position];
      }
      const T weight = call.has(kMask) ? call.in(kMask).data<T>()[plane * positions + position] : 1;
      interpolate(window.input, point, weight, images, channels, column + group * channels * taps + index,
                  taps);
    }
  }
}

template <class T>
Status convolve(Call& call, const Deformation& deformation, const Multiplier<T>& multiplier) {
  Window window;
  TRY(deformation.start(call, window));
  if (call.out().count() == 0) return {};
  const Tensor& w = call.in(kWeights);
  const int64_t depth = w.shape().count(1);
  const int64_t column_size = depth * deformation.groups;
  const int64_t filters = w.dim(0) / deformation.groups;
  const int64_t positions = window.output.count();
  const int64_t blocks = ceil_div(positions, kPositionBlock);
  const int64_t room = kPositionBlock * column_size + multiplier.packed_size(depth, kPositionBlock);
  T* scratch = nullptr;
  TRY(call.scratch(call.workers().count() * room, scratch));
  call.workers().run(call.out().dim(0) * blocks, [&](int64_t task, int worker) {
    const int64_t sample = task / blocks;
    const int64_t first = task % blocks * kPositionBlock;
    const int64_t count = min(positions - first, kPositionBlock);
    T* columns = scratch + worker * room;
    T* packed = columns + kPositionBlock * column_size;
    for (int64_t at = 0; at < count; ++at) {
      if (call.workers().stopping()) return;
      sample_column(call, window, deformation.offset_groups, sample, first + at, columns + at * column_size);
    }
    T* out = call.out().data<T>() + sample * w.dim(0) * positions + first;
    for (int64_t group = 0; group < deformation.groups; ++group) {
      multiplier.pack(columns + group * depth, depth, count, 1, column_size, packed);
      multiplier.multiply(call.workers().alone(),
                          {filters, count, depth, w.data<T>() + group * filters * depth, depth, packed,
                           out + group * filters * positions, positions});
    }
    for (int64_t filter = 0; filter < call.in(kBias).count(); ++filter) {
      for (int64_t at = 0; at < count; ++at) out[filter * positions + at] += call.in(kBias).data<T>()[filter];
    }
  });
  return {};
}

}  // namespace

WHITTLE_OPERATOR(onnx, DeformConv, 19, "~TTT|TT:T", kCostly) {
  Deformation deformation;
  TRY(deformation.attributes.read(op));
  deformation.groups = op.node().get_int("group", 1);
  deformation.offset_groups = op.node().get_int("offset_group", 1);
  REQUIRE(deformation.groups > 0 && deformation.offset_groups > 0, "the numbers of groups must be positive");
  return op.dispatch(kFloats, [&]<class T>() {
    return op.bind([deformation, multiplier = Multiplier<T>(op.isa())](Call& call) {
      return convolve<T>(call, deformation, multiplier);
    });
  });
}

}  // namespace whittle
