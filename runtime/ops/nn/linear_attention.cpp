// The layers of linear-attention models, which carry a state of fixed size from one run to the next.
#include <cmath>

#include "kernels/rows.hpp"
#include "kernels/simd/rows.hpp"
#include "kernels/strided.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/pacer.hpp"

#include CC_DOMAIN(ops_linear_attention)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_linear_attention);
namespace {

// y += factor * x
void add_scaled(float factor, const float* x, float* y, int64_t count) {
  for (int64_t i = 0; i < count; ++i) y[i] += factor * x[i];
}

// The state of each key head is a matrix that maps keys to values.
struct LinearAttention {
  enum Input : uint8_t { kQuery, kKey, kValue, kPastState, kDecay, kRate };

  int64_t query_heads;
  int64_t key_heads;
  float stated_scale;

  Status operator()(Call& call) const {
    const Shape& q = call.in(kQuery).shape();
    REQUIRE(q.rank() == 3 && q[2] % query_heads == 0, "queries %s cannot be split into heads",
            q.text().chars);
    const int64_t key_size = q[2] / query_heads;
    const int64_t value_size = call.in(kValue).shape().back() / key_heads;
    const auto check = [&](size_t index, int64_t width, int64_t other_width) -> Status {
      const Shape& shape = call.in(index).shape();
      REQUIRE(!call.has(index) || shape == Shape({q[0], q[1], width}) ||
                  shape == Shape({q[0], q[1], other_width}),
              "input %zu of shape %s does not fit queries %s", index, shape.text().chars, q.text().chars);
      return {};
    };
    TRY(check(kKey, key_heads * key_size, -1));
    TRY(check(kValue, key_heads * value_size, -1));
    TRY(check(kDecay, key_heads, key_heads * key_size));
    TRY(check(kRate, key_heads, 1));
    const Tensor& past = call.in(kPastState);
    const Shape state = {q[0], key_heads, key_size, value_size};
    REQUIRE(!past.present() || past.shape() == state, "the past state must have shape %s",
            state.text().chars);
    TRY(Shape({query_heads, value_size}).check());
    TRY(call.allocate(0, {q[0], q[1], query_heads * value_size}));
    TRY(call.allocate(1, state));
    zero_bytes(call.out(0).data(), call.out(0).bytes());
    zero_bytes(call.out(1).data(), call.out(1).bytes());
    copy_bytes(call.out(1).data(), past.data(), past.bytes());
    if (state.count() == 0) return {};

    float* writes = nullptr;
    TRY(call.scratch(call.workers().count() * value_size, writes));
    call.workers().run(q[0] * key_heads, [&](int64_t task, int worker) {
      float* matrix = call.out(1).data<float>() + task * key_size * value_size;
      Pacer pacer(call.workers());
      for (int64_t token = 0; token < q[1] && !pacer.stop(q[2] / key_heads * value_size); ++token) {
        const int64_t head = (task / key_heads * q[1] + token) * key_heads + task % key_heads;
        step(call, head, key_size, value_size, matrix, writes + worker * value_size);
      }
    });
    return {};
  }

  // Processes one token for one key head. `head` indexes [batch, token, key head], flattened.
  void step(const Call& call, int64_t head, int64_t key_size, int64_t value_size, float* matrix,
            float* write) const {
    const float* key = call.in(kKey).data<float>() + head * key_size;
    if (const Tensor& decay = call.in(kDecay); decay.present()) {
      for (int64_t k = 0; k < key_size; ++k) {
        const float factor =
            std::exp(decay.data<float>()[decay.dim(2) == key_heads ? head : head * key_size + k]);
        for (int64_t i = 0; i < value_size; ++i) matrix[k * value_size + i] *= factor;
      }
    }
    copy_bytes(write, call.in(kValue).data<float>() + head * value_size, value_size * sizeof(float));
    float rate = 1;
    if (const Tensor& rates = call.in(kRate); rates.present()) {
      rate = rates.data<float>()[rates.dim(2) == key_heads ? head : head / key_heads];
      for (int64_t k = 0; k < key_size; ++k) add_scaled(-key[k], matrix + k * value_size, write, value_size);
    }
    const float scale = stated_scale != 0 ? stated_scale : 1 / std::sqrt(static_cast<float>(key_size));
    const int64_t group = query_heads / key_heads;
    const float* queries = call.in(kQuery).data<float>();
    float* out = call.out(0).data<float>();
    for (int64_t k = 0; k < key_size; ++k) {
      float* row = matrix + k * value_size;
      add_scaled(rate * key[k], write, row, value_size);
      for (int64_t query = head * group; query < (head + 1) * group; ++query) {
        add_scaled(scale * queries[query * key_size + k], row, out + query * value_size, value_size);
      }
    }
  }
};

// A depthwise convolution over the end of the previous input followed by this one.
Status convolve_causally(Call& call, const UnaryKernel& activation) {
  const Tensor& x = call.in(0);
  const Tensor& weights = call.in(1);
  const Tensor& bias = call.in(2);
  const Tensor& past = call.in(3);
  const int64_t kept = weights.shape().back() - 1;
  REQUIRE(x.rank() == 3 && kept >= 0 && weights.shape() == Shape({x.dim(1), 1, kept + 1}),
          "input %s does not fit weights %s", x.shape().text().chars, weights.shape().text().chars);
  const int64_t channels = x.dim(1);
  const int64_t length = x.dim(2);
  const Shape state = {x.dim(0), channels, kept};
  REQUIRE(!bias.present() || bias.count() == channels, "it needs a bias for each channel");
  REQUIRE(!past.present() || past.shape() == state, "the past state must have shape %s", state.text().chars);
  TRY(call.allocate(0, x.shape()));
  TRY(call.allocate(1, state));
  if (kept + length == 0 || state.count(0, 2) == 0) return {};

  float* lines = nullptr;
  TRY(call.scratch(call.workers().count() * (kept + length), lines));
  const int64_t rows = state.count(0, 2);
  const int64_t grain = ceil_div(kElementGrain, kept + length);
  call.workers().run(ceil_div(rows, grain), [&](int64_t task, int worker) {
    float* line = lines + worker * (kept + length);
    Pacer pacer(call.workers());
    for (int64_t row = task * grain; row < min(rows, (task + 1) * grain); ++row) {
      for (int64_t i = 0; i < kept; ++i) line[i] = past.present() ? past.data<float>()[row * kept + i] : 0;
      copy_bytes(line + kept, x.data<float>() + row * length, length * sizeof(float));
      copy_bytes(call.out(1).data<float>() + row * kept, line + length, kept * sizeof(float));
      float* y = call.out(0).data<float>() + row * length;
      const float* taps = weights.data<float>() + row % channels * (kept + 1);
      for (int64_t i = 0; i < length; ++i) y[i] = bias.present() ? bias.data<float>()[row % channels] : 0;
      for (int64_t tap = 0; tap <= kept && !pacer.stop(length); ++tap)
        add_scaled(taps[tap], line + tap, y, length);
      if (activation.row != nullptr) activation.row(y, y, length, activation.parameters);
    }
  });
  return {};
}

Status read_attributes(const Setup& op, LinearAttention& attention) {
  // The rules are ordered so that bit 0 is clear for those with a decay, and bit 1 is clear for the delta
  // rules.
  int rule = 0;
  TRY(op.get_choice("update_rule", "gated_delta|delta|gated|linear", rule));
  REQUIRE(op.has(LinearAttention::kDecay) == ((rule & 1) == 0),
          "decay must be given for the gated rules, and no others");
  REQUIRE(op.has(LinearAttention::kRate) == ((rule & 2) == 0),
          "beta must be given for the delta rules, and no others");
  attention = {0, 0, op.node().get_float("scale", 0)};
  TRY(op.require_int("q_num_heads", attention.query_heads));
  TRY(op.require_int("kv_num_heads", attention.key_heads));
  REQUIRE(attention.key_heads > 0 && attention.query_heads > 0 &&
              attention.query_heads % attention.key_heads == 0,
          "q_num_heads must be a positive multiple of kv_num_heads");
  // This attribute is only a tuning hint, so it is read and ignored.
  static_cast<void>(op.node().get_int("chunk_size", 0));
  return {};
}

}  // namespace

WHITTLE_LOWERING(onnx, LinearAttention) {
  LinearAttention attention{};
  TRY(read_attributes(op, attention));
  const DType state_type = op.type(op.has(LinearAttention::kPastState) ? LinearAttention::kPastState : 0);
  op.set_output_type(1, state_type);
  if (!is_half(op.type()) && !is_half(state_type)) {
    REQUIRE(state_type == op.type(), "its state cannot be %s", name_of(state_type));
    return {};
  }
  // The casts are made here, because the signature's `~` cannot tell which input the state's type comes from.
  Value* inputs[6] = {};
  for (size_t index = 0; index < 6; ++index) {
    inputs[index] = is_half(op.type(index)) ? op.cast(op.input(index), DType::f32) : op.input(index);
  }
  const Span<Value* const> outputs =
      op.emit_outputs(2, "LinearAttention", {inputs, 6},
                      {{"q_num_heads", attention.query_heads},
                       {"kv_num_heads", attention.key_heads},
                       {"scale", attention.stated_scale},
                       {"update_rule", op.node().get_string("update_rule", "gated_delta")}});
  TRY(op.result(0, op.cast(outputs[0], op.type())));
  return op.result(1, op.cast(outputs[1], state_type));
}

WHITTLE_OPERATOR(onnx, LinearAttention, 27, "TTT|UTT:T?", kCostly, "Cast") {
  LinearAttention attention{};
  TRY(read_attributes(op, attention));
  return op.dispatch(Types<float>{}, [&]<class T>() { return op.bind(attention); });
}

WHITTLE_OPERATOR(onnx, CausalConvWithState, 27, "~TT|TT:TT", kCostly) {
  int activation = 0;
  TRY(op.get_choice("activation", "none|silu|swish", activation));
  return op.dispatch(Types<float>{}, [&]<class T>() {
    const UnaryKernel swish = {activation != 0 ? WHITTLE_SIMD(op.isa(), RowKernels, swish) : nullptr, {1}};
    return op.bind([swish](Call& call) { return convolve_causally(call, swish); });
  });
}

}  // namespace whittle
