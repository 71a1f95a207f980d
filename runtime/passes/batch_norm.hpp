#pragma once

#include "passes/rewriter.hpp"

namespace whittle {

// An f32 BatchNormalization at inference with constant parameters, as x * scale + shift along the channels.
class BatchNorm {
 public:
  // False if the node is anything else.
  bool match(const Node& node) {
    if (!is_open(node, "BatchNormalization")) return false;
    // A node that names more than one output is in training mode.
    for (size_t index = 1; index < node.outputs.size(); ++index) {
      if (*node.outputs[index]->name != '\0') return false;
    }
    for (size_t index = 0; index < 4; ++index) {
      const Tensor* parameter = node.constant(index + 1);
      if (parameter == nullptr || parameter->type() != DType::f32 || parameter->rank() != 1 ||
          parameter->count() != node.constant(1)->count()) {
        return false;
      }
      parameters_[index] = parameter->data<float>();
    }
    channels_ = node.constant(1)->count();
    epsilon_ = node.get_float("epsilon", 1e-5F);
    static_cast<void>(node.get_float("momentum", 0));
    return node.get_int("training_mode", 0) == 0 && node.get_int("spatial", 1) == 1 &&
           node.get_int("is_test", node.opset < 7 ? 0 : 1) == 1 && fully_read(node);
  }

  int64_t channels() const { return channels_; }
  float scale(int64_t channel) const {
    return parameters_[0][channel] / __builtin_sqrtf(parameters_[3][channel] + epsilon_);
  }
  float shift(int64_t channel) const {
    return parameters_[1][channel] - parameters_[2][channel] * scale(channel);
  }

 private:
  // Scale, bias, mean and variance.
  const float* parameters_[4] = {};
  int64_t channels_ = 0;
  float epsilon_ = 0;
};

}  // namespace whittle
