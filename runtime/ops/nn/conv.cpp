// Conv. The f32 kernels compute channels last, and the channels_last pass removes the transposes that this
// would need between nodes.
#include "kernels/conv.hpp"

#include "graph/features.hpp"
#include "kernels/conv_dilated.hpp"
#include "kernels/conv_line.hpp"
#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/fused_tail.hpp"
#include "ops/shared/window.hpp"

#include CC_DOMAIN(ops_conv)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_conv);
namespace {

// With more weights than this for each tap, fetching Winograd's larger packed weights takes longer than its
// arithmetic saves.
constexpr int64_t kMostWinogradWeights = int64_t{256} * 256;
// With fewer, its transforms cost more than that.
constexpr int64_t kLeastWinogradWeights = int64_t{32} * 32;
// So few filters leave most lanes of a tile empty. Vectors along the depth are faster then, if a pixel fills
// one and there is this much depth for each sum of lanes.
constexpr int64_t kMostThinFilters = 4;
constexpr int64_t kLeastThinChannels = 16;
constexpr int64_t kThinDepth = 32;

Status check_filters(const Filters& filters) {
  REQUIRE(filters.shape.rank() >= 3 && filters.groups > 0 && filters.count() % filters.groups == 0 &&
              filters.groups <= max(filters.count(), 1),
          "weights %s do not fit the group count", filters.shape.text().chars);
  return {};
}

// `input` is channels first, and so is `output`.
Status place(const Call& call, const WindowAttributes& attributes, const Shape& input, const Filters& filters,
             Window& window, Shape& output) {
  const int rank = input.rank();
  REQUIRE(rank == filters.shape.rank() && input[1] == filters.groups * filters.group_channels(),
          "input %s does not fit weights %s", input.text().chars, filters.shape.text().chars);
  REQUIRE(!call.has(2) || call.in(2).count() == filters.count(),
          "the bias needs one element for each filter");
  TRY(attributes.place(input.slice(2, rank), filters.shape.slice(2, rank), window));
  output = {input[0], filters.count()};
  output.append(window.output);
  return {};
}

bool all_ones(Ints values) {
  bool ones = true;
  for (const int64_t value : values) ones &= value == 1;
  return ones;
}

class FloatConv {
 public:
  FloatConv(const Setup& op, const WindowAttributes& attributes, int64_t groups)
      : attributes_(attributes), general_(op.isa()), tail_(op), filters_{{}, groups} {}

  // Picks an algorithm for constant weights, and packs them for it.
  Status pack_constant(const Setup& op) {
    TRY(op.input(1)->fetch());
    const Tensor* weights = op.constant(1);
    if (weights == nullptr) return op.pack_in_each_run();
    filters_.shape = weights->shape();
    TRY(check_filters(filters_));
    const int64_t channels = filters_.group_channels();
    const int64_t count = filters_.count();
    const bool dense_input = op.node().fusion.channels_last_input;
    const int64_t group_filters = count / filters_.groups;
    const bool slides = dense_input && group_filters == channels && filters_.groups > 1 &&
                        weights->rank() <= 4 && !op.has(Fusion::kResidualInput);

    if (slides && channels == 1 && WHITTLE_FAST(op, ops_conv, "Conv.depthwise")) {
      const DepthwiseConv depthwise(op.isa());
      if (count >= depthwise.least_channels()) return adopt(op, depthwise, kDepthwise);
    }
    if (slides && (channels == 2 || channels == 4 || channels == 8) &&
        WHITTLE_FAST(op, ops_conv, "Conv.small_groups")) {
      const SmallGroupConv grouped(op.isa());
      if (grouped.suits(filters_)) return adopt(op, grouped, kSmallGroups);
    }
    if (dense_input && channels == 1 && group_filters > 1 && filters_.groups > 1 && weights->rank() <= 4 &&
        all_ones(attributes_.dilations) && !op.has(Fusion::kResidualInput) &&
        WHITTLE_FAST(op, ops_conv, "Conv.repeating")) {
      const RepeatingConv repeating(op.isa());
      if (count >= repeating.least_channels()) return adopt(op, repeating, kDepthwise);
    }
    if (dense_input && filters_.groups == 1 && weights->rank() == 4 && !all_ones(attributes_.dilations) &&
        channels >= DilatedConv::kLeastChannels && count > kMostThinFilters &&
        all_finite(weights->data<float>(), weights->count()) && WHITTLE_FAST(op, ops_conv, "Conv.dilated")) {
      return adopt(op, DilatedConv(op.isa()), kDilated);
    }
    if (filters_.groups == 1 && count > 0 && count <= kMostThinFilters && channels >= kLeastThinChannels &&
        filters_.shape.count(1) >= kThinDepth * count && WHITTLE_FAST(op, ops_conv, "Conv.thin")) {
      return adopt(op, GeneralConv(Gemm::thin(op.isa())), kThin);
    }
    if (dense_input && filters_.groups == 1 && filters_.shape == Shape{count, channels, 3, 3} &&
        all_ones(attributes_.strides) && all_ones(attributes_.dilations) &&
        min(channels, count) >= WinogradConv::kLeastChannels && channels * count >= kLeastWinogradWeights &&
        channels * count <= kMostWinogradWeights && WHITTLE_FAST(op, ops_conv, "Conv.winograd")) {
      return adopt(op, WinogradConv(op.isa()), kWinograd);
    }
    if (dense_input && filters_.groups == 1 && weights->rank() == 3 && all_ones(attributes_.strides) &&
        filters_.taps() >= LineConv::kLeastTaps && min(channels, count) >= LineConv::kLeastChannels &&
        WHITTLE_FAST(op, ops_conv, "Conv.winograd_1d")) {
      return adopt(op, LineConv(op.isa()), kLine);
    }
    return adopt(op, general_, filters_.groups);
  }

  Status run(Call& call) const {
    const Fusion& fusion = call.node().fusion;
    const Tensor& x = call.in(0);
    const int rank = x.rank();
    Filters filters = filters_;
    const float* packed = packed_;
    if (kVariableWeights && packed == nullptr) TRY(pack_input(call, filters, packed));
    REQUIRE(rank >= 3, "the input needs a batch, channels and at least one more axis");

    const Shape last = to_channels_last(rank);
    const Shape first = to_channels_first(rank);
    Window window;
    Shape output;
    TRY(place(call, attributes_, fusion.channels_last_input ? permuted(x.shape(), first) : x.shape(), filters,
              window, output));
    const Shape computed = permuted(output, last);
    TRY(call.allocate(0, fusion.channels_last_output ? computed : output));
    if (output.count() == 0) return tail_.finish(call);

    const auto scratch = [&](int64_t count, float*& memory) { return call.scratch(count, memory); };
    const Shape strides = x.shape().strides();
    Convolution conv{filters,
                     window,
                     x.dim(0),
                     x.data<float>(),
                     fusion.channels_last_input ? strides : permuted(strides, last),
                     packed,
                     call.out().data<float>(),
                     tail_.epilogue(call, computed),
                     call.workers(),
                     scratch};
    conv.epilogue.bias = call.in(2).data<float>();
    TRY(zeros_if_null(conv.scratch, filters.count(), conv.epilogue.bias));
    if (!fusion.channels_last_output) TRY(call.scratch(output.count(), conv.out));
    TRY(!kVariableWeights || algorithm_ != nullptr ? run_algorithm_(algorithm_, conv) : general_.run(conv));
    if (!fusion.channels_last_output)
      transpose(call.workers(), sizeof(float), computed, first, conv.out, call.out().data());
    return tail_.finish(call);
  }

 private:
  template <class Algorithm>
  Status adopt(const Setup& op, const Algorithm& algorithm, int64_t packing) {
    algorithm_ = op.region().make<Algorithm>(algorithm);
    run_algorithm_ = [](const void* self, const Convolution& conv) {
      return static_cast<const Algorithm*>(self)->run(conv);
    };
    return op.pack_once(
        1, packing, algorithm.packed_size(filters_),
        [&](float* packed) { return algorithm.pack(filters_, op.constant(1)->data<float>(), packed); },
        packed_);
  }

  Status pack_input(Call& call, Filters& filters, const float*& packed) const {
    filters.shape = call.in(1).shape();
    TRY(check_filters(filters));
    float* memory = nullptr;
    TRY(call.scratch(general_.packed_size(filters), memory));
    packed = memory;
    return general_.pack(filters, call.in(1).data<float>(), memory);
  }

  WindowAttributes attributes_;
  GeneralConv general_;
  FusedTail tail_;
  // The rest is only set for constant weights.
  Filters filters_;
  const float* packed_ = nullptr;
  const void* algorithm_ = nullptr;
  Status (*run_algorithm_)(const void* algorithm, const Convolution& conv) = nullptr;
};

Status convolve_doubles(Call& call, const WindowAttributes& attributes, int64_t groups) {
  const Tensor& x = call.in(0);
  const Filters filters{call.in(1).shape(), groups};
  TRY(check_filters(filters));
  Window window;
  Shape output;
  TRY(place(call, attributes, x.shape(), filters, window, output));
  TRY(call.allocate(0, output));
  const int64_t channels = filters.group_channels();
  call.workers().run_ranges(output.count(), 256, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const Shape at = position_of(index, output);
      const double* image = x.data<double>() + (at[0] * groups + at[1] / (filters.count() / groups)) *
                                                   channels * window.input.count();
      const double* weights = call.in(1).data<double>() + at[1] * filters.shape.count(1);
      double sum = call.has(2) ? call.in(2).data<double>()[at[1]] : 0;
      for (int64_t tap = 0; tap < filters.taps(); ++tap) {
        const Shape within = position_of(tap, window.kernel);
        int64_t offset = 0;
        for (int axis = 0; axis < window.rank() && offset >= 0; ++axis) {
          const int64_t source = at[axis + 2] * window.strides[axis] + within[axis] * window.dilations[axis] -
                                 window.pads_before[axis];
          offset = source >= 0 && source < window.input[axis] ? offset * window.input[axis] + source : -1;
        }
        for (int64_t channel = 0; channel < channels && offset >= 0; ++channel) {
          sum += image[channel * window.input.count() + offset] * weights[channel * filters.taps() + tap];
        }
      }
      call.out().data<double>()[index] = sum;
    }
  });
  return {};
}

}  // namespace

WHITTLE_OPERATOR(onnx, Conv, 1, "~TT|T:T", kCostly, "Transpose") {
  WindowAttributes attributes;
  TRY(attributes.read(op));
  const int64_t groups = op.node().get_int("group", 1);
  return op.dispatch(kFloats, [&]<class T>() -> Status {
    if constexpr (std::is_same_v<T, float>) {
      FloatConv conv(op, attributes, groups);
      TRY(conv.pack_constant(op));
      return op.bind([conv](Call& call) { return conv.run(call); });
    } else {
      return op.bind([=](Call& call) { return convolve_doubles(call, attributes, groups); });
    }
  });
}

}  // namespace whittle
