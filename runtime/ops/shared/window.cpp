#include "ops/shared/window.hpp"

namespace whittle {
namespace {

constexpr int64_t kLargest = INT32_MAX;

Status read_list(const Setup& op, const char* name, int64_t least, Ints& values) {
  values = op.node().get_ints(name);
  for (const int64_t value : values)
    REQUIRE(value >= least && value <= kLargest, "attribute '%s' is out of range", name);
  return {};
}

}  // namespace

Status WindowAttributes::read(const Setup& op) {
  TRY(read_list(op, "kernel_shape", 1, kernel));
  TRY(read_list(op, "strides", 1, strides));
  TRY(read_list(op, "dilations", 1, dilations));
  TRY(read_list(op, "pads", -kLargest, pads));
  // Some exporters write an empty string for the default.
  if (same(op.node().get_string("auto_pad", ""), "")) return {};
  return op.get_choice("auto_pad", "NOTSET|SAME_UPPER|SAME_LOWER|VALID", auto_pad);
}

Status WindowAttributes::spell_out(const Shape& input, const Shape& kernel_dims, Window& window) const {
  const size_t rank = input.size();
  const auto fits = [&](Ints values, size_t each) { return values.empty() || values.size() == each * rank; };
  REQUIRE(kernel_dims.size() == rank && (kernel.empty() || Shape(kernel) == kernel_dims) &&
              fits(strides, 1) && fits(dilations, 1) && fits(pads, 2),
          "the window does not fit an input with %zu spatial axes", rank);
  TRY(kernel_dims.check());
  new (&window) Window;
  window.input = input;
  window.kernel = kernel_dims;
  const bool padded = !pads.empty() && auto_pad == AutoPad::not_set;
  for (int axis = 0; axis < input.rank(); ++axis) {
    REQUIRE(kernel_dims[axis] > 0 && kernel_dims[axis] <= kLargest, "the kernel is empty or too large");
    window.strides.push(strides.empty() ? 1 : strides[axis]);
    window.dilations.push(dilations.empty() ? 1 : dilations[axis]);
    window.pads_before.push(padded ? pads[axis] : 0);
    window.pads_after.push(padded ? pads[rank + axis] : 0);
  }
  return {};
}

Status WindowAttributes::place(const Shape& input, const Shape& kernel_dims, Window& window) const {
  TRY(spell_out(input, kernel_dims, window));
  for (int axis = 0; axis < input.rank(); ++axis) {
    const int64_t stride = window.strides[axis];
    int64_t& before = window.pads_before[axis];
    int64_t& after = window.pads_after[axis];
    if (auto_pad == AutoPad::same_upper || auto_pad == AutoPad::same_lower) {
      // The total padding is negative if the windows leave elements out. onnxruntime then rounds the pad at
      // the start differently for a convolution than for a pool.
      const int64_t total = (ceil_div(input[axis], stride) - 1) * stride + window.extent(axis) - input[axis];
      before = (total + (auto_pad == AutoPad::same_lower ? 1 : 0) + (total < 0 && !pooling ? 1 : 0)) / 2;
      after = total - before;
    }
    const int64_t room = input[axis] + before + after - window.extent(axis);
    // The division truncates, so a window that overhangs by less than a stride still gives one output.
    int64_t count = (room + (ceil_mode && room > 0 ? stride - 1 : 0)) / stride + 1;
    if (room < 0 && input[axis] == 0) count = 0;
    REQUIRE(input[axis] == 0 || (pooling ? count : room) >= 0,
            "the window is larger than the padded input %s", input.text().chars);
    // A window that would start in the padding at the end is dropped.
    if (ceil_mode && count > 0 && (count - 1) * stride >= input[axis] + before) --count;
    window.output.push(count);
  }
  return {};
}

}  // namespace whittle
