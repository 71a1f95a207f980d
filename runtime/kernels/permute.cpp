#include "kernels/permute.hpp"

namespace whittle {
namespace {

// Elements of four bytes, in vectors that every supported CPU has.
using Word [[gnu::may_alias, gnu::aligned(1)]] = uint32_t;
using Four [[gnu::vector_size(16), gnu::may_alias, gnu::aligned(1)]] = uint32_t;
constexpr int64_t kTile = 4;

WHITTLE_INLINE Four read(const Word* from) { return *reinterpret_cast<const Four*>(from); }
WHITTLE_INLINE void write(Word* to, Four four) { *reinterpret_cast<Four*>(to) = four; }
WHITTLE_INLINE Four low_halves(Four a, Four b) { return Four{a[0], b[0], a[1], b[1]}; }
WHITTLE_INLINE Four high_halves(Four a, Four b) { return Four{a[2], b[2], a[3], b[3]}; }

// to[row * to_step + column] = from[column * from_step + row]
struct Matrix {
  int64_t rows;
  int64_t columns;
  int64_t from_step;
  int64_t to_step;
};

// Where a side is not a multiple of a tile's, its last tile overlaps the one before.
WHITTLE_INLINE void turn_in_tiles(const Word* from, Word* to, const Matrix m) {
  // A strip reads this many runs of the source, and writes whole cache lines.
  constexpr int64_t kStrip = 32;
  for (int64_t strip = 0; strip < m.columns; strip += kStrip) {
    const int64_t strip_end = min(strip + kStrip, m.columns);
    for (int64_t next_row = 0; next_row < m.rows; next_row += kTile) {
      const int64_t row = min(next_row, m.rows - kTile);
      for (int64_t next_column = strip; next_column < strip_end; next_column += kTile) {
        const int64_t column = min(next_column, m.columns - kTile);
        const Word* in = from + column * m.from_step + row;
        Word* out = to + row * m.to_step + column;
        // The CPU's own prefetcher does not follow so many runs. Each of the tile's four gets a turn.
        __builtin_prefetch(in + next_row / kTile % kTile * m.from_step + 2 * kCacheLine / sizeof(Word));
        const Four a = read(in);
        const Four b = read(in + m.from_step);
        const Four c = read(in + 2 * m.from_step);
        const Four d = read(in + 3 * m.from_step);
        write(out, low_halves(low_halves(a, c), low_halves(b, d)));
        write(out + m.to_step, high_halves(low_halves(a, c), low_halves(b, d)));
        write(out + 2 * m.to_step, low_halves(high_halves(a, c), high_halves(b, d)));
        write(out + 3 * m.to_step, high_halves(high_halves(a, c), high_halves(b, d)));
      }
    }
  }
}

// Parts a run of colours, three to a pixel, into planes.
WHITTLE_INLINE void separate_colours(const Word* from, Word* to, const Matrix m) {
  for (int64_t next_column = 0; next_column < m.columns; next_column += kTile) {
    const int64_t column = min(next_column, m.columns - kTile);
    // Each vector starts at a pixel, except the last, which must not reach past its pixel.
    const Word* in = from + 3 * column;
    const Four last = read(in + 8);
    const Four a = read(in);
    const Four b = read(in + 3);
    const Four c = read(in + 6);
    const Four d{last[1], last[2], last[3], last[3]};
    write(to + column, low_halves(low_halves(a, c), low_halves(b, d)));
    write(to + column + m.to_step, high_halves(low_halves(a, c), low_halves(b, d)));
    write(to + column + 2 * m.to_step, low_halves(high_halves(a, c), high_halves(b, d)));
  }
}

// Weaves two or four runs into one, as a shuffle of that many groups does.
template <int64_t Runs>
WHITTLE_INLINE void interleave(const Word* from, Word* to, const Matrix m) {
  for (int64_t next_row = 0; next_row < m.rows; next_row += kTile) {
    const int64_t row = min(next_row, m.rows - kTile);
    const Four a = read(from + row);
    const Four b = read(from + row + m.from_step);
    Word* out = to + row * Runs;
    if constexpr (Runs == 2) {
      write(out, low_halves(a, b));
      write(out + 4, high_halves(a, b));
    } else {
      const Four c = read(from + row + 2 * m.from_step);
      const Four d = read(from + row + 3 * m.from_step);
      write(out, low_halves(low_halves(a, c), low_halves(b, d)));
      write(out + 4, high_halves(low_halves(a, c), low_halves(b, d)));
      write(out + 8, low_halves(high_halves(a, c), high_halves(b, d)));
      write(out + 12, high_halves(high_halves(a, c), high_halves(b, d)));
    }
  }
}

WHITTLE_INLINE void turn_singly(const Word* from, Word* to, const Matrix m) {
  // The longer side makes the inner loop.
  const bool tall = m.rows > m.columns;
  const int64_t from_step = tall ? 1 : m.from_step;
  const int64_t to_step = tall ? m.to_step : 1;
  for (int64_t line = 0; line < min(m.rows, m.columns); ++line) {
    const Word* in = from + line * (tall ? m.from_step : 1);
    Word* out = to + line * (tall ? 1 : m.to_step);
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < max(m.rows, m.columns); ++i) out[i * to_step] =
        in[i * from_step];
  }
}

void turn(const Word* from, int64_t from_next, Word* to, int64_t to_next, int64_t count, const Matrix m) {
  const int64_t runs = m.rows >= kTile && m.to_step == m.columns ? m.columns : 0;
  for (; count > 0; --count, from += from_next, to += to_next) {
    if (runs == 2) {
      interleave<2>(from, to, m);
    } else if (runs == 4) {
      interleave<4>(from, to, m);
    } else if (min(m.rows, m.columns) >= kTile) {
      turn_in_tiles(from, to, m);
    } else if (m.rows == 3 && m.from_step == 3 && m.columns >= kTile) {
      separate_colours(from, to, m);
    } else {
      turn_singly(from, to, m);
    }
  }
}

// Drops the axes of size 1, orders the others as they lie in `to`, and merges those that are neighbours in
// both.
void simplify(View& from, View& to) {
  Shape order;
  for (int axis = 0; axis < to.shape.rank(); ++axis) {
    int place = 0;
    while (place < order.rank() && to.strides[static_cast<int>(order[place])] > to.strides[axis]) ++place;
    if (to.shape[axis] != 1) order.insert(place, axis);
  }
  from = from.permuted(order);
  to = to.permuted(order);
  for (int axis = order.rank() - 1; axis > 0; --axis) {
    const int64_t size = to.shape[axis];
    if (from.strides[axis - 1] != from.strides[axis] * size ||
        to.strides[axis - 1] != to.strides[axis] * size)
      continue;
    to.shape[axis] *= to.shape[axis - 1];
    for (Shape* list : {&to.shape, &to.strides, &from.strides}) list->erase(axis - 1);
  }
}

}  // namespace

View View::permuted(const Shape& permutation) const {
  return {whittle::permuted(shape, permutation), whittle::permuted(strides, permutation)};
}

bool View::reshape(const Shape& other) {
  Shape steps = other;
  // The new axes are cut from runs of evenly spaced elements, from the innermost on.
  int64_t run = 1;
  int64_t step = 1;
  for (int axis = other.rank() - 1, old = shape.rank() - 1; axis >= 0; --axis) {
    for (; run % other[axis] != 0; run *= shape[old--]) {
      if (run == 1) step = strides[old];
      if (shape[old] != 1 && strides[old] != step * run) return false;
    }
    steps[axis] = step;
    step *= other[axis];
    run /= other[axis];
  }
  *this = {other, steps};
  return true;
}

bool View::coincides(const View& other) const {
  bool same_places = true;
  for (int axis = 0; axis < shape.rank(); ++axis)
    same_places &= shape[axis] == 1 || strides[axis] == other.strides[axis];
  return same_places;
}

void tiled_copy(Workers workers, size_t element_size, const void* from, const View& from_view, void* to,
                const View& to_view) {
  if (to_view.shape.count() == 0) return;
  View source = from_view;
  View target = to_view;
  simplify(source, target);
  Shape& shape = target.shape;
  const int columns = shape.rank() - 1;
  int rows = columns;
  while (rows >= 0 && source.strides[rows] != 1) --rows;
  if (element_size != sizeof(Word) || rows < 0 || rows == columns || target.strides[columns] != 1) {
    strided_copy(workers, element_size, shape, from, source.strides, to, target.strides);
    return;
  }

  // A task is a piece of one matrix, or several whole ones along the innermost of the other axes.
  const int batch = rows == columns - 1 ? rows - 1 : columns - 1;
  Shape piece = Shape::filled(shape.rank(), 1);
  piece[rows] = min(shape[rows], kElementGrain / min(shape[columns], 128));
  piece[columns] = min(shape[columns], kElementGrain / piece[rows]);
  if (batch >= 0) piece[batch] = min(shape[batch], kElementGrain / piece.count());
  // The last piece along an axis takes the remainder too.
  Shape grid;
  for (int axis = 0; axis <= columns; ++axis) grid.push(shape[axis] / piece[axis]);
  workers.run(grid.count(), [&](int64_t task, int) {
    Shape start = position_of(task, grid);
    Shape size = piece;
    for (int axis = 0; axis <= columns; ++axis) {
      if (start[axis] + 1 == grid[axis]) size[axis] += shape[axis] % piece[axis];
      start[axis] *= piece[axis];
    }
    const int along = max(batch, 0);
    turn(static_cast<const Word*>(from) + offset_of(start, source.strides), source.strides[along],
         static_cast<Word*>(to) + offset_of(start, target.strides), target.strides[along],
         batch >= 0 ? size[batch] : 1,
         {size[rows], size[columns], source.strides[columns], target.strides[rows]});
  });
}

void tiled_transpose(Workers workers, size_t element_size, const Shape& from_shape, const Shape& permutation,
                     const void* from, void* to) {
  const View source = View::dense(from_shape).permuted(permutation);
  tiled_copy(workers, element_size, from, source, to, View::dense(source.shape));
}

}  // namespace whittle
