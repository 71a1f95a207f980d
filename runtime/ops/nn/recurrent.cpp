// RNN, GRU and LSTM. One product projects the inputs of all steps. Each step then adds the product of its
// state, and applies the cell's activations to whole rows.
#include "ops/framework/operator.hpp"
#include "ops/shared/multiplier.hpp"
#include "ops/shared/recurrent_cell.hpp"

#include CC_DOMAIN(ops_recurrent)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_recurrent);
namespace {

using Kind = GateActivation::Kind;

// Columns in a task of a step's product: a multiple of every panel width.
constexpr int64_t kColumnBlock = 128;
// Multiply-adds in a step below which threads cost more than they save.
constexpr int64_t kThreadedStep = 1 << 17;

// Layouts for Setup::pack_once(): each direction is packed as one matrix, or as two for GRU's recurrent
// weights.
constexpr int64_t kWholeGates = -100;
constexpr int64_t kSplitGates = -101;

// W, then R.
template <class T>
struct Weights {
  Shape shapes[2];
  const T* packed[2] = {};
};

template <class T>
struct Sweep;

// What a node fixes at load.
template <class T>
struct Layer : Cell<T> {
  explicit Layer(Isa isa) : Cell<T>(isa), multiplier(isa) {}

  int gates = 1;
  // How many blocks of hidden_size rows of R make up the first matrix. GRU's last block needs a product of
  // its own.
  int first_gates = 1;
  size_t states = 1;
  void (*step)(Sweep<T>& sweep) = nullptr;

  Multiplier<T> multiplier;

  // Set if the weights are constants.
  Weights<T> constants;
};

// One direction of one run.
template <class T>
struct Sweep : GateRows<T> {
  const Layer<T>& layer;
  const Recurrence& sizes;
  Workers workers;
  const T* weights;
  const T* bias;
  const T* peepholes;
  T* hidden_states;
  T* cell_states;
  const T* projected;
  // Both have a row of width() elements for each sample.
  T* sums;
  T* spare;
  int64_t step = 0;

  int64_t width() const { return layer.gates * sizes.hidden; }
  bool active(int64_t sample) const { return step < sizes.length(sample); }
  int64_t state_at(int64_t sample) const { return sizes.state_row(this->direction, sample) * sizes.hidden; }
  const T* input(int64_t sample) const { return projected + sizes.input_row(step, sample) * width(); }

  // Fills `sums` for the first matrix of recurrent weights, or for the second.
  void project(bool second, const T* left, int64_t left_stride) const {
    const int64_t hidden = sizes.hidden;
    const int64_t split = layer.first_gates * hidden;
    const int64_t first = second ? split : 0;
    const int64_t columns = second ? width() - split : split;
    const T* packed = weights + (second ? layer.multiplier.packed_size(hidden, split) : 0);
    const int64_t blocks = ceil_div(columns, kColumnBlock);
    const Workers team = sizes.batch * hidden * columns >= kThreadedStep ? workers : workers.alone();
    // A single thread reverses direction at each step, so that weights too large for the cache are still
    // partly in it. With several threads, it is better for each to keep the same blocks.
    const bool backwards = team.count() == 1 && step % 2 == 1;
    team.run(blocks, [&](int64_t block, int /*worker*/) {
      const int64_t column = (backwards ? blocks - 1 - block : block) * kColumnBlock;
      layer.multiplier.multiply(workers.alone(),
                                {sizes.batch, min(columns - column, kColumnBlock), hidden, left, left_stride,
                                 packed + column * hidden, sums + first + column, width(),
                                 bias != nullptr ? bias + first + column : nullptr});
    });
  }
  void project_state(bool second = false) const {
    project(second, hidden_states + state_at(0), state_at(1) - state_at(0));
  }
};

template <class T>
void rnn_step(Sweep<T>& s) {
  s.project_state();
  for (int64_t sample = 0; sample < s.sizes.batch; ++sample) {
    if (!s.active(sample)) continue;
    T* state = s.hidden_states + s.state_at(sample);
    s.add(s.input(sample), s.sums + sample * s.width(), state);
    s.activate(0, state);
  }
}

template <class T>
void gru_step(Sweep<T>& s) {
  const int64_t hidden = s.sizes.hidden;
  const bool linear_before_reset = s.layer.variant;
  s.project_state();
  for (int64_t sample = 0; sample < s.sizes.batch; ++sample) {
    T* gates = s.sums + sample * s.width();
    s.add(s.input(sample), gates, gates, 2);
    s.activate(0, gates, 2);
    if (!linear_before_reset)
      s.multiply(gates + hidden, s.hidden_states + s.state_at(sample), s.spare + sample * s.width());
  }
  if (linear_before_reset) {
    s.project_state(true);
  } else {
    s.project(true, s.spare, s.width());
  }
  for (int64_t sample = 0; sample < s.sizes.batch; ++sample) {
    if (!s.active(sample)) continue;
    const T* update = s.sums + sample * s.width();
    T* candidate = s.sums + sample * s.width() + 2 * hidden;
    if (linear_before_reset) s.multiply(update + hidden, candidate, candidate);
    s.add(s.input(sample) + 2 * hidden, candidate, candidate);
    s.activate(1, candidate);
    T* state = s.hidden_states + s.state_at(sample);
    for (int64_t i = 0; i < hidden; ++i) state[i] = (1 - update[i]) * candidate[i] + update[i] * state[i];
  }
}

template <class T>
void lstm_step(Sweep<T>& s) {
  s.project_state();
  for (int64_t sample = 0; sample < s.sizes.batch; ++sample) {
    if (!s.active(sample)) continue;
    s.step_lstm(s.input(sample), s.sums + sample * s.width(), s.peepholes, s.spare,
                s.cell_states + s.state_at(sample), s.hidden_states + s.state_at(sample));
  }
}

// Packs W or R. Each direction's rows become two matrices: those before `split`, and any others.
template <class T>
struct WeightPacker {
  const Multiplier<T>& multiplier;
  Shape shape;
  int64_t split;

  int64_t direction_size() const {
    return multiplier.packed_size(shape[2], split) + multiplier.packed_size(shape[2], shape[1] - split);
  }
  int64_t size() const { return shape[0] * direction_size(); }

  void pack(const T* from, T* to) const {
    const int64_t depth = shape[2];
    for (int64_t direction = 0; direction < shape[0]; ++direction) {
      for (const int64_t rows : {split, shape[1] - split}) {
        multiplier.pack(from, depth, rows, 1, depth, to);
        from += rows * depth;
        to += multiplier.packed_size(depth, rows);
      }
    }
  }
};

// `part` is 0 for W and 1 for R.
template <class T>
WeightPacker<T> packer_of(const Layer<T>& layer, const Weights<T>& weights, int part) {
  const Shape& shape = weights.shapes[part];
  return {layer.multiplier, shape, part == 0 ? shape[1] : layer.first_gates * shape[2]};
}

template <class T>
Status pack_inputs(Call& call, const Layer<T>& layer, Weights<T>& weights) {
  weights = {{call.in(Recurrence::kW).shape(), call.in(Recurrence::kR).shape()}, {}};
  TRY(Recurrence::check_weights(layer.attributes, layer.gates, weights.shapes[0], weights.shapes[1]));
  for (const int part : {0, 1}) {
    const WeightPacker<T> packer = packer_of(layer, weights, part);
    T* packed = nullptr;
    TRY(call.scratch(packer.size(), packed));
    packer.pack(call.in(Recurrence::kW + part).data<T>(), packed);
    weights.packed[part] = packed;
  }
  return {};
}

// Layers that share a constant share its packed form too.
template <class T>
Status pack_constants(const Setup& op, Layer<T>& layer) {
  const Shape* w = op.node().constant_shape(Recurrence::kW);
  const Shape* r = op.node().constant_shape(Recurrence::kR);
  if (w == nullptr || r == nullptr) return {};
  TRY(Recurrence::check_weights(layer.attributes, layer.gates, *w, *r));
  layer.constants = {{*w, *r}, {}};
  for (const int part : {0, 1}) {
    const WeightPacker<T> packer = packer_of(layer, layer.constants, part);
    const size_t index = Recurrence::kW + part;
    const auto pack = [&](float* to) -> Status {
      TRY(op.input(index)->fetch());
      packer.pack(op.constant(index)->data<T>(), reinterpret_cast<T*>(to));
      return {};
    };
    constexpr int64_t kFloatsInElement = std::is_same_v<T, float> ? 1 : 2;
    const float* packed = nullptr;
    TRY(op.pack_once(index, packer.split == packer.shape[1] ? kWholeGates : kSplitGates,
                     packer.size() * kFloatsInElement, pack, packed));
    layer.constants.packed[part] = reinterpret_cast<const T*>(packed);
  }
  return {};
}

template <class T>
Status run_layer(Call& call, const Layer<T>& layer) {
  Weights<T> weights = layer.constants;
  if (weights.packed[1] == nullptr) TRY(pack_inputs(call, layer, weights));
  const Shape& w = weights.shapes[0];
  Recurrence sizes;
  Tensor states[2];
  TRY(sizes.start(call, layer.attributes, layer.gates, w, {states, layer.states}));
  if (sizes.batch == 0 || sizes.steps == 0) return {};

  const int64_t width = w[1];
  Tensor rows;
  TRY(rows.allocate(call.run().memory, dtype_of<T>, {sizes.steps + 2, sizes.batch, width}));
  T* sums = rows.data<T>();
  T* spare = sums + sizes.batch * width;
  T* projected = spare + sizes.batch * width;
  for (int64_t direction = 0; direction < sizes.directions; ++direction) {
    const auto part = [&](size_t index, int64_t offset = 0) {
      const Tensor& all = call.in(index);
      return all.present() ? all.data<T>() + direction * all.dim(1) + offset : nullptr;
    };
    const auto packed = [&](int which) {
      return weights.packed[which] + direction * packer_of(layer, weights, which).direction_size();
    };
    layer.multiplier.multiply(call.workers(), {sizes.steps * sizes.batch, width, w[2], call.in(0).data<T>(),
                                               w[2], packed(0), projected, width, part(Recurrence::kBias)});
    Sweep<T> sweep = {{layer, direction, sizes.hidden},
                      layer,
                      sizes,
                      call.workers(),
                      packed(1),
                      part(Recurrence::kBias, width),
                      part(Recurrence::kPeepholes),
                      states[0].data<T>(),
                      states[1].data<T>(),
                      projected,
                      sums,
                      spare};
    const bool reverse =
        direction == 1 || layer.attributes.direction == RecurrentAttributes::Direction::reverse;
    for (int64_t turn = 0; turn < sizes.steps && !call.workers().stopping(); ++turn) {
      sweep.step = reverse ? sizes.steps - 1 - turn : turn;
      layer.step(sweep);
      for (int64_t sample = 0; sample < sizes.batch && call.wants(0); ++sample) {
        if (!sweep.active(sample)) continue;
        copy_bytes(call.out().data<T>() + sizes.output_row(sweep.step, direction, sample) * sizes.hidden,
                   sweep.hidden_states + sweep.state_at(sample), sizes.hidden * sizeof(T));
      }
    }
  }
  return {};
}

template <class T>
Status bind_layer(Setup& op, Layer<T>& layer, Span<const Kind> activations) {
  TRY(layer.attributes.read(op, activations));
  TRY(pack_constants(op, layer));
  return op.bind([layer](Call& call) { return run_layer(call, layer); });
}

}  // namespace

WHITTLE_OPERATOR(onnx, RNN, 1, "~TTT|TiT:|TT", kCostly) {
  return op.dispatch(kFloats, [&]<class T>() {
    Layer<T> layer(op.isa());
    layer.step = rnn_step<T>;
    return bind_layer(op, layer, {Kind::tanh});
  });
}

WHITTLE_OPERATOR(onnx, GRU, 1, "~TTT|TiT:|TT", kCostly) {
  return op.dispatch(kFloats, [&]<class T>() {
    Layer<T> layer(op.isa());
    layer.gates = 3;
    layer.first_gates = 2;
    layer.variant = op.flag("linear_before_reset");
    layer.step = gru_step<T>;
    return bind_layer(op, layer, {Kind::sigmoid, Kind::tanh});
  });
}

WHITTLE_OPERATOR(onnx, LSTM, 1, "~TTT|TiTTT:|TTT", kCostly) {
  return op.dispatch(kFloats, [&]<class T>() {
    Layer<T> layer(op.isa());
    layer.gates = layer.first_gates = 4;
    layer.states = 2;
    layer.variant = op.flag("input_forget");
    layer.step = lstm_step<T>;
    return bind_layer(op, layer, {Kind::sigmoid, Kind::tanh, Kind::tanh});
  });
}

}  // namespace whittle
