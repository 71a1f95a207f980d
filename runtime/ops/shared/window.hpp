// The sliding window of convolutions and pooling, over any number of spatial axes.
#pragma once

#include "kernels/window.hpp"
#include "ops/framework/setup.hpp"

namespace whittle {

// kernel_shape, strides, dilations, pads and auto_pad. A list that is absent stays empty.
struct WindowAttributes {
  enum class AutoPad : uint8_t { not_set, same_upper, same_lower, valid };

  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pads;
  AutoPad auto_pad = AutoPad::not_set;
  // Not set by read(). Only pooling has a ceil mode, and lets a window overhang the padded input.
  bool pooling = false;
  bool ceil_mode = false;

  // Also checks that every number is small enough to multiply.
  Status read(const Setup& op);
  // Fills in all of `window` but its output and the pads that auto_pad implies. `kernel_dims` come from the
  // weights, or from `kernel` if there are none.
  Status spell_out(const Shape& input, const Shape& kernel_dims, Window& window) const;
  // Fills in all of `window`.
  Status place(const Shape& input, const Shape& kernel_dims, Window& window) const;
};

}  // namespace whittle
