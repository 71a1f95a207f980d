// The arithmetic of a recurrent cell after its products: activations over whole rows of gates.
#pragma once

#include "kernels/elementwise.hpp"
#include "kernels/simd/rows.hpp"
#include "ops/shared/recurrence.hpp"

namespace whittle {

// What a node fixes at load.
template <class T>
struct Cell {
  explicit Cell(Isa isa) {
    if constexpr (std::is_same_v<T, float>) {
      add = WHITTLE_SIMD(isa, RowKernels, add);
      multiply = WHITTLE_SIMD(isa, RowKernels, multiply);
      sigmoid = WHITTLE_SIMD(isa, RowKernels, sigmoid);
      tanh = WHITTLE_SIMD(isa, RowKernels, tanh);
    } else {
      add = binary_row<T>([](T a, T b) { return a + b; });
      multiply = binary_row<T>([](T a, T b) { return a * b; });
    }
  }

  RecurrentAttributes attributes;
  // LSTM's input_forget or GRU's linear_before_reset.
  bool variant = false;
  BinaryRow add = nullptr;
  BinaryRow multiply = nullptr;
  UnaryRow sigmoid = nullptr;
  UnaryRow tanh = nullptr;
};

// A cell in one direction. Its functions work on `gates` times `hidden` elements.
template <class T>
struct GateRows {
  const Cell<T>& cell;
  int64_t direction;
  int64_t hidden;

  void add(const T* a, const T* b, T* y, int gates = 1) const { cell.add(a, 1, b, 1, y, gates * hidden); }
  void multiply(const T* a, const T* b, T* y) const { cell.multiply(a, 1, b, 1, y, hidden); }
  void apply(int function, const T* x, T* y, int gates = 1) const {
    const GateActivation& activation = cell.attributes.activations[direction][function];
    const int64_t count = gates * hidden;
    const UnaryRow row = activation.kind == GateActivation::Kind::sigmoid ? cell.sigmoid
                         : activation.kind == GateActivation::Kind::tanh  ? cell.tanh
                                                                          : nullptr;
    if (row != nullptr) return row(x, y, count, nullptr);
    for (int64_t i = 0; i < count; ++i) y[i] = static_cast<T>(activation(x[i]));
  }
  void activate(int function, T* x, int gates = 1) const {
    if (const T clip = cell.attributes.clip; clip != kInfinity) {
      for (int64_t i = 0; i < gates * hidden; ++i) x[i] = clamp(x[i], -clip, clip);
    }
    apply(function, x, x, gates);
  }

  // Advances one sample's two states. `projected` and `gates` are the products of its input and of its state.
  // `gates` and `spare` are overwritten, and `peepholes` may be null.
  void step_lstm(const T* projected, T* gates, const T* peepholes, T* spare, T* memory, T* state) const {
    const auto open = [&](int gate) {
      T* row = gates + gate * hidden;
      if (peepholes != nullptr) {
        multiply(peepholes + gate * hidden, memory, spare);
        add(row, spare, row);
      }
      activate(0, row);
      return row;
    };
    add(projected, gates, gates, 4);
    const T* input = open(0);
    T* forget = open(2);
    if (cell.variant) {
      for (int64_t i = 0; i < hidden; ++i) forget[i] = 1 - input[i];
    }
    T* candidate = gates + 3 * hidden;
    activate(1, candidate);
    multiply(input, candidate, candidate);
    multiply(forget, memory, memory);
    add(memory, candidate, memory);
    apply(2, memory, candidate);
    multiply(open(1), candidate, state);
  }
};

}  // namespace whittle
