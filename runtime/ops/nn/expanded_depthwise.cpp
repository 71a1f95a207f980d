// The operator that the fuse_expansion pass makes: a depthwise convolution whose input is computed a line at
// a time by a pointwise convolution. The inputs are a channels-last image, then the weights and bias of each
// convolution.
#include "kernels/conv.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/fused_tail.hpp"
#include "ops/shared/window.hpp"

#include CC_DOMAIN(ops_expanded_depthwise)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_expanded_depthwise);
namespace {

struct ExpandedDepthwise {
  Gemm gemm;
  DepthwiseConv depthwise;
  Filters filters;
  int64_t input_channels;
  WindowAttributes attributes = {};
  const float* expansion_weights = nullptr;
  const float* depthwise_weights = nullptr;

  Status run(Call& call) const {
    const Tensor& x = call.in(0);
    REQUIRE(x.rank() == 4 && x.dim(3) == input_channels, "the input does not have the weights' channels");
    Window window;
    TRY(attributes.place(x.shape().slice(1, 3), filters.shape.slice(2, 4), window));
    const int64_t channels = filters.count();
    TRY(call.allocate(0, {x.dim(0), window.output[0], window.output[1], channels}));
    if (call.out().count() == 0) return {};

    Product line{.rows = x.dim(2),
                 .columns = channels,
                 .depth = input_channels,
                 .left_stride = input_channels,
                 .packed_right = expansion_weights,
                 .out_stride = channels,
                 .epilogue = epilogue_of(*call.node().fusion.expansion)};
    line.epilogue.bias = call.in(2).data<float>();
    const auto expand = [&](int64_t index, float* pixels) {
      Product product = line;
      product.left = x.data<float>() + index * product.rows * input_channels;
      product.out = pixels;
      gemm.multiply(Workers(), product);
    };
    const DepthwiseConv::MakeLine make_line = expand;

    const auto scratch = [&](int64_t count, float*& memory) { return call.scratch(count, memory); };
    Convolution conv{filters,
                     window,
                     x.dim(0),
                     nullptr,
                     {},
                     depthwise_weights,
                     call.out().data<float>(),
                     epilogue_of(call.node().fusion),
                     call.workers(),
                     scratch};
    conv.epilogue.bias = call.in(4).data<float>();
    return depthwise.run(conv, &make_line);
  }
};

}  // namespace

WHITTLE_OPERATOR(internal, ExpandedDepthwise, 1, "fffff:f") {
  TRY(op.input(1)->fetch());
  TRY(op.input(3)->fetch());
  const Tensor& pointwise = *op.constant(1);
  const Tensor& spatial = *op.constant(3);
  const int64_t channels = pointwise.dim(0);
  const int64_t depth = pointwise.dim(1);
  ExpandedDepthwise fused{Gemm(op.isa()), DepthwiseConv(op.isa()), {spatial.shape(), channels}, depth};
  TRY(fused.attributes.read(op));
  TRY(op.pack_once(
      1, kTransposedMatrix, fused.gemm.packed_size(depth, channels),
      [&](float* packed) {
        fused.gemm.pack(pointwise.data<float>(), depth, channels, 1, depth, packed);
        return Status();
      },
      fused.expansion_weights));
  TRY(op.pack_once(
      3, kDepthwise, DepthwiseConv::packed_size(fused.filters),
      [&](float* packed) { return DepthwiseConv::pack(fused.filters, spatial.data<float>(), packed); },
      fused.depthwise_weights));
  return op.bind([fused](Call& call) { return fused.run(call); });
}

}  // namespace whittle
