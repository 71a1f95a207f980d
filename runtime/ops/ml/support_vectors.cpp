// SVMClassifier and SVMRegressor of ai.onnx.ml, whose attributes are laid out as libsvm's models are.
#include <cmath>

#include "kernels/pairs.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/each_row.hpp"
#include "ops/shared/labels.hpp"
#include "ops/shared/pacer.hpp"
#include "ops/shared/scores.hpp"

#include CC_DOMAIN(ops_ml_support_vectors)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_ml_support_vectors);
namespace {

enum class KernelType : uint8_t { linear, polynomial, radial, sigmoid };

struct Machine {
  // The support vectors. A machine without any is linear, and has its rows of coefficients here.
  const float* vectors = nullptr;
  int64_t count = 0;
  int64_t width = 0;
  Span<const float> coefficients = {};
  Span<const float> rho = {};
  KernelType type{};
  float gamma = 0;
  float offset = 0;
  float degree = 0;
  Transform transform{};

  Status read(const Setup& op, int64_t supports, int64_t linear_rows) {
    const Node& node = op.node();
    TRY(require_features(op));
    TRY(read_transform(op, transform));
    TRY(op.get_choice("kernel_type", "LINEAR|POLY|RBF|SIGMOID", type));
    if (const Span<const float> given = node.get_floats("kernel_params"); !given.empty()) {
      REQUIRE(given.size() >= 3, "attribute 'kernel_params' must list gamma, coef0 and degree");
      gamma = given[0];
      offset = given[1];
      degree = given[2];
    }
    coefficients = node.get_floats("coefficients");
    rho = node.get_floats("rho");
    Span<const float> table = node.get_floats("support_vectors");
    count = supports;
    if (supports <= 0) {
      table = coefficients;
      count = linear_rows;
      type = KernelType::linear;
    }
    vectors = table.begin();
    width = static_cast<int64_t>(table.size()) / count;
    REQUIRE(width > 0 && table.size() % count == 0 && !rho.empty(),
            "its vectors, coefficients or 'rho' are missing or incomplete");
    return {};
  }

  // The kernel function of a row and each vector.
  void compare(const float* row, float* likeness) const {
    const Span<float> values(likeness, count);
    if (type == KernelType::radial) {
      pair_with_each<Pairing::squared_distance>(row, vectors, width, values);
      for (float& value : values) value = std::exp(-gamma * value);
      return;
    }
    pair_with_each<Pairing::dot_product>(row, vectors, width, values);
    if (type == KernelType::linear) return;
    for (float& value : values) {
      value = gamma * value + offset;
      value = type == KernelType::sigmoid ? std::tanh(value) : std::pow(value, degree);
    }
  }

  // Calls `finish` with each row's kernel values, which `spare` more floats of scratch memory follow.
  Status run(Call& call, int64_t spare, FunctionRef<void(int64_t row, float* likeness)> finish) const {
    TRY(check_rows(call, width));
    const float* x = nullptr;
    float* scratch = nullptr;
    TRY(features_as_floats(call, 0, x));
    TRY(call.scratch((count + spare) * call.workers().count(), scratch));
    for_each_row(call, call.in(0).shape().back(1), count * width + spare, [&](int64_t row, int worker) {
      float* likeness = scratch + worker * (count + spare);
      compare(x + row * width, likeness);
      finish(row, likeness);
    });
    return {};
  }
};

double weighted_sum(const float* coefficients, const float* likeness, int64_t begin, int64_t end) {
  double sum = 0;
  for (int64_t at = begin; at < end; ++at) sum += coefficients[at] * likeness[at];
  return sum;
}

// Finds the probabilities of the classes from those of each class against each other one, which `wins` holds
// as a matrix and loses. This is the second method of Wu, Lin and Weng (2004). Its iteration stops well
// before it has converged, so the rule for that has to be libsvm's.
void couple(float* wins, Span<float> p, float* gradient, Pacer& pacer) {
  const size_t classes = p.size();
  float* q = wins;
  for (size_t i = 0; i < classes; ++i) {
    q[i * classes + i] = 0;
    for (size_t j = 0; j < classes; ++j) {
      if (j != i) q[i * classes + i] += wins[j * classes + i] * wins[j * classes + i];
    }
  }
  for (size_t i = 0; i < classes; ++i) {
    p[i] = 1 / static_cast<float>(classes);
    for (size_t j = 0; j < i; ++j)
      q[i * classes + j] = q[j * classes + i] = -wins[i * classes + j] * wins[j * classes + i];
  }
  constexpr int kMostRounds = 100;
  const float close_enough = 0.005F / static_cast<float>(classes);
  for (int round = 0; round < kMostRounds && !pacer.stop(static_cast<int64_t>(classes * classes)); ++round) {
    float level = 0;
    for (size_t i = 0; i < classes; ++i) {
      gradient[i] = 0;
      for (size_t j = 0; j < classes; ++j) gradient[i] += q[i * classes + j] * p[j];
      level += p[i] * gradient[i];
    }
    float error = 0;
    for (size_t i = 0; i < classes; ++i) error = max(error, std::fabs(gradient[i] - level));
    if (error < close_enough) return;
    for (size_t i = 0; i < classes; ++i) {
      const float* row = q + i * classes;
      const float step = (level - gradient[i]) / row[i];
      const float total = 1 + step;
      p[i] += step;
      level = (level + step * (step * row[i] + 2 * gradient[i])) / total / total;
      for (size_t j = 0; j < classes; ++j) {
        gradient[j] = (gradient[j] + step * row[j]) / total;
        p[j] /= total;
      }
    }
  }
}

// Has a duel for each pair of classes. The class that wins most is the label.
struct Tournament {
  Machine machine;
  const Tensor* labels;
  // Where each class's vectors start, and where the last one's end.
  Span<int64_t> starts;
  // Platt's scaling of each duel's score to a probability. Empty if the scores are the output.
  Span<const float> slopes;
  Span<const float> shifts;

  int64_t classes() const { return labels->count(); }
  int64_t duels() const { return classes() * (classes() - 1) / 2; }
  int64_t columns() const { return !slopes.empty() ? classes() : max(duels(), 2); }

  size_t decide(float* likeness, Span<float> y, Pacer& pacer) const {
    const int64_t count = classes();
    float* votes = likeness + machine.count;
    float* wins = votes + count;
    zero_bytes(votes, count * sizeof(float));
    const float* coefficients = machine.coefficients.begin();
    for (int64_t i = 0, duel = 0; i < count; ++i) {
      for (int64_t j = i + 1; j < count; ++j, ++duel) {
        const double score =
            weighted_sum(coefficients + (j - 1) * machine.count, likeness, starts[i], starts[i + 1]) +
            weighted_sum(coefficients + i * machine.count, likeness, starts[j], starts[j + 1]) +
            machine.rho[duel];
        ++votes[score > 0 ? i : j];
        if (slopes.empty()) {
          y[duel] = static_cast<float>(score);
          continue;
        }
        constexpr float kLeast = 1e-7F;
        const float odds = std::exp(static_cast<float>(score) * slopes[duel] + shifts[duel]);
        wins[i * count + j] = clamp(1 / (1 + odds), kLeast, 1 - kLeast);
        wins[j * count + i] = 1 - wins[i * count + j];
      }
    }
    const size_t best = best_of(Span(votes, count));
    if (!slopes.empty()) couple(wins, y, votes, pacer);
    const bool has_one_score = slopes.empty() && count == 2;
    if (has_one_score) {
      y[1] = y[0];
      y[0] = (machine.transform == Transform::none ? 0.0F : 1.0F) - y[0];
    }
    // Of a single score onnxruntime takes only the probit.
    if (!has_one_score || machine.transform == Transform::probit) transform_scores(machine.transform, y);
    return best;
  }
};

// `decide` fills a row of scores from the kernel values, and returns the class that wins.
Status classify(Call& call, const Machine& machine, const Tensor& labels, int64_t columns, int64_t spare,
                FunctionRef<size_t(float* likeness, Span<float> y)> decide) {
  const int64_t rows = call.in(0).shape().back(1);
  TRY(call.allocate(0, {rows}));
  TRY(call.allocate(1, {rows, columns}));
  return machine.run(call, spare, [&](int64_t row, float* likeness) {
    const Span<float> y(call.out(1).data<float>() + row * columns, columns);
    put_label(labels, decide(likeness, y), call.out(0), row);
  });
}

Status bind_linear(const Setup& op, const Machine& machine, const Tensor* labels, bool has_probabilities) {
  bool all_positive = true;
  for (const float coefficient : machine.coefficients) all_positive &= coefficient >= 0;
  const bool favours_second = labels->count() == 2 && !has_probabilities;
  return op.bind([=](Call& call) {
    return classify(call, machine, *labels, machine.count, 0, [&](const float* likeness, Span<float> y) {
      for (size_t at = 0; at < y.size(); ++at) y[at] = likeness[at] + machine.rho[0];
      size_t best = best_of(y);
      // In onnxruntime the second of two classes wins whenever either has a high score.
      if (favours_second && (all_positive ? y[best] >= 0.5F : y[best] > 0)) best = 1;
      transform_scores(machine.transform, y);
      return best;
    });
  });
}

}  // namespace

WHITTLE_LOWERING(ml, SVMClassifier) { return type_label_output(op, "classlabels_ints"); }

WHITTLE_OPERATOR(ml, SVMClassifier, 1, "A:?f", kCostly, "probit_scores softmax_scores") {
  Tournament all{{}, nullptr, {}, op.node().get_floats("prob_a"), op.node().get_floats("prob_b")};
  TRY(read_class_labels(op, "classlabels_ints", all.labels));
  const Ints sizes = op.node().get_ints("vectors_per_class");
  TRY(op.region().array(sizes.size() + 1, all.starts));
  for (size_t at = 0; at < sizes.size(); ++at) {
    REQUIRE(sizes[at] >= 0 && sizes[at] <= kMaxElements - all.starts[at],
            "attribute 'vectors_per_class' is out of range");
    all.starts[at + 1] = all.starts[at] + sizes[at];
  }
  const int64_t supports = all.starts[sizes.size()];
  const int64_t classes = all.classes();
  TRY(all.machine.read(op, supports, classes));
  if (supports == 0) return bind_linear(op, all.machine, all.labels, !all.slopes.empty());

  const size_t duels = all.duels();
  REQUIRE(classes >= 2 && sizes.size() == static_cast<size_t>(classes) && all.machine.rho.size() >= duels &&
              all.machine.coefficients.size() / supports >= static_cast<size_t>(classes - 1) &&
              all.slopes.size() == all.shifts.size() && (all.slopes.empty() || all.slopes.size() >= duels),
          "its attributes do not fit %lld classes", static_cast<long long>(classes));
  return op.bind([all, classes](Call& call) {
    return classify(call, all.machine, *all.labels, all.columns(), classes + classes * classes,
                    [&](float* likeness, Span<float> y) {
                      Pacer pacer(call.workers());
                      return all.decide(likeness, y, pacer);
                    });
  });
}

WHITTLE_OPERATOR(ml, SVMRegressor, 1, "A:f", kCostly, "probit_scores softmax_scores") {
  const int64_t supports = op.node().get_int("n_supports", 0);
  const bool finds_outliers = op.flag("one_class");
  // onnxruntime ignores this operator's post_transform.
  Machine machine;
  TRY(machine.read(op, supports, 1));
  REQUIRE(supports <= static_cast<int64_t>(machine.coefficients.size()),
          "attribute 'coefficients' is too short");
  return op.bind([=](Call& call) -> Status {
    TRY(call.allocate(0, {call.in(0).shape().back(1), 1}));
    return machine.run(call, 0, [&](int64_t row, const float* likeness) {
      const double sum =
          supports > 0 ? weighted_sum(machine.coefficients.begin(), likeness, 0, supports) : *likeness;
      const auto score = static_cast<float>(sum + machine.rho[0]);
      call.out().data<float>()[row] = !finds_outliers ? score : score > 0 ? 1.0F : -1.0F;
    });
  });
}

}  // namespace whittle
