// Where each output position of Resize lies in the input.
#pragma once

#include <cmath>

#include "ops/shared/layout.hpp"
#include "ops/shared/reals.hpp"

namespace whittle {

enum class Transform : uint8_t {
  half_pixel,
  symmetric,
  pytorch,
  align_corners,
  asymmetric,
  tf_nearest,
  crop
};
enum class AspectPolicy : uint8_t { stretch, not_larger, not_smaller };

struct ResizedAxis {
  int64_t from;
  int64_t to;
  // The scale, as a fraction so that sizes give exact positions.
  double numerator = 1;
  double denominator = 1;
  // The region of interest, as shares of the input.
  double start = 0;
  double end = 1;

  double scale() const { return numerator / denominator; }
  bool unchanged() const { return from == to && numerator == denominator && start == 0 && end == 1; }
  bool outside(double position) const {
    return !(position >= 0 && position <= static_cast<double>(from - 1));
  }

  double source(Transform transform, int64_t index) const {
    const auto at = static_cast<double>(index);
    const auto size = static_cast<double>(from);
    const auto length = static_cast<double>(to);
    const double centre = (at + 0.5) * denominator / numerator;
    switch (transform) {
      case Transform::half_pixel: return centre - 0.5;
      case Transform::symmetric:
        return centre - 0.5 + size / 2 * (1 - length / (size * numerator / denominator));
      case Transform::pytorch: return to > 1 ? centre - 0.5 : 0;
      case Transform::align_corners: return to > 1 ? at * (size - 1) / (length - 1) : 0;
      case Transform::asymmetric: return at * denominator / numerator;
      case Transform::tf_nearest: return centre;
      default:
        if (to == 1) return (start + end) * (size - 1) / 2;
        return start * (size - 1) + at * (end - start) * (size - 1) / (length - 1);
    }
  }
};

class ResizeGeometry {
 public:
  explicit ResizeGeometry(const Shape& input) : rank_(input.rank()) {
    for (int axis = 0; axis < rank_; ++axis) axes_[axis] = {input[axis], input[axis]};
  }

  const ResizedAxis& operator[](int axis) const { return axes_[axis]; }

  Shape output() const {
    Shape shape;
    for (int axis = 0; axis < rank_; ++axis) shape.push(axes_[axis].to);
    return shape;
  }

  // Chooses the axes that the setters below apply to; all axes if the list is empty.
  Status choose_axes(Ints axes, const Layout& layout) {
    uint32_t mask = 0;
    TRY(resolve_axes(axes, rank_, mask));
    count_ = axes.empty() ? rank_ : static_cast<int>(axes.size());
    for (int i = 0; i < count_; ++i)
      chosen_[i] = &axes_[layout.stored(axes.empty() ? i : static_cast<int>(axes[i] + rank_) % rank_)];
    return {};
  }

  Status set_scales(const Tensor& scales) {
    REQUIRE(scales.count() == count_, "it needs %d scales", count_);
    for (int i = 0; i < count_; ++i) {
      ResizedAxis& axis = *chosen_[i];
      const float scale = scales.data<float>()[i];
      REQUIRE(scale > 0 && scale < kInfinity, "a scale must be positive and finite");
      axis.numerator = scale;
      axis.to = from_real<int64_t>(snap(scale * static_cast<double>(axis.from)));
    }
    return {};
  }

  Status set_sizes(Ints sizes, AspectPolicy policy) {
    REQUIRE(static_cast<int>(sizes.size()) == count_, "it needs %d sizes", count_);
    const ResizedAxis* leader = nullptr;
    for (int i = 0; i < count_; ++i) {
      ResizedAxis& axis = *chosen_[i];
      REQUIRE(sizes[i] >= 0 && (axis.from > 0 || sizes[i] == 0),
              "a size is negative, or enlarges an empty axis");
      axis.to = sizes[i];
      if (axis.from == 0) continue;
      axis.numerator = static_cast<double>(axis.to);
      axis.denominator = static_cast<double>(axis.from);
      if (leader == nullptr || (axis.scale() < leader->scale()) == (policy == AspectPolicy::not_larger))
        leader = &axis;
    }
    for (int i = 0; i < count_ && leader != nullptr && policy != AspectPolicy::stretch; ++i) {
      ResizedAxis& axis = *chosen_[i];
      axis.numerator = leader->numerator;
      axis.denominator = leader->denominator;
      axis.to = from_real<int64_t>(static_cast<double>(axis.from) * axis.numerator / axis.denominator + 0.5);
    }
    return {};
  }

  Status set_region(const Tensor& roi) {
    REQUIRE(roi.count() == 2 * int64_t{count_}, "the region of interest needs %d numbers", 2 * count_);
    for (int i = 0; i < count_; ++i) {
      chosen_[i]->start = real_at(roi, i);
      chosen_[i]->end = real_at(roi, count_ + i);
    }
    return {};
  }

  // A scale is an f32, so 10 times 0.7 falls just short of 7. Rounding to f32 gives what was meant, as long
  // as an f32 can still tell halves apart.
  static double snap(double value) { return std::fabs(value) < 0x1p22 ? static_cast<float>(value) : value; }

 private:
  int rank_;
  int count_ = 0;
  ResizedAxis axes_[kMaxRank];
  ResizedAxis* chosen_[kMaxRank];
};

}  // namespace whittle
