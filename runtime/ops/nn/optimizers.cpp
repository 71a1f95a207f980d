// One step of a training optimizer, expanded into arithmetic. The inputs are the learning rate, the step
// count, and then all parameters, all gradients and each kind of accumulator in turn; the outputs are the
// same without gradients.
#include <cmath>

#include "ops/framework/operator.hpp"

#include CC_DOMAIN(ops_optimizers)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_optimizers);
namespace {

// A value whose arithmetic emits nodes. The result has the type of the left operand.
struct Term {
  Setup* op;
  Value* value;

  Term apply(const char* name, Term other) const {
    return {op, op->emit(name, {value, op->cast(other.value, value->type.element)})};
  }
  Term constant(double number) const { return {op, op->make_scalar(value->type.element, number)}; }
  Term sqrt() const { return {op, op->emit("Sqrt", {value})}; }

  Term operator+(Term other) const { return apply("Add", other); }
  Term operator-(Term other) const { return apply("Sub", other); }
  Term operator*(Term other) const { return apply("Mul", other); }
  Term operator/(Term other) const { return apply("Div", other); }
  Term operator+(double number) const { return *this + constant(number); }
  Term operator*(double number) const { return *this * constant(number); }
};

class Optimizer {
 public:
  explicit Optimizer(Setup& op) : op_(op) {}

  Status read(size_t accumulators) {
    parameters_ = (op_.input_count() - 2) / (accumulators + 2);
    REQUIRE(op_.input_count() == 2 + parameters_ * (accumulators + 2) &&
                op_.output_count() == parameters_ * (accumulators + 1),
            "its inputs and outputs do not pair up");
    for (size_t index = 0; index < op_.input_count(); ++index) {
      REQUIRE(index == 1 || op_.type(index) == DType::f32 || op_.type(index) == DType::f64,
              "input %zu cannot be %s", index, name_of(op_.type(index)));
    }
    decay_ = op_.node().get_float("norm_coefficient", 0);
    return {};
  }

  size_t parameters() const { return parameters_; }
  // In f64, so that neither type of parameter loses precision.
  Term rate() const { return {&op_, op_.cast(op_.input(0), DType::f64)}; }
  Term step() const { return {&op_, op_.cast(op_.input(1), DType::f64)}; }
  Term after_first_step(Term later, Term first) const {
    Value* started = op_.emit("Greater", {op_.input(1), op_.make_scalar(DType::i64, 0)});
    return {&op_, op_.emit("Where", {started, later.value, first.value})};
  }

  Term parameter(size_t index) const { return input(0, index); }
  Term gradient(size_t index) const { return parameter(index) * decay_ + input(1, index); }
  Term accumulator(size_t kind, size_t index) const { return input(2 + kind, index); }
  // The parameter, then its accumulators.
  Status update(size_t index, Span<const Term> terms) const {
    for (size_t kind = 0; kind < terms.size(); ++kind)
      TRY(op_.result(kind * parameters_ + index, terms[kind].value));
    return {};
  }

 private:
  Term input(size_t kind, size_t index) const { return {&op_, op_.input(2 + kind * parameters_ + index)}; }

  Setup& op_;
  size_t parameters_ = 0;
  double decay_ = 0;
};

}  // namespace

WHITTLE_COMPOSITE(training, Adagrad, 1, "TlU*:U*", "Add Cast Div Greater Mul Pow Sqrt Sub Where") {
  Optimizer optimizer(op);
  TRY(optimizer.read(1));
  const double epsilon = op.node().get_float("epsilon", 1e-6F);
  const Term rate = optimizer.rate() / (optimizer.step() * op.node().get_float("decay_factor", 0) + 1);
  for (size_t index = 0; index < optimizer.parameters(); ++index) {
    const Term gradient = optimizer.gradient(index);
    const Term squares = optimizer.accumulator(0, index) + gradient * gradient;
    TRY(optimizer.update(
        index, {optimizer.parameter(index) - gradient * rate / (squares.sqrt() + epsilon), squares}));
  }
  return {};
}

WHITTLE_COMPOSITE(training, Adam, 1, "TlU*:U*", "Add Cast Div Greater Mul Pow Sqrt Sub Where") {
  Optimizer optimizer(op);
  TRY(optimizer.read(2));
  const double alpha = op.node().get_float("alpha", 0.9F);
  const double beta = op.node().get_float("beta", 0.999F);
  const double epsilon = op.node().get_float("epsilon", 1e-6F);
  const double shrink = 1.0 - op.node().get_float("norm_coefficient_post", 0);
  const Term step = optimizer.step();
  const auto warm_up = [&](double base) { return step.constant(1) - step.constant(base).apply("Pow", step); };
  const Term given_rate = optimizer.rate();
  const Term rate =
      optimizer.after_first_step(given_rate * warm_up(beta).sqrt() / warm_up(alpha), given_rate);
  for (size_t index = 0; index < optimizer.parameters(); ++index) {
    const Term gradient = optimizer.gradient(index);
    const Term mean = optimizer.accumulator(0, index) * alpha + gradient * (1 - alpha);
    const Term squares = optimizer.accumulator(1, index) * beta + gradient * gradient * (1 - beta);
    const Term moved = optimizer.parameter(index) - mean / (squares.sqrt() + epsilon) * rate;
    TRY(optimizer.update(index, {moved * shrink, mean, squares}));
  }
  return {};
}

WHITTLE_COMPOSITE(training, Momentum, 1, "TlU*:U*", "Add Cast Div Greater Mul Pow Sqrt Sub Where") {
  Optimizer optimizer(op);
  TRY(optimizer.read(1));
  bool nesterov = false;
  TRY(op.get_choice("mode", "standard|nesterov", nesterov));
  const double alpha = op.node().get_float("alpha", NAN);
  const double beta = op.node().get_float("beta", NAN);
  REQUIRE(!std::isnan(alpha + beta), "it needs the attributes 'alpha' and 'beta'");
  const Term rate = optimizer.rate();
  const Term weight = optimizer.after_first_step(rate.constant(beta), rate.constant(1));
  for (size_t index = 0; index < optimizer.parameters(); ++index) {
    const Term gradient = optimizer.gradient(index);
    const Term momentum = optimizer.accumulator(0, index) * alpha + gradient * weight;
    const Term direction = nesterov ? gradient + momentum * alpha : momentum;
    TRY(optimizer.update(index, {optimizer.parameter(index) - direction * rate, momentum}));
  }
  return {};
}

}  // namespace whittle
