// The dimensions of a tensor, and the arithmetic on them that operators share.
#pragma once

#include "base/basics.hpp"
#include "base/status.hpp"

namespace whittle {

inline constexpr int kMaxRank = 12;
// Far above any memory, and low enough that a count times an element size cannot overflow.
inline constexpr int64_t kMaxElements = int64_t{1} << 48;
// An empty tensor takes no memory, so nothing else bounds the loops over its other dimensions.
inline constexpr int64_t kMaxEmptyExtent = int64_t{1} << 27;

// A list of dimensions, also used for strides, permutations and positions. Growing past kMaxRank is safe and
// makes check() fail.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : Shape(Ints(dims)) {}
  explicit Shape(Ints dims);
  static Shape filled(int rank, int64_t dim);

  int rank() const { return rank_; }
  size_t size() const { return rank_; }
  int64_t& operator[](int axis) { return dims_[axis]; }
  int64_t operator[](int axis) const { return dims_[axis]; }
  const int64_t* begin() const { return dims_; }
  const int64_t* end() const { return dims_ + rank_; }
  // The dimension `from_end` axes before the last. Axes before the first count as 1, as in broadcasting.
  [[gnu::pure]] int64_t back(int from_end = 0) const;

  void push(int64_t dim);
  void append(Ints dims);
  void insert(int axis, int64_t dim);
  void erase(int axis);
  Shape slice(int from, int to) const;

  // The product of the dimensions in [from, to).
  [[gnu::pure]] int64_t count(int from, int to) const;
  [[gnu::pure]] int64_t count(int from) const;
  [[gnu::pure]] int64_t count() const;
  // The strides of a dense tensor of this shape, in elements.
  Shape strides() const;
  // Fails unless the rank and size are within the limits and no dimension is negative.
  Status check() const;

  [[gnu::pure]] bool operator==(const Shape& other) const;

  // For messages: `shape.text().chars`.
  struct Text {
    char chars[96];
  };
  Text text() const;

 private:
  int rank_ = 0;
  int64_t dims_[kMaxRank + 1];
};

// Turns a possibly negative axis into one in [0, rank).
Status resolve_axis(int64_t axis, int rank, int& resolved);
// Resolves a list of axes, which must have no repeats. Bit i of `mask` stands for axis i.
Status resolve_axes(Ints axes, int rank, uint32_t& mask);
// Broadcasts two shapes by numpy's rule. `result` may be `a`.
Status broadcast(const Shape& a, const Shape& b, Shape& result);
// Fails unless `from` broadcasts to exactly `to`.
Status check_broadcasts_to(const Shape& from, const Shape& to);
// The strides that read a dense tensor as one of a higher or equal rank: 0 along the axes that repeat.
Shape broadcast_strides(const Shape& from, int rank);
// Steps a row-major position; false after the last one, with the position back at zero.
bool advance(Shape& position, const Shape& shape);
// The position of the element with this row-major index.
Shape position_of(int64_t index, const Shape& shape);
[[gnu::pure]] int64_t offset_of(const Shape& position, const Shape& strides);

}  // namespace whittle
