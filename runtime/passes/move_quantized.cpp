// An operator that only moves the elements of a dequantized tensor moves its bytes instead. The
// DequantizeLinear goes after it, where a QuantizeLinear usually cancels it. This runs before channels_last,
// which then finds a shuffle of channels with no conversions between its steps.
#include "passes/byte_conversions.hpp"
#include "passes/rewriter.hpp"

namespace whittle {
namespace {

constexpr size_t kPadValue = 2;

// Whether each element of the node's results is one of its first input, or the 0 that a Pad adds.
bool only_moves(const Node& node) {
  if (float value = 0; node.is("Pad"))
    return node.opset >= 11 && node.constant_float(kPadValue, value) &&
           __builtin_bit_cast(uint32_t, value) == 0;
  if (node.is("Resize"))
    return same(node.get_string("mode", "nearest"), "nearest") &&
           (node.opset < 11 ||
            !same(node.get_string("coordinate_transformation_mode", ""), "tf_crop_and_resize"));
  return node.has(kAliases) || node.is("Transpose") || node.is("Split") || node.is("Slice") ||
         node.is("DepthToSpace") || node.is("SpaceToDepth");
}

}  // namespace

bool move_quantized(Rewriter& rewriter, Node& node) {
  const Node* source = is_open(node) ? byte_source(node.input(0)) : nullptr;
  if (source == nullptr) return false;
  Value* bytes = source->input(0);
  if (converts_bytes(&node, "QuantizeLinear")) return undoes(node, *source) && Rewriter::replace(node, bytes);
  if (node.is("Shape")) {
    node.set_input(rewriter.region, 0, bytes);
    return true;
  }
  if (!has_usual_scale(*source) || !only_moves(node)) return false;

  node.name = node.label();
  node.set_input(rewriter.region, 0, bytes);
  if (node.is("Pad")) node.set_input(rewriter.region, kPadValue, source->input(2));
  for (Value*& output : node.outputs) {
    if (!rewriter.check(rewriter.region.check())) break;
    Value* reals = output;
    output = rewriter.graph.add_value(bytes->type);
    output->producer = &node;
    redirect(*reals, rewriter.add(make_like(rewriter, *source, output)));
  }
  return true;
}

}  // namespace whittle
