// Fuses a pointwise Conv that increases the channels with the depthwise Conv after it, as in MobileNet's
// blocks. The image between them is the largest in such a network, and is then never written out whole.
#include "passes/rewriter.hpp"

namespace whittle {
namespace {

// Blocks with more channels work on small images, which fit the cache anyway.
constexpr int64_t kMostInputChannels = 40;
// With fewer channels, the image in between is small.
constexpr int64_t kLeastChannels = 32;

bool all_are(Ints values, int64_t expected) {
  bool equal = true;
  for (const int64_t value : values) equal &= value == expected;
  return equal;
}

// The weights' shape, if the node is a 2-D Conv without dilation or residual, channels last on both sides,
// with constant weights and bias.
const Shape* plain_conv(const Node& node) {
  const Shape* weights = node.constant_shape(1);
  const bool plain = weights != nullptr && weights->rank() == 4 && node.fusion.channels_last_input &&
                     node.input(Fusion::kResidualInput) == nullptr && node.constant_shape(2) != nullptr &&
                     node.constant_shape(2)->count() == (*weights)[0] &&
                     all_are(node.get_ints("dilations"), 1);
  return plain ? weights : nullptr;
}

bool is_pointwise(const Node& node, const Shape& weights) {
  return weights.count(2) == 1 && node.get_int("group", 1) == 1 &&
         all_are(node.get_ints("kernel_shape"), 1) && all_are(node.get_ints("strides"), 1) &&
         all_are(node.get_ints("pads"), 0) && same(node.get_string("auto_pad", "NOTSET"), "NOTSET") &&
         fully_read(node);
}

}  // namespace

bool fuse_expansion(Rewriter& rewriter, Node& node) {
  const Node* first = is_open(node, "Conv") ? sole_producer(node.input(0), "Conv") : nullptr;
  if (first == nullptr) return false;
  const Shape* expansion = plain_conv(*first);
  const Shape* depthwise = plain_conv(node);
  if (expansion == nullptr || depthwise == nullptr || !is_pointwise(*first, *expansion)) return false;
  const int64_t channels = (*expansion)[0];
  if ((*depthwise)[0] != channels || (*depthwise)[1] != 1 || node.get_int("group", 1) != channels ||
      channels < max(kLeastChannels, 2 * (*expansion)[1]) || (*expansion)[1] > kMostInputChannels ||
      !Rewriter::can_emit("ExpandedDepthwise", Domain::internal)) {
    return false;
  }
  Node& fused =
      rewriter.make("ExpandedDepthwise",
                    {first->input(0), first->input(1), first->input(2), node.input(1), node.input(2)}, node);
  fused.domain = Domain::internal;
  fused.attributes = node.attributes;
  fused.fusion = node.fusion;
  fused.fusion.expansion = &first->fusion;
  return Rewriter::replace(node, rewriter.add(fused));
}

}  // namespace whittle
