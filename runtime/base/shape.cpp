#include "base/shape.hpp"

#include <cinttypes>
#include <cstdio>

namespace whittle {

Shape::Shape(Ints dims) { append(dims); }

Shape Shape::filled(int rank, int64_t dim) {
  Shape shape;
  for (int axis = 0; axis < rank; ++axis) shape.push(dim);
  return shape;
}

int64_t Shape::back(int from_end) const { return from_end < rank_ ? dims_[rank_ - 1 - from_end] : 1; }

Shape Shape::slice(int from, int to) const { return Shape(Ints(dims_ + from, to - from)); }

void Shape::push(int64_t dim) {
  if (rank_ <= kMaxRank) dims_[rank_++] = dim;
}

void Shape::append(Ints dims) {
  for (const int64_t dim : dims) push(dim);
}

void Shape::insert(int axis, int64_t dim) {
  for (; axis < rank_; ++axis) {
    const int64_t displaced = dims_[axis];
    dims_[axis] = dim;
    dim = displaced;
  }
  push(dim);
}

void Shape::erase(int axis) {
  --rank_;
  for (int i = axis; i < rank_; ++i) dims_[i] = dims_[i + 1];
}

int64_t Shape::count(int from, int to) const {
  uint64_t product = 1;
  for (int axis = from; axis < to; ++axis) product *= dims_[axis];
  return static_cast<int64_t>(product);
}

int64_t Shape::count(int from) const { return count(from, rank_); }

int64_t Shape::count() const { return count(0, rank_); }

Shape Shape::strides() const {
  Shape strides;
  for (int axis = 0; axis < rank_; ++axis) strides.push(count(axis + 1));
  return strides;
}

Status Shape::check() const {
  REQUIRE(rank_ <= kMaxRank, "a tensor may have at most %d dimensions", kMaxRank);
  // Zeros count as 1, so that the product of any subset of the dimensions is in range too.
  int64_t product = 1;
  for (const int64_t dim : *this) {
    REQUIRE(dim >= 0 && !__builtin_mul_overflow(product, max(dim, 1), &product) && product <= kMaxElements,
            "shape %s is negative or too large", text().chars);
  }
  // The bytes of the widest type then fit into size_t.
  REQUIRE(!kIs32Bit || product < 1 << 28, "shape %s is too large for a 32-bit system", text().chars);
  REQUIRE(product <= kMaxEmptyExtent || count() != 0, "shape %s is too large for an empty tensor",
          text().chars);
  return {};
}

bool Shape::operator==(const Shape& other) const {
  return rank_ == other.rank_ && __builtin_memcmp(dims_, other.dims_, rank_ * sizeof(int64_t)) == 0;
}

Shape::Text Shape::text() const {
  constexpr size_t kLongestDim = 24;
  Text text;
  size_t end = 0;
  text.chars[end++] = '[';
  for (int axis = 0; axis < rank_ && end + kLongestDim < sizeof(text.chars); ++axis) {
    end += std::snprintf(text.chars + end, kLongestDim, &",%" PRId64[axis == 0 ? 1 : 0], dims_[axis]);
  }
  text.chars[end++] = ']';
  text.chars[end] = '\0';
  return text;
}

Status resolve_axis(int64_t axis, int rank, int& resolved) {
  REQUIRE(axis >= -rank && axis < rank, "axis %" PRId64 " is out of range for rank %d", axis, rank);
  resolved = static_cast<int>(axis < 0 ? axis + rank : axis);
  return {};
}

Status resolve_axes(Ints axes, int rank, uint32_t& mask) {
  REQUIRE(rank <= kMaxRank, "a tensor may have at most %d dimensions", kMaxRank);
  mask = 0;
  for (const int64_t given : axes) {
    int axis = 0;
    TRY(resolve_axis(given, rank, axis));
    REQUIRE((mask >> axis & 1) == 0, "axis %d is repeated", axis);
    mask |= 1U << axis;
  }
  return {};
}

Status broadcast(const Shape& a, const Shape& b, Shape& result) {
  Shape both;
  for (int from_end = max(a.rank(), b.rank()) - 1; from_end >= 0; --from_end) {
    const int64_t left = a.back(from_end);
    const int64_t right = b.back(from_end);
    REQUIRE(left == right || left == 1 || right == 1, "shapes %s and %s do not broadcast", a.text().chars,
            b.text().chars);
    both.push(left == 1 ? right : left);
  }
  result = both;
  return {};
}

Status check_broadcasts_to(const Shape& from, const Shape& to) {
  Shape both;
  TRY(broadcast(from, to, both));
  REQUIRE(both == to, "shape %s does not broadcast to %s", from.text().chars, to.text().chars);
  return {};
}

Shape broadcast_strides(const Shape& from, int rank) {
  Shape strides;
  for (int axis = from.rank() - rank; axis < from.rank(); ++axis) {
    strides.push(axis < 0 || from[axis] == 1 ? 0 : from.count(axis + 1));
  }
  return strides;
}

bool advance(Shape& position, const Shape& shape) {
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (++position[axis] < shape[axis]) return true;
    position[axis] = 0;
  }
  return false;
}

Shape position_of(int64_t index, const Shape& shape) {
  Shape position = shape;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    position[axis] = index % shape[axis];
    index /= shape[axis];
  }
  return position;
}

int64_t offset_of(const Shape& position, const Shape& strides) {
  int64_t offset = 0;
  for (int axis = 0; axis < position.rank(); ++axis) offset += position[axis] * strides[axis];
  return offset;
}

}  // namespace whittle
