// Convolutions of 8-bit images. They run channels last, where each output pixel's window is a row of a
// product. With no spatial axes they are fully connected layers, which is what a quantized Gemm becomes.
#include "kernels/bytes.hpp"
#include "kernels/integer_depthwise.hpp"
#include "kernels/integer_gemm.hpp"
#include "kernels/quad.hpp"
#include "kernels/simd/integer_gemm.hpp"
#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/byte_weights.hpp"
#include "ops/shared/scaled_sums.hpp"
#include "ops/shared/window.hpp"

#include CC_DOMAIN(ops_integer_conv)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_integer_conv);
namespace {

// Where the operands are among a node's inputs.
struct Positions {
  uint8_t x;
  uint8_t x_zero;
  uint8_t w;
  uint8_t w_zero;
};

Shape image_shape(int64_t batch, const Shape& pixels, int64_t channels, bool channels_last = true) {
  Shape shape = {batch};
  shape.append(pixels);
  shape.insert(channels_last ? shape.rank() : 1, channels);
  return shape;
}

// One run. Its images are all channels last.
struct Images {
  Window window;
  Tensor x;
  ByteCode code;
  Tensor y;
  int64_t filters = 0;
};

// Groups with few filters would leave most of a panel empty. So neighbouring groups are bundled into one
// product, whose weights are zero where a filter meets the channels of another group.
struct Bundles {
  // In each bundle.
  int64_t groups;
  int64_t count;
  int64_t depth;
  int64_t columns;
  int64_t packed_size;
};

class ByteConvolution {
 public:
  ByteConvolution(Isa isa, WriteSums write, Positions at) : gemm_(isa, write), at_(at) {}

  Status read(const Setup& op) {
    REQUIRE(is_byte(op.type(at_.x)) && is_byte(op.type(at_.w)), "its operands must be u8 or i8");
    groups_ = op.node().get_int("group", 1);
    REQUIRE(groups_ > 0, "attribute 'group' must be positive");
    const Tensor* w = op.constant(at_.w);
    const Tensor* zero = op.has(at_.w_zero) ? op.constant(at_.w_zero) : op.region().make<Tensor>();
    if (w != nullptr && zero != nullptr) {
      TRY(check_weights(*w, *zero));
      constant_weights_ = w;
      constant_zero_ = zero;
      w_shape_ = w->shape();
    }
    return attributes_.read(op);
  }

  bool is_depthwise() const {
    return constant_weights_ != nullptr && (w_shape_.rank() == 3 || w_shape_.rank() == 4) &&
           w_shape_[0] == groups_ && w_shape_[1] == 1 && groups_ > 1 && w_shape_.count() > 0;
  }

  ByteDepthwise depthwise(Isa isa) const {
    const Ints dilations = attributes_.dilations;
    return {isa, *constant_weights_, *constant_zero_, dilations.size() == 2 ? dilations[0] : 1,
            pixel_dilation()};
  }

  // Packs the weights if they are constants, for the depthwise kernel if one is given.
  Status pack_constants(const Setup& op, const ByteDepthwise* depthwise) {
    if (constant_weights_ == nullptr) return {};
    const auto pack_weights = [&](int8_t* packed) {
      if (depthwise == nullptr) return pack(*constant_weights_, *constant_zero_, packed);
      depthwise->pack(*constant_weights_, *constant_zero_, reinterpret_cast<int32_t*>(packed));
      return Status();
    };
    return pack_bytes_once(op, at_.w, at_.w_zero,
                           depthwise != nullptr ? kByteDepthwise * pixel_dilation() : groups_,
                           depthwise != nullptr ? depthwise->packed_size(groups_) * int64_t{sizeof(int32_t)}
                                                : packed_size(w_shape_),
                           pack_weights, packed_);
  }

  // Checks the operands and allocates the output.
  Status start(Call& call, Images& images) const {
    const Fusion& fusion = call.node().fusion;
    Tensor x = call.in(at_.x);
    TRY(x.reshape(fusion.left_shape(x)));
    if (packed_ == nullptr) TRY(check_weights(call.in(at_.w), call.in(at_.w_zero)));
    const Shape& w = weights_shape(call);
    const int rank = x.rank();
    REQUIRE(rank == w.rank() && x.dim(fusion.channels_last_input ? rank - 1 : 1) == w[1] * groups_,
            "input %s does not fit weights %s", x.shape().text().chars, w.text().chars);
    REQUIRE(!call.has(at_.x_zero) || call.in(at_.x_zero).count() == 1, "the input needs one zero point");
    images.code = byte_code(x.type(), call.in(at_.x_zero));
    images.filters = w[0];
    images.x = x;
    if (!fusion.channels_last_input) TRY(interleave(call, x, images.x));
    TRY(attributes_.place(images.x.shape().slice(1, rank - 1), w.slice(2, rank), images.window));
    TRY(call.allocate(0, image_shape(x.dim(0), images.window.output, w[0], fusion.channels_last_output)));
    images.y = call.out();
    if (fusion.channels_last_output) return {};
    return images.y.allocate(call.run().memory, images.y.type(),
                             image_shape(x.dim(0), images.window.output, w[0]));
  }

  static void finish(Call& call, const Images& images) {
    if (call.node().fusion.channels_last_output) return;
    const Tensor& y = images.y;
    transpose(call.workers(), size_of(y.type()), {y.dim(0), images.window.output.count(), images.filters},
              {0, 2, 1}, y.data(), call.out().data());
  }

  Status multiply(Call& call, Images& images, const IntegerOutput& output) const {
    if (images.y.count() == 0) return {};
    const Shape& w = weights_shape(call);
    int8_t* fresh = nullptr;
    if (packed_ == nullptr) {
      TRY(call.scratch(packed_size(w), fresh));
      TRY(pack(call.in(at_.w), call.in(at_.w_zero), fresh));
    }
    TRY(pad(call, images));
    IntegerProduct product;
    const Bundles bundles = bundles_of(w);
    product.columns = bundles.columns;
    product.depth = bundles.depth;
    product.left_end = images.x.data<uint8_t>() + images.x.count();
    product.codes = &images.code;
    product.output = output;
    TRY(locate_windows(call, images, bundles.count == 1, product.windows));
    int16_t* scratch = nullptr;
    TRY(call.scratch(call.workers().count() * gemm_.scratch_size(product.depth), scratch));
    for (int64_t bundle = 0; bundle < bundles.count; ++bundle) {
      product.left = images.x.data<uint8_t>() + bundle * bundles.groups * w[1];
      product.packed_right = (packed_ != nullptr ? packed_ : fresh) + bundle * bundles.packed_size;
      product.first_column = bundle * product.columns;
      gemm_.multiply(call.workers(), product, scratch);
    }
    return {};
  }

  const int8_t* packed() const { return packed_; }

 private:
  const Shape& weights_shape(const Call& call) const {
    return packed_ != nullptr ? w_shape_ : call.in(at_.w).shape();
  }
  int64_t pixel_dilation() const {
    const Ints dilations = attributes_.dilations;
    return dilations.empty() ? 1 : dilations[dilations.size() - 1];
  }
  Bundles bundles_of(const Shape& w) const {
    const int64_t filters = w[0] / groups_;
    int64_t groups = clamp(gemm_.panel_width() / max(filters, 1), 1, groups_);
    while (groups_ % groups != 0) --groups;
    const int64_t depth = groups * w.count(1);
    return {groups, groups_ / groups, depth, groups * filters, gemm_.packed_size(depth, groups * filters)};
  }
  int64_t packed_size(const Shape& w) const {
    const Bundles bundles = bundles_of(w);
    return bundles.count * bundles.packed_size;
  }

  Status check_weights(const Tensor& w, const Tensor& zero) const {
    REQUIRE(w.rank() >= 2 && w.dim(0) % groups_ == 0 && groups_ <= max(w.dim(0), 1) &&
                (!zero.present() || zero.count() == 1 || zero.count() == w.dim(0)),
            "weights %s do not fit their groups or zero points", w.shape().text().chars);
    return {};
  }

  Status pack(const Tensor& w, const Tensor& zero, int8_t* packed) const {
    if (w.dim(0) == 0) return {};
    const Bundles bundles = bundles_of(w.shape());
    const int64_t channels = w.dim(1);
    const int64_t taps = w.shape().count(2);
    const int64_t group_filters = w.dim(0) / groups_;
    // A bundle's filters, with their channels last.
    Tensor rows;
    if (taps > 1 || bundles.groups > 1) TRY(rows.allocate({}, w.type(), {bundles.columns, bundles.depth}));
    for (int64_t first = 0; first < w.dim(0); first += bundles.columns, packed += bundles.packed_size) {
      const auto code = [&](int64_t column) { return byte_code(w.type(), zero, first + column); };
      const uint8_t* filters = w.data<uint8_t>() + first * channels * taps;
      for (int64_t column = 0; rows.count() > 0 && column < bundles.columns; ++column) {
        uint8_t* row = rows.data<uint8_t>() + column * bundles.depth;
        if (bundles.groups > 1) __builtin_memset(row, code(column).zero ^ code(column).flip, bundles.depth);
        spread_taps(filters + column * channels * taps, channels, taps,
                    row + column / group_filters * channels, bundles.groups * channels);
      }
      gemm_.pack(rows.count() > 0 ? rows.data<uint8_t>() : filters, bundles.depth, bundles.columns, 1,
                 bundles.depth, code, packed);
    }
    return {};
  }

  static Status interleave(Call& call, const Tensor& from, Tensor& to) {
    TRY(to.allocate(call.run().memory, from.type(), permuted(from.shape(), to_channels_last(from.rank()))));
    interleave_channels(call.workers(), 1, from.shape(), from.data(), to.data());
    return {};
  }

  // Surrounds the input with its zero point, if it has padding.
  static Status pad(Call& call, Images& images) {
    const Window& window = images.window;
    const Tensor x = images.x;
    Shape shape = x.shape();
    for (int axis = 0; axis < window.rank(); ++axis)
      shape[axis + 1] += window.pads_before[axis] + window.pads_after[axis];
    if (!window.padded()) return {};
    TRY(images.x.allocate(call.run().memory, x.type(), shape));
    __builtin_memset(images.x.data(), images.code.zero ^ images.code.flip, images.x.bytes());
    copy_into_padding(call.workers(), 1, window, x.shape(), x.data(), x.shape().strides(), images.x.data(),
                      shape.strides());
    return {};
  }

  Status locate_windows(Call& call, const Images& images, bool all_channels, Windows& windows) const {
    const Window& window = images.window;
    const int rank = window.rank();
    const Shape strides = images.x.shape().strides();
    windows.grid = images.y.shape().slice(0, rank + 1);
    windows.strides = strides.slice(0, rank + 1);
    Shape taps = window.kernel;
    Shape tap_strides;
    bool pointwise = true;
    for (int axis = 0; axis < rank; ++axis) {
      windows.strides[axis + 1] *= window.strides[axis];
      tap_strides.push(strides[axis + 1] * window.dilations[axis]);
      pointwise &= window.kernel[axis] == 1 && window.strides[axis] == 1;
    }
    if (pointwise) windows = {{windows.grid.count()}, {images.x.shape().back()}, {}};
    // The taps of a line are adjacent in memory and form one run, unless groups or dilation separate them.
    if (rank > 0 && all_channels && window.dilations.back() == 1) taps[rank - 1] = 1;
    int64_t* runs = nullptr;
    TRY(call.scratch(taps.count(), runs));
    for (int64_t tap = 0; tap < taps.count(); ++tap)
      runs[tap] = offset_of(position_of(tap, taps), tap_strides);
    windows.runs = {runs, static_cast<size_t>(taps.count())};
    return {};
  }

  IntegerGemm gemm_;
  Positions at_;
  WindowAttributes attributes_;
  int64_t groups_ = 1;
  // Only while loading.
  const Tensor* constant_weights_ = nullptr;
  const Tensor* constant_zero_ = nullptr;
  // Set if the weights are constants.
  const int8_t* packed_ = nullptr;
  Shape w_shape_;
};

enum QLinearInput : uint8_t { kX, kXScale, kXZero, kW, kWScale, kWZero, kYScale, kYZero, kBias };

Status start_quantized(Call& call, const ByteConvolution& convolution, Images& images, IntegerOutput& how) {
  TRY(convolution.start(call, images));
  const int64_t filters = images.filters;
  const Tensor& w_scale = call.in(kWScale);
  const Tensor& given_bias = call.in(kBias);
  REQUIRE(call.in(kXScale).count() == 1 && call.in(kYScale).count() == 1 && call.in(kYZero).count() == 1 &&
              (w_scale.count() == 1 || w_scale.count() == filters) &&
              (!given_bias.present() || given_bias.count() == filters),
          "its scales, zero points or bias do not fit the weights");
  float* scales = nullptr;
  int32_t* bias = nullptr;
  TRY(call.scratch(filters + kMostPanelWidth, scales));
  TRY(call.scratch(filters + kMostPanelWidth, bias));
  zero_bytes(scales + filters, kMostPanelWidth * sizeof(float));
  zero_bytes(bias, (filters + kMostPanelWidth) * sizeof(int32_t));
  copy_bytes(bias, given_bias.data(), given_bias.bytes());
  const float x_scale = *call.in(kXScale).data<float>();
  const float y_scale = *call.in(kYScale).data<float>();
  if (w_scale.count() == 1) {
    fill(scales, filters, w_scale.data(), sizeof(float));
  } else {
    copy_bytes(scales, w_scale.data(), w_scale.bytes());
  }
  for (int64_t filter = 0; filter < filters; filter += kQuadLanes)
    store_quad(scales + filter, x_scale * load_quad(scales + filter) / y_scale);
  how = {.data = images.y.data(),
         .stride = filters,
         .bias = bias,
         .scales = scales,
         .code = byte_code(images.y.type(), call.in(kYZero))};
  how.bounds = byte_bounds(call.node().fusion.low, call.node().fusion.high, y_scale, how.code);
  return {};
}

// The inputs of ConvInteger, and then those that ScaledConvInteger adds.
constexpr Positions kIntegerPositions = {0, 2, 1, 3};
enum ScaledInput : uint8_t { kFactor = 4, kOffsets };

Status start_integer(Call& call, const ByteConvolution& convolution, Images& images, IntegerOutput& how) {
  TRY(convolution.start(call, images));
  how = {images.y.data(), images.filters};
  return {};
}

Status start_scaled(Call& call, const ByteConvolution& convolution, Images& images, IntegerOutput& how) {
  TRY(start_integer(call, convolution, images, how));
  const int64_t factors = call.in(kFactor).count();
  REQUIRE((factors == 1 || factors == images.filters) &&
              (!call.has(kOffsets) || call.in(kOffsets).count() == images.filters),
          "its scales or bias do not fit the weights");
  return scale_sums(call, call.in(kFactor), call.in(kOffsets), images.filters, how);
}

// Checks the operands, allocates the output, and says what becomes of the sums.
using Start = Status (*)(Call& call, const ByteConvolution& convolution, Images& images, IntegerOutput& how);

Status bind_general(const Setup& op, ByteConvolution& convolution, Start start) {
  TRY(convolution.pack_constants(op, nullptr));
  return op.bind([convolution, start](Call& call) -> Status {
    Images images;
    IntegerOutput how;
    TRY(start(call, convolution, images, how));
    TRY(convolution.multiply(call, images, how));
    ByteConvolution::finish(call, images);
    return {};
  });
}

// `write` is null for an output of bytes.
Status bind_depthwise(const Setup& op, ByteConvolution& convolution, Start start, WriteSums write) {
  const ByteDepthwise depthwise = convolution.depthwise(op.isa());
  TRY(convolution.pack_constants(op, &depthwise));
  return op.bind([convolution, depthwise, start, write](Call& call) -> Status {
    Images images;
    IntegerOutput how;
    TRY(start(call, convolution, images, how));
    if (images.y.count() == 0) return {};
    Window& window = images.window;
    if (window.rank() == 1) {
      // One line is an image of height 1.
      for (Shape* sizes : {&window.input, &window.strides, &window.output}) sizes->insert(0, 1);
      window.pads_before.insert(0, 0);
    }
    TRY(depthwise.convolve(call.workers(), call.run().memory,
                           {images.x.dim(0), images.filters, images.x.data<uint8_t>(), images.code,
                            window.input, window.strides, window.pads_before, window.output,
                            reinterpret_cast<const int32_t*>(convolution.packed()), how, write}));
    ByteConvolution::finish(call, images);
    return {};
  });
}

Status bind_integer(const Setup& op, Start start, WriteSums write) {
  ByteConvolution convolution(op.isa(), write, kIntegerPositions);
  TRY(convolution.read(op));
  if (convolution.is_depthwise() && WHITTLE_FAST(op, ops_integer_conv, "ConvInteger.depthwise"))
    return bind_depthwise(op, convolution, start, write);
  return bind_general(op, convolution, start);
}

}  // namespace

WHITTLE_OPERATOR(onnx, ConvInteger, 10, "TU|TU:i", kCostly) {
  return bind_integer(op, start_integer, WHITTLE_SIMD(op.isa(), IntegerGemmKernels, write_integers));
}

// ConvInteger, converted to f32, times a scale (one for all, or one for each filter) plus a bias for each
// filter.
WHITTLE_OPERATOR(internal, ScaledConvInteger, 1, "TU|TUff:f", kCostly) {
  return bind_integer(op, start_scaled, WHITTLE_SIMD(op.isa(), IntegerGemmKernels, write_floats));
}

WHITTLE_OPERATOR(onnx, QLinearConv, 10, "TfTUfUfV|i:V", kCostly) {
  REQUIRE(is_byte(op.type(kYZero)), "its output must be u8 or i8");
  ByteConvolution convolution(op.isa(), WHITTLE_SIMD(op.isa(), IntegerGemmKernels, write_bytes),
                              {kX, kXZero, kW, kWZero});
  TRY(convolution.read(op));
  if (convolution.is_depthwise() && WHITTLE_FAST(op, ops_integer_conv, "QLinearConv.depthwise"))
    return bind_depthwise(op, convolution, start_quantized, nullptr);
  return bind_general(op, convolution, start_quantized);
}

}  // namespace whittle
