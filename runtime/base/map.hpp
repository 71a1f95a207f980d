// A map at run time is a sequence of two tensors: its keys, and a value for each. A sequence of maps is held
// the same way, with a row of values for each map, since the only operator that makes one gives every map the
// same keys.
#pragma once

#include "base/tensor.hpp"

namespace whittle {

// The shape [2,1] tells a map from a sequence of two tensors, whose shape is [2].
inline bool is_map(const Tensor& value) { return value.is_sequence() && value.rank() == 2; }
inline Status mark_as_map(Tensor& pair) { return pair.reshape({2, 1}); }

inline const Tensor& keys_of(const Tensor& map) { return map.items()[0]; }
inline const Tensor& values_of(const Tensor& map) { return map.items()[1]; }
inline bool is_map_sequence(const Tensor& map) { return values_of(map).rank() == 2; }

inline Status make_map(Memory memory, const Tensor& keys, const Tensor& values, Tensor& map) {
  TRY(map.allocate_sequence(memory, values.type(), 2));
  map.items()[0] = keys;
  map.items()[1] = values;
  return mark_as_map(map);
}

}  // namespace whittle
