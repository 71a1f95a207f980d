#include "kernels/conv_line.hpp"

#include "kernels/magnitudes.hpp"
#include "kernels/pieces.hpp"
#include "kernels/simd/winograd.hpp"
#include "kernels/simd/winograd_line.hpp"

namespace whittle {
namespace {

constexpr int64_t kMostPieceTaps = 5;
// With fewer tiles, transforming the weights costs more than it saves.
constexpr int64_t kLeastTiles = 16;
// The tiles whose points are made, multiplied and used while they are in the cache.
constexpr int64_t kMostTiles = 60;
constexpr int64_t kLineFloats = kCacheLine / sizeof(float);

// A point's weights are the taps as a polynomial at that point, divided by the product of its distances from
// the other points. At infinity they are the last tap.
void make_factors(int64_t taps, float (&factors)[kMostPieceTaps][kLinePoints]) {
  float points[kLinePoints - 1] = {};
  for (int at = 1; at < kLinePoints - 1; ++at)
    points[at] = kLinePairs[(at - 1) / 2] * (at % 2 != 0 ? 1.F : -1.F);
  for (int at = 0; at < kLinePoints - 1; ++at) {
    double factor = 1;
    for (int other = 0; other < kLinePoints - 1; ++other)
      factor /= other != at ? points[at] - points[other] : 1;
    for (int64_t tap = 0; tap < taps; ++tap, factor *= points[at])
      factors[tap][at] = static_cast<float>(factor);
  }
  for (int64_t tap = 0; tap < taps; ++tap) factors[tap][kLinePoints - 1] = tap == taps - 1 ? 1 : 0;
}

}  // namespace

// Where a tile lies.
struct LineConv::Place {
  // Of the first output, counted through all the samples.
  int64_t out;
  int64_t stored;
  int64_t sample;
  // Of the first tap. It may lie in the padding.
  int64_t in;
};

// The outputs of a tile are `dilation` apart, so that many tiles lie interleaved.
struct LineConv::Tiling {
  explicit Tiling(const Window& given)
      : window(given),
        dilation(window.dilations[0]),
        pieces(ceil_div(window.kernel[0], kMostPieceTaps)),
        taps(ceil_div(window.kernel[0], pieces)),
        outputs(kLinePoints + 1 - taps),
        in_sample(window.output[0] / (outputs * dilation) * dilation +
                  min(window.output[0] % (outputs * dilation), dilation)) {}

  Place place_of(int64_t tile) const {
    const int64_t sample = tile / in_sample;
    const int64_t within = tile % in_sample;
    const int64_t x = within / dilation * dilation * outputs + within % dilation;
    return {sample * window.output[0] + x, min(ceil_div(window.output[0] - x, dilation), outputs), sample,
            x - window.pads_before[0]};
  }
  // Counted through all the samples, or negative in the padding.
  int64_t pixel_at(const Place& place, int64_t step) const {
    const int64_t x = place.in + step * dilation;
    return x >= 0 && x < window.input[0] ? place.sample * window.input[0] + x : -1;
  }
  // The pixels that a tile reads.
  int64_t span() const { return pieces * taps + outputs - 1; }

  // Whether the transforms are accurate enough for a tile, given the magnitudes of all pixels.
  bool is_even(const Place& place, const int32_t* magnitudes) const {
    int32_t least = 0;
    const auto largest_of = [&](int64_t first, int64_t count) {
      int32_t most = 0;
      least = kLargestMagnitude;
      for (int64_t step = first; step < first + count; ++step) {
        const int64_t pixel = pixel_at(place, step);
        const int32_t size = pixel >= 0 ? magnitudes[pixel] : 0;
        least = min(least, size);
        most = max(most, size);
      }
      return most;
    };
    const int32_t most = largest_of(0, span());
    // Usually all the pixels are alike, which settles it.
    if (is_narrow(least, most)) return true;
    for (int64_t output = 0; output < place.stored; ++output) {
      if (!is_narrow(largest_of(output, window.kernel[0]), most)) return false;
    }
    return true;
  }

  const Window& window;
  int64_t dilation;
  int64_t pieces;
  // Of a piece. Those past the kernel's end are zeros.
  int64_t taps;
  int64_t outputs;
  int64_t in_sample;
};

LineConv::LineConv(Isa isa)
    : gemm_(isa),
      general_(isa),
      magnitudes_(WHITTLE_SIMD(isa, WinogradKernels, magnitudes)),
      filter_(WHITTLE_SIMD(isa, LineKernels, line_filter)),
      input_(WHITTLE_SIMD(isa, LineKernels, line_input)),
      output_(WHITTLE_SIMD(isa, LineKernels, line_output)) {}

// After the weights comes a flag that says whether the transforms are accurate enough for them.
Status LineConv::pack(const Filters& filters, const float* weights, float* packed) const {
  TRY(general_.pack(filters, weights, packed));
  packed[packed_size(filters) - 1] = has_even_taps(magnitudes_, filters, gemm_.panel_width(), packed) ? 1 : 0;
  return {};
}

// `pixels` has room for those that the tile reads.
void LineConv::convolve_directly(const Convolution& conv, const Tiling& tiling, const Place& place,
                                 float* pixels) const {
  const int64_t channels = conv.filters.group_channels();
  const int64_t filters = conv.filters.count();
  zero_bytes(pixels, tiling.span() * channels * sizeof(float));
  for (int64_t step = 0; step < tiling.span(); ++step) {
    const int64_t pixel = tiling.pixel_at(place, step);
    if (pixel >= 0)
      copy_bytes(pixels + step * channels, conv.input + pixel * channels, channels * sizeof(float));
  }
  Product product{.rows = place.stored,
                  .columns = filters,
                  .depth = conv.filters.shape.count(1),
                  .left = pixels,
                  .left_stride = channels,
                  .packed_right = conv.packed,
                  .out = conv.out + place.out * filters,
                  .out_stride = tiling.dilation * filters,
                  .epilogue = conv.epilogue};
  if (product.epilogue.residual != nullptr) product.epilogue.residual += place.out * filters;
  gemm_.multiply(Workers(), product);
}

// Writes a packed matrix for each point.
void LineConv::transform_weights(const Convolution& conv, const Tiling& tiling, float* points) const {
  float factors[kMostPieceTaps][kLinePoints];
  make_factors(tiling.taps, factors);
  const int64_t kernel = conv.window.kernel[0];
  const int64_t tap_size = conv.filters.group_channels() * gemm_.panel_width();
  const int64_t parts = ceil_div(conv.filters.count(), gemm_.panel_width()) * tiling.pieces;
  conv.workers.run(parts, [&](int64_t part, int /*worker*/) {
    const int64_t first = part % tiling.pieces * tiling.taps;
    filter_(conv.packed + (part / tiling.pieces * kernel + first) * tap_size,
            min(tiling.taps, kernel - first), factors[0], points + part * tap_size, parts * tap_size,
            tap_size);
  });
}

Status LineConv::run(const Convolution& conv) const {
  const Tiling tiling(conv.window);
  const int64_t tiles = conv.batch * tiling.in_sample;
  // A large dilation leaves the tiles mostly empty.
  const bool pays = tiles >= kLeastTiles &&
                    3 * conv.window.output[0] >= 2 * tiling.in_sample * tiling.outputs &&
                    conv.packed[packed_size(conv.filters) - 1] != 0;
  if (!pays) return general_.run(conv);

  const Epilogue& epilogue = conv.epilogue;
  const int64_t channels = conv.filters.group_channels();
  const int64_t filters = conv.filters.count();
  const int64_t depth = tiling.pieces * channels;
  const int64_t matrix = gemm_.packed_size(depth, filters);
  float* weights = nullptr;
  TRY(conv.scratch(kLinePoints * matrix, weights));
  transform_weights(conv, tiling, weights);

  const int64_t group = round_up(ceil_div(tiles, ceil_div(tiles, kMostTiles)), gemm_.tile_rows());
  const Pieces groups(conv.workers, ceil_div(tiles, group));
  const Workers workers = groups.inner();
  // An odd number of cache lines apart, a tile's points do not fall into the same cache sets.
  const int64_t in_stride = round_up(group * depth, kLineFloats) | kLineFloats;
  const int64_t out_stride = round_up(group * filters, kLineFloats) | kLineFloats;
  const int64_t group_size = kLinePoints * (in_stride + out_stride);
  float* all_points = nullptr;
  const float* zeros = nullptr;
  TRY(conv.scratch(groups.at_once() * group_size, all_points));
  TRY(zeros_if_null(conv.scratch, channels, zeros));
  float* spans = nullptr;
  TRY(conv.scratch(conv.workers.count() * tiling.span() * channels, spans));
  const int32_t* magnitudes = nullptr;
  TRY(measure_pixels(magnitudes_, conv, magnitudes));

  groups.run([&](int64_t piece, int worker) {
    float* in_points = all_points + worker * group_size;
    float* out_points = in_points + kLinePoints * in_stride;
    const int64_t first = piece * group;
    const int64_t count = min(group, tiles - first);
    workers.run(count, [&](int64_t index, int /*worker*/) {
      const Place place = tiling.place_of(first + index);
      LineTile tile;
      tile.points = in_points + index * depth;
      tile.point_stride = in_stride;
      tile.channels = channels;
      for (int64_t part = 0; part < tiling.pieces; ++part, tile.points += channels) {
        for (int point = 0; point < kLinePoints; ++point) {
          const int64_t pixel = tiling.pixel_at(place, part * tiling.taps + point);
          tile.in[point] = pixel >= 0 ? conv.input + pixel * channels : zeros;
        }
        input_(tile);
      }
    });

    workers.run(kLinePoints, [&](int64_t point, int /*worker*/) {
      gemm_.multiply(workers.alone(), {.rows = count,
                                       .columns = filters,
                                       .depth = depth,
                                       .left = in_points + point * in_stride,
                                       .left_stride = depth,
                                       .packed_right = weights + point * matrix,
                                       .out = out_points + point * out_stride,
                                       .out_stride = filters});
    });

    workers.run(count, [&](int64_t index, int inner_worker) {
      const Place place = tiling.place_of(first + index);
      // Only one of the two levels has threads, so one of the workers is 0.
      if (!tiling.is_even(place, magnitudes))
        return convolve_directly(conv, tiling, place,
                                 spans + (worker + inner_worker) * tiling.span() * channels);
      const LineTile tile{
          .points = out_points + index * filters,
          .point_stride = out_stride,
          .channels = filters,
          .in = {},
          .outputs = tiling.outputs,
          .stored = place.stored,
          .out = conv.out + place.out * filters,
          .out_stride = tiling.dilation * filters,
          .bias = epilogue.bias,
          .residual = epilogue.residual != nullptr ? epilogue.residual + place.out * filters : nullptr,
          .low = epilogue.low,
          .high = epilogue.high};
      output_(tile);
      for (int64_t output = 0; output < tile.stored && epilogue.activation != nullptr; ++output) {
        float* out = tile.out + output * tile.out_stride;
        epilogue.activation->row(out, out, filters, epilogue.activation->parameters);
      }
    });
  });
  return {};
}

}  // namespace whittle
