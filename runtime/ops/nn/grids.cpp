// Sampling a tensor at given points, and making such points. Coordinates run from -1 to 1, last axis first.
#include <cmath>

#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/interpolation.hpp"
#include "ops/shared/pacer.hpp"
#include "ops/shared/reals.hpp"

#include CC_DOMAIN(ops_grids)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_grids);
namespace {

enum class Mode : uint8_t { linear, nearest, cubic };
enum class Padding : uint8_t { zeros, border, reflection };

// An element of a channel, and its share in a sample.
struct Tap {
  int64_t offset;
  double weight;
};

// The taps of consecutive points, which serve every channel. Those of point i end at `ends[i]`.
struct Stencils {
  static constexpr int64_t kMostPoints = 512;

  Tap* taps;
  int64_t points;
  size_t ends[kMostPoints];
};

// Writes the samples of one channel.
using Blend = void (*)(const Stencils& stencils, const char* channel, char* samples, size_t size);

void copy_taps(const Stencils& stencils, const char* channel, char* samples, size_t size) {
  zero_bytes(samples, stencils.points * size);
  size_t tap = 0;
  for (int64_t point = 0; point < stencils.points; ++point) {
    if (tap < stencils.ends[point])
      copy_bytes(samples + point * size, channel + stencils.taps[tap++].offset * size, size);
  }
}

template <class T>
void blend_taps(const Stencils& stencils, const char* channel, char* samples, size_t /*size*/) {
  const T* x = reinterpret_cast<const T*>(channel);
  const Tap* taps = stencils.taps;
  size_t tap = 0;
  for (int64_t point = 0; point < stencils.points; ++point) {
    double sum = 0;
    for (; tap < stencils.ends[point]; ++tap)
      sum += taps[tap].weight * static_cast<double>(x[taps[tap].offset]);
    reinterpret_cast<T*>(samples)[point] = from_real<T>(sum);
  }
}

struct GridSample {
  static constexpr int kWidest = 4;

  Blend blend;
  Mode mode;
  Padding padding;
  bool align_corners;

  int width() const { return mode == Mode::nearest ? 1 : mode == Mode::linear ? 2 : kWidest; }

  // Computed in the grid's own precision, since that decides how nearest mode breaks ties.
  template <class T>
  double to_pixels(T coordinate, int64_t size) const {
    const auto length = static_cast<T>(size);
    const T at = align_corners ? (coordinate + 1) / 2 * (length - 1) : ((coordinate + 1) * length - 1) / 2;
    // Beyond any tensor, yet safe to convert to an integer.
    constexpr double kFar = 0x1p50;
    return std::isnan(at) ? -kFar : clamp<double>(at, -kFar, kFar);
  }

  // Maps an index into [0, size) by the padding mode. Returns -1 where the padding is zeros.
  int64_t pad(int64_t index, int64_t size) const {
    if (index >= 0 && index < size) return index;
    if (padding == Padding::zeros) return -1;
    if (padding == Padding::border || size == 1) return clamp(index, 0, size - 1);
    const int64_t period = 2 * (align_corners ? size - 1 : size);
    const int64_t phase = (index % period + period) % period;
    return phase < size ? phase : period - phase - (align_corners ? 0 : 1);
  }

  // Finds a point's taps, which are all combinations of its taps along each axis. `first` is the position of
  // the point's coordinates in the grid.
  size_t find_taps(const Tensor& grid, int64_t first, const Shape& dims, Tap* taps) const {
    size_t count = 1;
    taps[0] = {0, 1};
    for (int axis = 0; axis < dims.rank(); ++axis) {
      const int64_t item = first + dims.rank() - 1 - axis;
      const double at = grid.type() == DType::f32 ? to_pixels(grid.data<float>()[item], dims[axis])
                                                  : to_pixels(grid.data<double>()[item], dims[axis]);
      const int64_t lowest =
          static_cast<int64_t>(mode == Mode::nearest ? std::rint(at) : std::floor(at)) - (width() - 1) / 2;
      Tap along[kWidest];
      size_t found = 0;
      for (int64_t index = lowest; index < lowest + width(); ++index) {
        const double distance = at - static_cast<double>(index);
        along[found] = {pad(index, dims[axis]),
                        mode == Mode::cubic ? cubic_weight(distance, -0.75) : linear_weight(distance)};
        if (along[found].offset >= 0) ++found;
      }
      // Backwards, so that each tap is read before it is overwritten.
      for (size_t old = count; old-- > 0;) {
        const Tap tap = taps[old];
        for (size_t i = 0; i < found; ++i)
          taps[old * found + i] = {tap.offset * dims[axis] + along[i].offset, tap.weight * along[i].weight};
      }
      count *= found;
    }
    return count;
  }

  Status operator()(Call& call) const {
    const Tensor& x = call.in(0);
    const Tensor& grid = call.in(1);
    const int rank = x.rank() - 2;
    REQUIRE(rank > 0 && grid.rank() == x.rank() && grid.dim(0) == x.dim(0) && grid.shape().back() == rank,
            "a grid of shape %s does not fit an input of shape %s", grid.shape().text().chars,
            x.shape().text().chars);
    Shape shape = grid.shape().slice(0, rank + 1);
    shape.insert(1, x.dim(1));
    TRY(call.allocate(0, shape));
    if (shape.count() == 0) return {};
    REQUIRE(x.count() > 0, "there is nothing to sample in an input of shape %s", x.shape().text().chars);

    const Shape dims = x.shape().slice(2, x.rank());
    const int64_t most_taps = Shape::filled(rank, width()).count();
    const int64_t block = clamp(kElementGrain / most_taps, 1, Stencils::kMostPoints);
    Tap* all_taps = nullptr;
    TRY(call.scratch(block * most_taps * call.workers().count(), all_taps));
    const size_t size = size_of(x.type());
    const int64_t channels = x.dim(1);
    const int64_t area = dims.count();
    const int64_t points = shape.count(2);
    const int64_t blocks = ceil_div(points, block);
    char* y = call.out().data();
    call.workers().run(x.dim(0) * blocks, [&](int64_t task, int worker) {
      const int64_t batch = task / blocks;
      const int64_t first = task % blocks * block;
      Stencils stencils{all_taps + worker * block * most_taps, min(block, points - first), {}};
      size_t end = 0;
      for (int64_t point = 0; point < stencils.points; ++point) {
        end += find_taps(grid, (batch * points + first + point) * rank, dims, stencils.taps + end);
        stencils.ends[point] = end;
      }
      Pacer pacer(call.workers());
      for (int64_t plane = batch * channels;
           plane < (batch + 1) * channels && !pacer.stop(static_cast<int64_t>(end)); ++plane) {
        blend(stencils, x.data() + plane * area * size, y + (plane * points + first) * size, size);
      }
    });
    return {};
  }
};

Status affine_grid(Call& call, bool align_corners) {
  const Tensor& theta = call.in(0);
  Shape size;
  TRY(call.list(1, size));
  const int rank = size.rank() - 2;
  REQUIRE((rank == 2 || rank == 3) && theta.shape() == Shape({size[0], rank, rank + 1}),
          "theta of shape %s does not fit the size %s", theta.shape().text().chars, size.text().chars);
  size.erase(1);
  Shape shape = size;
  shape.push(rank);
  TRY(call.allocate(0, shape));
  if (shape.count() == 0) return {};

  Tensor& grid = call.out();
  Shape position = Shape::filled(size.rank(), 0);
  int64_t written = 0;
  Pacer pacer(call.workers());
  do {
    double point[4];
    point[rank] = 1;
    for (int column = 0; column < rank; ++column) {
      const auto at = static_cast<double>(position.back(column));
      const auto length = static_cast<double>(size.back(column));
      point[column] = (align_corners ? 2 * at / max(length - 1, 1) : (2 * at + 1) / length) - 1;
    }
    for (int64_t row = position[0] * rank; row < (position[0] + 1) * rank; ++row) {
      double sum = 0;
      for (int column = 0; column <= rank; ++column)
        sum += real_at(theta, row * (rank + 1) + column) * point[column];
      set_real(grid, written++, sum);
    }
  } while (advance(position, size) && !pacer.stop());
  return {};
}

}  // namespace

WHITTLE_OPERATOR(onnx, GridSample, 16, "~TU:T", kCostly) {
  TRY(require_real(op, 1));
  GridSample sample{copy_taps, Mode::linear, Padding::zeros, op.flag("align_corners")};
  TRY(op.get_choice("mode", op.opset() < 20 ? "bilinear|nearest|bicubic" : "linear|nearest|cubic",
                    sample.mode));
  TRY(op.get_choice("padding_mode", "zeros|border|reflection", sample.padding));
  if (sample.mode == Mode::nearest) return op.bind(sample);
  return op.dispatch(kNumbers + Types<bool>{}, [&]<class T>() {
    sample.blend = blend_taps<T>;
    return op.bind(sample);
  });
}

WHITTLE_OPERATOR(onnx, AffineGrid, 20, "~Tl:T") {
  TRY(require_real(op, 0));
  return op.bind(
      [align_corners = op.flag("align_corners")](Call& call) { return affine_grid(call, align_corners); });
}

}  // namespace whittle
