// For the operators with the trait kTakesChannelsLast, whose attributes and other inputs still count the axes
// as the file does.
#pragma once

#include <cc/gates.h>

#include "kernels/strided.hpp"
#include "ops/framework/call.hpp"

#include CC_DOMAIN(passes)

namespace whittle {

inline constexpr bool kChannelsLast = CC_KEPT(passes, "channels_last");

// The order in which a node's first input and its results are stored.
class Layout {
 public:
  explicit Layout(const Call& call)
      : rank_(kChannelsLast && call.node().fusion.channels_last_input ? call.peek(0).rank() : 0) {}

  bool channels_last() const { return kChannelsLast && rank_ >= 3; }
  // Where one of the file's axes is stored.
  int stored(int axis) const {
    return !channels_last() || axis == 0 ? axis : axis == 1 ? rank_ - 1 : axis - 1;
  }
  // These reorder a list with a number for each axis.
  Shape stored(const Shape& list) const {
    return channels_last() ? permuted(list, to_channels_last(rank_)) : list;
  }
  Shape in_file(const Shape& list) const {
    return channels_last() ? permuted(list, to_channels_first(rank_)) : list;
  }

 private:
  int rank_;
};

}  // namespace whittle
