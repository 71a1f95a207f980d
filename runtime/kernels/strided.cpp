#include "kernels/strided.hpp"

namespace whittle {
namespace {

template <int64_t Size>
void copy_elements(const char* from, int64_t from_step, char* to, int64_t to_step, int64_t count) {
  for (int64_t i = 0; i < count; ++i)
    __builtin_memcpy(to + i * to_step * Size, from + i * from_step * Size, Size);
}

void copy_row(size_t size, const char* from, int64_t from_step, char* to, int64_t to_step, int64_t count) {
  if (from_step == 1 && to_step == 1) {
    copy_bytes(to, from, count * size);
    return;
  }
  // One element is repeated a few times, and then by doubling what is there.
  constexpr int64_t kFirstRepeats = 16;
  const int64_t total = count;
  if (from_step == 0 && to_step == 1) count = min(count, kFirstRepeats);
  // cc-annotate: allow, since a gate would cost more than these loops.
  switch (size) {
    case 1: copy_elements<1>(from, from_step, to, to_step, count); break;
    case 2: copy_elements<2>(from, from_step, to, to_step, count); break;
    case 4: copy_elements<4>(from, from_step, to, to_step, count); break;
    case 8: copy_elements<8>(from, from_step, to, to_step, count); break;
    default: copy_elements<16>(from, from_step, to, to_step, count);
  }
  for (; count < total; count *= 2) copy_bytes(to + count * size, to, min(count, total - count) * size);
}

// The channels of an image are interleaved in every run of a network, so that loop is unrolled.
template <int64_t Size>
void interleave_row(const char* from, char* to, int64_t to_step, int64_t count) {
  constexpr int64_t kAtOnce = 4;
  for (; count >= kAtOnce; count -= kAtOnce, from += kAtOnce * Size, to += kAtOnce * to_step * Size) {
#pragma GCC unroll 4
    for (int64_t i = 0; i < kAtOnce; ++i) __builtin_memcpy(to + i * to_step * Size, from + i * Size, Size);
  }
  copy_row(Size, from, 1, to, to_step, count);
}

void copy_image_row(size_t size, const char* from, int64_t from_step, char* to, int64_t to_step,
                    int64_t count) {
  if (from_step == 1 && to_step != 1 && size == 1) return interleave_row<1>(from, to, to_step, count);
  if (from_step == 1 && to_step != 1 && size == 4) return interleave_row<4>(from, to, to_step, count);
  copy_row(size, from, from_step, to, to_step, count);
}

[[gnu::noinline]] void copy_rows(Workers workers, size_t element_size, const Shape& shape, const void* from,
                                 const Shape& from_strides, void* to, const Shape& to_strides,
                                 decltype(&copy_row) copy) {
  Shape order[] = {from_strides, to_strides, shape};
  // A short row that is not contiguous anyway, such as an image's three channels, costs more to start than to
  // copy. The last two axes are then swapped, to make the rows longer.
  constexpr int64_t kShortRow = 8;
  const int last = shape.rank() - 1;
  if (last > 0 && shape[last] < kShortRow && shape[last] < shape[last - 1] &&
      from_strides[last] != to_strides[last]) {
    for (Shape& axes : order) {
      const int64_t inner = axes[last];
      axes[last] = axes[last - 1];
      axes[last - 1] = inner;
    }
  }
  const auto size = static_cast<int64_t>(element_size);
  for_each_row(workers, order[2], {order, 2}, [&](const Row& row) {
    copy(element_size, static_cast<const char*>(from) + row.start[0] * size, row.step[0],
         static_cast<char*>(to) + row.start[1] * size, row.step[1], row.count);
  });
}

}  // namespace

void for_each_row(Workers workers, const Shape& shape, Span<const Shape> strides,
                  FunctionRef<void(const Row&)> visit) {
  // Merged axes, innermost first.
  int64_t dims[kMaxRank + 1] = {1};
  int64_t steps[kMaxRank + 1][kMostOperands] = {};
  int last = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    bool merges = dims[last] != 1;
    for (size_t operand = 0; operand < strides.size(); ++operand) {
      merges &= strides[operand][axis] == steps[last][operand] * dims[last];
    }
    if (merges) {
      dims[last] *= shape[axis];
      continue;
    }
    if (dims[last] != 1) ++last;
    dims[last] = shape[axis];
    for (size_t operand = 0; operand < strides.size(); ++operand)
      steps[last][operand] = strides[operand][axis];
  }

  workers.run_ranges(shape.count(), kElementGrain, [&](int64_t begin, int64_t end) {
    Row row{};
    int64_t position[kMaxRank + 1];
    const auto move = [&](int axis, int64_t distance) {
      position[axis] += distance;
      for (int operand = 0; operand < kMostOperands; ++operand)
        row.start[operand] += distance * steps[axis][operand];
    };
    copy_bytes(row.step, steps[0], sizeof(row.step));
    int64_t rest = begin;
    for (int axis = 0; axis <= last; rest /= dims[axis++]) {
      position[axis] = 0;
      move(axis, rest % dims[axis]);
    }
    while (begin < end) {
      row.count = min(dims[0] - position[0], end - begin);
      visit(row);
      begin += row.count;
      for (int axis = 0; axis < last && (axis == 0 || position[axis] == dims[axis]); ++axis) {
        if (position[axis] != 0) move(axis, -position[axis]);
        move(axis + 1, 1);
      }
    }
  });
}

void strided_copy(Workers workers, size_t element_size, const Shape& shape, const void* from,
                  const Shape& from_strides, void* to, const Shape& to_strides) {
  copy_rows(workers, element_size, shape, from, from_strides, to, to_strides, copy_row);
}

void copy_into_padding(Workers workers, size_t element_size, const Window& window, Shape shape,
                       const void* from, const Shape& from_strides, void* to, const Shape& to_strides) {
  int64_t skipped = 0;
  int64_t start = 0;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t before = window.pads_before[axis];
    shape[axis + 1] += min(before, 0) + min(window.pads_after[axis], 0);
    if (shape[axis + 1] <= 0) return;
    skipped += max(-before, 0) * from_strides[axis + 1];
    start += max(before, 0) * to_strides[axis + 1];
  }
  copy_rows(workers, element_size, shape, static_cast<const char*>(from) + skipped * element_size,
            from_strides, static_cast<char*>(to) + start * element_size, to_strides, copy_image_row);
}

Shape permuted(const Shape& shape, const Shape& permutation) {
  Shape result;
  for (const int64_t axis : permutation) result.push(shape[static_cast<int>(axis)]);
  return result;
}

void transpose(Workers workers, size_t element_size, const Shape& from_shape, const Shape& permutation,
               const void* from, void* to) {
  const Shape shape = permuted(from_shape, permutation);
  strided_copy(workers, element_size, shape, from, permuted(from_shape.strides(), permutation), to,
               shape.strides());
}

void interleave_channels(Workers workers, size_t element_size, const Shape& from_shape, const void* from,
                         void* to) {
  const int64_t channels = from_shape[1];
  const int64_t pixels = from_shape.count(2);
  copy_rows(workers, element_size, {from_shape[0], pixels, channels}, from, {channels * pixels, 1, pixels},
            to, {channels * pixels, channels, 1}, copy_image_row);
}

void pick_slices(const char* from, size_t size, Ints sources, char* to) {
  if (size == sizeof(float)) {
    for (size_t i = 0; i < sources.size(); ++i)
      __builtin_memcpy(to + i * sizeof(float), from + sources[i] * sizeof(float), sizeof(float));
  } else if (size == 1) {
    for (size_t i = 0; i < sources.size(); ++i) to[i] = from[sources[i]];
  } else {
    for (size_t i = 0; i < sources.size(); ++i) copy_bytes(to + i * size, from + sources[i] * size, size);
  }
}

void fill(void* to, int64_t count, const void* element, size_t element_size) {
  copy_row(element_size, static_cast<const char*>(element), 0, static_cast<char*>(to), 1, count);
}

}  // namespace whittle
