// What an operator says about itself where it is defined. Passes ask for these, and keep no lists of names.
#pragma once

#include <cstdint>

namespace whittle {

enum Trait : uint8_t {
  // Each element of the result comes from the elements at the same position of the inputs, which broadcast.
  // With the signature T:T, its f32 kernel must come from bind_unary(), so that a product can apply it.
  kElementwise = 1 << 0,
  // The operator is elementwise in its first input, and its other inputs are scalars.
  kKeepsLayout = 1 << 1,
  // Its kernel honours Fusion::channels_last_input, and then writes that layout too, unless it is a reduction
  // that drops its axes.
  kTakesChannelsLast = 1 << 2,
  // Its work can grow faster than the sizes of its operands, as a convolution's does.
  kCostly = 1 << 3,
  // It has to run each time, even if its inputs are constants.
  kImpure = 1 << 4,
  // Its result shares the data of its first input.
  kAliases = 1 << 7,

  // Operators do not declare these two: they are derived when the table of operators is generated.
  kHasLowering = 1 << 5,
  kUnary = 1 << 6,
};

}  // namespace whittle
