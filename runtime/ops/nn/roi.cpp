// Pooling regions of interest of a feature map into a fixed number of bins.
#include <cmath>

#include "ops/framework/operator.hpp"
#include "ops/shared/pacer.hpp"
#include "ops/shared/reals.hpp"

#include CC_DOMAIN(ops_roi)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_roi);
namespace {

struct Pooling {
  int64_t rows;
  int64_t columns;
  float scale;

  // Checks the inputs and allocates the output. Each region is given by `numbers` values.
  Status allocate(Call& call, int numbers) const {
    const Tensor& x = call.in(0);
    const Tensor& regions = call.in(1);
    REQUIRE(x.rank() == 4 && x.shape().count(2) > 0, "the input must be a batch of images, not %s",
            x.shape().text().chars);
    REQUIRE(regions.rank() == 2 && regions.dim(1) == numbers, "each region needs %d numbers", numbers);
    for (int64_t at = 0; at < regions.count(); ++at) {
      constexpr double kFar = 0x1p40;
      REQUIRE(std::fabs(real_at(regions, at) * scale) < kFar, "a region's coordinate is too large or NaN");
    }
    return call.allocate(0, {regions.dim(0), x.dim(1), rows, columns});
  }
};

// A position between two pixels along one axis.
template <class T>
struct Sample {
  int64_t low;
  int64_t high;
  T share_of_high;
};

// The samples of a bin along one axis. Those outside of the image are zeros, which are counted but not
// listed, so the time does not grow with the size of a region.
template <class T>
struct Bin {
  Span<const Sample<T>> inside;
  double count;
};

template <class T>
struct RoiAlign {
  Pooling pooling;
  // 0 for about one sample to a pixel.
  int64_t sampling;
  bool take_max;
  bool half_pixel;

  // Adaptive samples are more than half a pixel apart, which bounds how many fall inside the image.
  int64_t most_samples(int64_t pixels) const { return max(sampling, 2 * pixels + 8); }

  // `ends[0]` and `ends[2]` are the region's first and last coordinate along this axis.
  Bin<T> place(const T* ends, int64_t bin, int64_t bins, int64_t pixels, Sample<T>* samples) const {
    const T offset = half_pixel ? 0.5F : 0;
    const T start = ends[0] * pooling.scale - offset;
    const T length = ends[2] * pooling.scale - offset - start;
    const double size = (half_pixel ? length : max(length, 1)) / static_cast<T>(bins);
    const double count = sampling > 0 ? static_cast<double>(sampling) : max(std::ceil(size), 0);
    const double origin = start + static_cast<double>(bin) * size;
    const int64_t first =
        sampling == 0 && count > 1 ? static_cast<int64_t>(max((-1 - origin) * count / size - 1, 0)) : 0;
    const int64_t end = min(static_cast<int64_t>(count), first + most_samples(pixels));
    size_t found = 0;
    for (int64_t index = first; index < end; ++index) {
      const double at = origin + (static_cast<double>(index) + 0.5) * size / count;
      if (at > static_cast<double>(pixels) && size > 0) break;
      if (at < -1 || at > static_cast<double>(pixels)) continue;
      const double inside = clamp(at, 0, static_cast<double>(pixels - 1));
      const auto low = static_cast<int64_t>(inside);
      samples[found++] = {low, min(low + 1, pixels - 1), static_cast<T>(inside - static_cast<double>(low))};
    }
    return {{samples, found}, count};
  }

  T pool(const T* image, int64_t width, const Bin<T>& rows, const Bin<T>& columns) const {
    const double count = rows.count * columns.count;
    const bool has_zeros =
        count == 0 || static_cast<double>(rows.inside.size() * columns.inside.size()) < count;
    T result = take_max && !has_zeros ? -kInfinity : 0;
    for (const Sample<T>& row : rows.inside) {
      const T* upper = image + row.low * width;
      const T* lower = image + row.high * width;
      for (const Sample<T>& column : columns.inside) {
        const T down = row.share_of_high;
        const T right = column.share_of_high;
        const T a = (1 - down) * (1 - right) * upper[column.low];
        const T b = (1 - down) * right * upper[column.high];
        const T c = down * (1 - right) * lower[column.low];
        const T d = down * right * lower[column.high];
        // ONNX takes the greatest of the weighted corners, not of the interpolated values.
        result = take_max ? max(result, max(max(a, b), max(c, d))) : result + (a + b + c + d);
      }
    }
    return take_max ? result : result / static_cast<T>(max(count, 1));
  }

  Status operator()(Call& call) const {
    TRY(pooling.allocate(call, 4));
    const Tensor& x = call.in(0);
    const Ints batches = call.in(2).ints();
    REQUIRE(call.in(2).count() == call.in(1).dim(0), "each region needs one batch index");
    for (const int64_t batch : batches)
      REQUIRE(batch >= 0 && batch < x.dim(0), "a batch index is out of range");
    if (call.out().count() == 0) return {};

    const int64_t channels = x.dim(1);
    const int64_t height = x.dim(2);
    const int64_t width = x.dim(3);
    const int64_t bins = pooling.rows * pooling.columns;
    const int64_t room = most_samples(max(height, width));
    Sample<T>* all_samples = nullptr;
    TRY(call.scratch(2 * room * call.workers().count(), all_samples));
    call.workers().run(call.in(1).dim(0), [&](int64_t region, int worker) {
      Sample<T>* samples = all_samples + 2 * room * worker;
      Pacer pacer(call.workers());
      const T* box = call.in(1).data<T>() + 4 * region;
      const T* images = x.data<T>() + batches[region] * channels * height * width;
      T* y = call.out().data<T>() + region * channels * bins;
      for (int64_t row = 0; row < pooling.rows; ++row) {
        const Bin<T> rows = place(box + 1, row, pooling.rows, height, samples);
        for (int64_t column = 0; column < pooling.columns; ++column, ++y) {
          const Bin<T> columns = place(box, column, pooling.columns, width, samples + room);
          const auto work = static_cast<int64_t>(rows.inside.size() * columns.inside.size()) + sampling + 1;
          for (int64_t channel = 0; channel < channels; ++channel) {
            if (pacer.stop(work)) return;
            y[channel * bins] = pool(images + channel * height * width, width, rows, columns);
          }
        }
      }
    });
    return {};
  }
};

template <class T>
struct MaxRoiPool {
  Pooling pooling;

  struct Pixels {
    int64_t begin;
    int64_t end;
  };

  // `ends[0]` and `ends[2]` are the region's first and last coordinate along this axis.
  Pixels place(const T* ends, int64_t bin, int64_t bins, int64_t pixels) const {
    const T start = std::round(ends[0] * pooling.scale);
    const T size = max(std::round(ends[2] * pooling.scale) - start + 1, 1) / static_cast<T>(bins);
    return {clamp(static_cast<int64_t>(start + std::floor(static_cast<T>(bin) * size)), 0, pixels),
            clamp(static_cast<int64_t>(start + std::ceil(static_cast<T>(bin + 1) * size)), 0, pixels)};
  }

  static T pool(const T* image, int64_t width, Pixels rows, Pixels columns) {
    T greatest = rows.begin < rows.end && columns.begin < columns.end ? -kInfinity : 0;
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      for (int64_t column = columns.begin; column < columns.end; ++column)
        greatest = max(greatest, image[row * width + column]);
    }
    return greatest;
  }

  Status operator()(Call& call) const {
    constexpr int kNumbersInRegion = 5;
    TRY(pooling.allocate(call, kNumbersInRegion));
    const Tensor& x = call.in(0);
    const T* boxes = call.in(1).data<T>();
    for (int64_t region = 0; region < call.in(1).dim(0); ++region) {
      const T batch = boxes[region * kNumbersInRegion];
      REQUIRE(batch >= 0 && from_real<int64_t>(batch) < x.dim(0), "a batch index is out of range");
    }
    if (call.out().count() == 0) return {};

    const int64_t channels = x.dim(1);
    const int64_t area = x.shape().count(2);
    const int64_t bins = pooling.rows * pooling.columns;
    call.workers().run(call.in(1).dim(0), [&](int64_t region, int /*worker*/) {
      const T* box = boxes + region * kNumbersInRegion;
      const T* images = x.data<T>() + static_cast<int64_t>(box[0]) * channels * area;
      T* y = call.out().data<T>() + region * channels * bins;
      Pacer pacer(call.workers());
      for (int64_t bin = 0; bin < bins; ++bin) {
        const Pixels rows = place(box + 2, bin / pooling.columns, pooling.rows, x.dim(2));
        const Pixels columns = place(box + 1, bin % pooling.columns, pooling.columns, x.dim(3));
        for (int64_t channel = 0; channel < channels; ++channel) {
          if (pacer.stop((rows.end - rows.begin + 1) * (columns.end - columns.begin + 1))) return;
          y[channel * bins + bin] = pool(images + channel * area, x.dim(3), rows, columns);
        }
      }
    });
    return {};
  }
};

}  // namespace

WHITTLE_OPERATOR(onnx, RoiAlign, 10, "~TTl:T", kCostly) {
  const Node& node = op.node();
  const Pooling pooling{node.get_int("output_height", 1), node.get_int("output_width", 1),
                        node.get_float("spatial_scale", 1)};
  constexpr int kFinestSampling = 1024;
  const int64_t sampling = node.get_int("sampling_ratio", 0);
  REQUIRE(sampling <= kFinestSampling, "attribute 'sampling_ratio' may be at most %d", kFinestSampling);
  bool take_max = false;
  bool unshifted = true;
  TRY(op.get_choice("mode", "avg|max", take_max));
  if (op.opset() >= 16)
    TRY(op.get_choice("coordinate_transformation_mode", "half_pixel|output_half_pixel", unshifted));
  return op.dispatch(kFloats, [&]<class T>() {
    return op.bind(RoiAlign<T>{pooling, max(sampling, 0), take_max, !unshifted});
  });
}

WHITTLE_OPERATOR(onnx, MaxRoiPool, 1, "~TT:T", kCostly) {
  const Ints shape = op.node().get_ints("pooled_shape");
  REQUIRE(shape.size() == 2, "attribute 'pooled_shape' needs two numbers");
  const Pooling pooling{shape[0], shape[1], op.node().get_float("spatial_scale", 1)};
  return op.dispatch(kFloats, [&]<class T>() { return op.bind(MaxRoiPool<T>{pooling}); });
}

}  // namespace whittle
