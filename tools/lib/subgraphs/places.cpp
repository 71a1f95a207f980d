#include "subgraphs/places.hpp"

#include <algorithm>

#include "support/error.hpp"
#include "values/element_type.hpp"

namespace tools::subgraphs {
namespace {

// The coordinate on `axis` of the element with this row-major index. Past the last element it starts again.
size_t coordinate(size_t index, const Shape& shape, size_t axis) {
  const size_t stride = element_count({shape.begin() + static_cast<ptrdiff_t>(axis) + 1, shape.end()});
  return index / std::max<size_t>(stride, 1) % std::max<size_t>(shape[axis], 1);
}

}  // namespace

Tensor made_up_places(const Operation& node, whittle_type type, const Shape& shape, const Shape& data) {
  const bool has_tuples = node.op.ends_with("ND");
  int64_t first = node.integer(has_tuples ? "batch_dims" : "axis", 0);
  if (first < 0) first += std::ssize(data);
  const int64_t length = has_tuples && !shape.empty() ? shape.back() : 1;
  if (first < 0 || first + length > std::ssize(data) || (!has_tuples && shape.size() != data.size()))
    fail("its indices do not fit its data");
  const Shape axes(data.begin() + first, data.begin() + first + length);

  Tensor places{type, shape};
  for (size_t i = 0; i < element_count(shape); ++i) {
    const size_t axis = i % length;
    const size_t number = has_tuples ? i / length : coordinate(i, shape, first);
    // Backwards, so that the operator does more than copy.
    const size_t place = axes[axis] - 1 - coordinate(number, axes, axis);
    append_number(places, static_cast<double>(node.op == "MaxUnpool" ? i : place));
  }
  return places;
}

}  // namespace tools::subgraphs
