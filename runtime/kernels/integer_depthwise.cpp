#include "kernels/integer_depthwise.hpp"

#include "kernels/bytes.hpp"
#include "kernels/simd/integer_gemm.hpp"

namespace whittle {
namespace {

// The target size of a plane, which is a task's decoded copy of its part of the image. A smaller plane would
// stay in the L1 cache, but more lines would be decoded twice, by neighbouring tasks.
constexpr int64_t kPlanePixels = 1400;
// A task covers two cache lines of each pixel, so that threads seldom write to the same cache line.
constexpr int64_t kTaskChannels = 128;

// Whether the weights fit in i8 once they lose their zero points, as symmetric ones always do.
bool fit_in_bytes(const Tensor& weights, const Tensor& zero_points) {
  const int64_t size = weights.shape().count(1);
  bool fit = true;
  for (int64_t channel = 0; channel < weights.dim(0); ++channel) {
    const ByteCode code = byte_code(weights.type(), zero_points, channel);
    for (const uint8_t byte : Span(weights.data<uint8_t>() + channel * size, size)) {
      const int weight = (byte ^ code.flip) - code.zero;
      fit &= weight >= INT8_MIN && weight <= INT8_MAX;
    }
  }
  return fit;
}

}  // namespace

ByteDepthwise::ByteDepthwise(Isa isa, ConvolveDepthwise quads, const Tensor& weights,
                             const Tensor& zero_points, int64_t line_dilation, int64_t pixel_dilation)
    : kernel_(WHITTLE_SIMD(isa, IntegerDepthwiseKernels, pairs)),
      panel_width_(WHITTLE_SIMD(isa, IntegerGemmKernels, panel_width)()),
      height_(weights.shape().back(1)),
      width_(weights.shape().back()),
      line_dilation_(line_dilation),
      pixel_dilation_(pixel_dilation) {
  if (quads == nullptr || !fit_in_bytes(weights, zero_points)) return;
  kernel_ = quads;
  weight_bits_ = 8;
}

void ByteDepthwise::pack(const Tensor& weights, const Tensor& zero_points, int32_t* packed) const {
  zero_bytes(packed, packed_size(weights.dim(0)) * sizeof(int32_t));
  const uint8_t* from = weights.data<uint8_t>();
  const int64_t taps = height_ * line_taps();
  const int64_t shift = pixel_dilation_ * weight_bits_;
  const uint32_t mask = (1U << weight_bits_) - 1;
  for (int64_t channel = 0; channel < weights.dim(0); ++channel) {
    const ByteCode code = byte_code(weights.type(), zero_points, channel);
    int32_t* to = packed + channel / panel_width_ * taps * panel_width_ + channel % panel_width_;
    for (int64_t y = 0; y < height_; ++y) {
      for (int64_t x = 0; x < width_; to += panel_width_) {
        for (int64_t position = 0; position < 32 && x < width_; position += shift, ++x)
          *to |= static_cast<int32_t>((((*from++ ^ code.flip) - code.zero) & mask) << position);
      }
    }
  }
}

Status ByteDepthwise::convolve(Workers workers, Memory memory, const DepthwiseImages& work) const {
  const int64_t reach = (height_ - 1) * line_dilation_ + 1;
  IntegerDepthwise common{};
  common.code = work.code;
  common.height = work.input[0];
  common.width = work.input[1];
  common.channels = work.channels;
  common.left = -work.pads_before[1];
  common.line_stride = work.strides[0];
  common.pixel_stride = work.strides[1];
  common.out_width = work.output[1];
  common.plane_width = (round_up(common.out_width, IntegerDepthwise::kPixels) - 1) * common.pixel_stride +
                       (width_ - 1) * pixel_dilation_ + 1;
  common.tap_count = height_ * line_taps();
  common.result = work.result;
  common.write = work.write;
  const int64_t most_lines = max((kPlanePixels / common.plane_width - reach) / common.line_stride + 1, 1);
  // The products around this one give each thread its own lines, which it then finds in its cache.
  constexpr int64_t kLeastLines = 7;
  const int64_t sharers = clamp(work.output[0] / kLeastLines, 1, workers.count());
  const int64_t lines = ceil_div(work.output[0], round_up(ceil_div(work.output[0], most_lines), sharers));
  const int64_t bands = ceil_div(work.output[0], lines);

  Tensor planes;
  Tensor taps;
  TRY(planes.allocate(
      memory, DType::i32,
      {workers.count(), (lines - 1) * common.line_stride + reach, common.plane_width, panel_width_}));
  TRY(taps.allocate(memory, DType::i64, {common.tap_count}));
  common.taps = taps.data<int64_t>();
  for (int64_t tap = 0; tap < common.tap_count; ++tap) {
    taps.data<int64_t>()[tap] = tap / line_taps() * line_dilation_ * common.plane_width +
                                tap % line_taps() * tap_weights() * pixel_dilation_;
  }

  const int64_t across = ceil_div(work.channels, kTaskChannels);
  workers.run(work.batch * bands * across, [&](int64_t task, int worker) {
    const int64_t sample = task / across / bands;
    const int64_t line = task / across % bands * lines;
    IntegerDepthwise job = common;
    job.image = work.images + sample * job.height * job.width * job.channels;
    job.plane = planes.data<int32_t>() + worker * planes.shape().count(1);
    job.out_height = min(lines, work.output[0] - line);
    job.top = line * job.line_stride - work.pads_before[0];
    job.plane_height = (job.out_height - 1) * job.line_stride + reach;
    job.first_pixel = (sample * work.output[0] + line) * job.out_width;
    job.channel = task % across * kTaskChannels;
    for (const int64_t end = min(job.channel + kTaskChannels, job.channels); job.channel < end;
         job.channel += panel_width_) {
      job.weights = work.packed_weights + job.channel * job.tap_count;
      kernel_(job);
    }
  });
  return {};
}

}  // namespace whittle
