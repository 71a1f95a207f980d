#include "ops/shared/recurrence.hpp"

#include <strings.h>

#include <cmath>
#include <cstring>

namespace whittle {
namespace {

struct KnownActivation {
  char name[16];
  // How many of alpha and beta it takes.
  int parameters;
  float alpha;
  float beta;
};

// In the order of GateActivation::Kind.
constexpr KnownActivation kActivations[] = {{"Sigmoid", 0, 0, 0},       {"Tanh", 0, 0, 0},
                                            {"Relu", 0, 0, 0},          {"Affine", 2, 1, 0},
                                            {"LeakyRelu", 1, 0.01F, 0}, {"ThresholdedRelu", 1, 1, 0},
                                            {"ScaledTanh", 2, 1, 1},    {"HardSigmoid", 2, 0.2F, 0.5F},
                                            {"Elu", 1, 1, 0},           {"Softsign", 0, 0, 0},
                                            {"Softplus", 0, 0, 0}};

Status find_activation(String name, GateActivation::Kind& kind) {
  for (const KnownActivation& known : kActivations) {
    if (name.size != std::strlen(known.name) || strncasecmp(name.data, known.name, name.size) != 0) continue;
    kind = static_cast<GateActivation::Kind>(&known - kActivations);
    return {};
  }
  return invalid("activation '%.*s' is unknown", static_cast<int>(min(name.size, 64)), name.data);
}

Status check_optional(const Call& call, size_t index, const Shape& shape) {
  REQUIRE(!call.has(index) || call.in(index).shape() == shape, "input %zu has shape %s, not %s", index,
          call.in(index).shape().text().chars, shape.text().chars);
  return {};
}

}  // namespace

double GateActivation::operator()(double x) const {
  switch (kind) {
    case Kind::sigmoid: return 1 / (1 + std::exp(-x));
    case Kind::tanh: return std::tanh(x);
    case Kind::relu: return max(x, 0);
    case Kind::affine: return alpha * x + beta;
    case Kind::leaky_relu: return x < 0 ? alpha * x : x;
    case Kind::thresholded_relu: return x > alpha ? x : 0;
    case Kind::scaled_tanh: return alpha * std::tanh(beta * x);
    case Kind::hard_sigmoid: return clamp(alpha * x + beta, 0, 1);
    case Kind::elu: return x < 0 ? alpha * std::expm1(x) : x;
    case Kind::softsign: return x / (1 + std::fabs(x));
    case Kind::softplus: return max(x, 0) + std::log1p(std::exp(-std::fabs(x)));
  }
  return x;
}

Status RecurrentAttributes::read(const Setup& op, Span<const GateActivation::Kind> defaults) {
  const Node& node = op.node();
  TRY(op.get_choice("direction", "forward|reverse|bidirectional", direction));
  batch_first = op.flag("layout");
  hidden = node.get_int("hidden_size", 0);
  clip = node.get_float("clip", kInfinity);
  // onnxruntime's RNN treats a negative limit as no limit.
  if (clip < 0) clip = kInfinity;
  REQUIRE(clip >= 0, "attribute 'clip' is not a number");
  // This attribute only says whether Y may be skipped, so it is read and ignored.
  if (op.opset() < 7) static_cast<void>(op.flag("output_sequence"));

  const Span<const String> names = node.get_strings("activations");
  const size_t each = defaults.size();
  // RNN's default lists activations for both directions, and exporters write both even for a single
  // direction.
  REQUIRE(names.empty() || names.size() == each * directions() || (each == 1 && names.size() == 2),
          "attribute 'activations' must list %zu functions", each * directions());
  const Span<const float> alphas = node.get_floats("activation_alpha");
  const Span<const float> betas = node.get_floats("activation_beta");
  const float* alpha = alphas.begin();
  const float* beta = betas.begin();
  for (size_t index = 0; index < each * directions(); ++index) {
    GateActivation& activation = activations[index / each][index % each];
    activation.kind = defaults[index % each];
    if (!names.empty()) TRY(find_activation(names[index], activation.kind));
    const KnownActivation& known = kActivations[static_cast<int>(activation.kind)];
    activation.alpha = known.parameters > 0 && alpha != alphas.end() ? *alpha++ : known.alpha;
    activation.beta = known.parameters > 1 && beta != betas.end() ? *beta++ : known.beta;
  }
  return {};
}

Status Recurrence::check_weights(const RecurrentAttributes& attributes, int gates, const Shape& w,
                                 const Shape& r) {
  const int64_t hidden = r.back();
  REQUIRE(hidden > 0 && (attributes.hidden == 0 || attributes.hidden == hidden) &&
              r == Shape({attributes.directions(), gates * hidden, hidden}) &&
              w == Shape({r[0], r[1], w.back()}),
          "weights of shapes %s and %s do not fit the attributes", w.text().chars, r.text().chars);
  return {};
}

Status Recurrence::start(Call& call, const RecurrentAttributes& attributes, int gates, const Shape& w,
                         Span<Tensor> states) {
  const Shape& x = call.in(kX).shape();
  REQUIRE(x.rank() == 3 && x[2] == w[2], "input %s does not fit weights %s", x.text().chars, w.text().chars);
  batch_first = attributes.batch_first;
  steps = x[batch_first ? 1 : 0];
  batch = x[batch_first ? 0 : 1];
  directions = w[0];
  hidden = w[1] / gates;
  lengths = call.in(kLengths).data<int32_t>();
  TRY(check_optional(call, kBias, {directions, 2 * w[1]}));
  TRY(check_optional(call, kLengths, {batch}));
  TRY(check_optional(call, kPeepholes, {directions, 3 * hidden}));
  for (int64_t sample = 0; sample < call.in(kLengths).count(); ++sample) {
    REQUIRE(lengths[sample] >= 0 && lengths[sample] <= steps, "sequence length %d is out of range",
            lengths[sample]);
  }

  Shape shape = {directions, hidden};
  shape.insert(batch_first ? 0 : 1, batch);
  for (size_t index = 0; index < states.size(); ++index) {
    Tensor& state = states[index];
    TRY(check_optional(call, kInitialHidden + index, shape));
    TRY(state.allocate(call.run().memory.lasting(), call.in(kX).type(), shape));
    if (index + 1 < call.output_count()) call.out(index + 1) = state;
    zero_bytes(state.data(), state.bytes());
    // As in onnxruntime, a sample that is given no steps ends with a state of zeros.
    const size_t row_bytes = hidden * size_of(state.type());
    const Tensor& initial = call.in(kInitialHidden + index);
    for (int64_t row = 0; row < directions * batch && initial.present(); ++row) {
      const int64_t sample = row / directions;
      const size_t at = state_row(row % directions, sample) * row_bytes;
      if (lengths == nullptr || lengths[sample] > 0)
        copy_bytes(state.data() + at, initial.data() + at, row_bytes);
    }
  }
  if (!call.wants(0)) return {};
  shape.insert(batch_first ? 1 : 0, steps);
  TRY(call.allocate(0, shape));
  zero_bytes(call.out().data(), call.out().bytes());
  return {};
}

}  // namespace whittle
