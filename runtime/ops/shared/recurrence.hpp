// What RNN, GRU and LSTM have in common and that does not depend on the element type.
#pragma once

#include "kernels/rows.hpp"
#include "ops/framework/setup.hpp"

namespace whittle {

struct GateActivation {
  enum class Kind : uint8_t {
    sigmoid,
    tanh,
    relu,
    affine,
    leaky_relu,
    thresholded_relu,
    scaled_tanh,
    hard_sigmoid,
    elu,
    softsign,
    softplus,
  };

  Kind kind = Kind::tanh;
  float alpha = 0;
  float beta = 0;

  double operator()(double x) const;
};

struct RecurrentAttributes {
  enum class Direction : uint8_t { forward, reverse, bidirectional };
  static constexpr int kMostActivations = 3;

  Direction direction = Direction::forward;
  bool batch_first = false;
  // The hidden_size attribute, or 0 if the size is to be taken from the weights.
  int64_t hidden = 0;
  float clip = kInfinity;
  GateActivation activations[2][kMostActivations];

  // `defaults` are the activations of one direction.
  Status read(const Setup& op, Span<const GateActivation::Kind> defaults);
  int directions() const { return direction == Direction::bidirectional ? 2 : 1; }
};

// The sizes of one run, and where each step, direction and sample lies.
struct Recurrence {
  enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kInitialHidden, kInitialCell, kPeepholes };

  int64_t steps = 0;
  int64_t batch = 0;
  int64_t hidden = 0;
  int64_t directions = 0;
  bool batch_first = false;
  const int32_t* lengths = nullptr;

  // Checks the weights' shapes against each other.
  static Status check_weights(const RecurrentAttributes& attributes, int gates, const Shape& w,
                              const Shape& r);
  // Checks the other inputs, allocates the outputs, and initializes the states, which are outputs too. Y is
  // zeroed.
  Status start(Call& call, const RecurrentAttributes& attributes, int gates, const Shape& w,
               Span<Tensor> states);

  int64_t length(int64_t sample) const { return lengths != nullptr ? lengths[sample] : steps; }
  // These return the index of a row in X, in a state and in Y.
  int64_t input_row(int64_t step, int64_t sample) const {
    return batch_first ? sample * steps + step : step * batch + sample;
  }
  int64_t state_row(int64_t direction, int64_t sample) const {
    return batch_first ? sample * directions + direction : direction * batch + sample;
  }
  int64_t output_row(int64_t step, int64_t direction, int64_t sample) const {
    return batch_first ? input_row(step, sample) * directions + direction
                       : (step * directions + direction) * batch + sample;
  }
};

}  // namespace whittle
