#include "kernels/chain.hpp"

#include "kernels/strided.hpp"

namespace whittle {
namespace {

// A task's buffers share half of the smallest L1 cache.
constexpr int64_t kRoom = 4096;
// Longer blocks leave memory idle for longer between the first step and the last.
constexpr int64_t kLongestBlock = 512;

int64_t block_length(int buffers) { return min(kRoom / max(buffers, 1) / 16 * 16, kLongestBlock); }

// The state of one task.
struct Block {
  alignas(kCacheLine) float room[kRoom];
  const void* values[Chain::kMostValues];
  // A bit for each value that is one element for the whole block.
  uint32_t repeating;
  int64_t capacity;

  void run(const Chain& chain, uint32_t chosen, void* y, size_t count) {
    for (; chosen != 0; chosen &= chosen - 1) {
      const int index = __builtin_ctz(chosen);
      const Chain::Step& step = chain.steps[index];
      void* to = chosen >> index == 1 ? y : room + step.buffer * capacity;
      const auto at = [&](int operand) { return values[step.operands[operand]]; };
      const auto pace = [&](int operand) -> size_t { return ~repeating >> step.operands[operand] & 1; };
      if (step.binary != nullptr) {
        step.binary(at(0), pace(0), at(1), pace(1), to, count);
      } else if (step.select != nullptr) {
        step.select(at(0), pace(0), at(1), pace(1), at(2), pace(2), to, count);
      } else {
        step.unary.row(at(0), to, count, step.unary.parameters);
      }
      values[chain.input_count + index] = to;
    }
  }
};

// The result's shape, with neighbouring axes merged where the same operands vary along both. It has at least
// two axes: the last makes a row, and the one before lines the rows up.
struct Axes {
  Shape dims{1};
  // For each axis, a bit for each value that varies along it.
  Shape varying{0};

  Axes(const Shape& shape, const Tensor* values, uint32_t operands) {
    for (int back = shape.rank() - 1; back >= 0; --back) {
      int64_t bits = 0;
      for (uint32_t rest = operands; rest != 0; rest &= rest - 1)
        bits |= values[__builtin_ctz(rest)].shape().back(back) != 1 ? rest & -rest : 0;
      if (bits == varying.back()) {
        dims[dims.rank() - 1] *= shape.back(back);
      } else if (bits != 0) {
        dims.push(shape.back(back));
        varying.push(bits);
      }
    }
    if (dims.rank() > 1) return;
    dims.push(1);
    varying.push(0);
  }

  int64_t offset(const Shape& position, int value) const {
    int64_t total = 0;
    for (int axis = 1; axis < dims.rank(); ++axis) {
      if ((varying[axis] >> value & 1) != 0) total = total * dims[axis] + position[axis];
    }
    return total;
  }
};

}  // namespace

void Chain::assign_buffers() {
  // For each buffer, the last step that reads it.
  int busy_until[kMostSteps];
  for (int index = 0; index + 1 < step_count; ++index) {
    int buffer = 0;
    while (buffer < buffer_count && busy_until[buffer] >= index) ++buffer;
    buffer_count = max(buffer_count, buffer + 1);
    steps[index].buffer = static_cast<uint8_t>(buffer);
    busy_until[buffer] = index;
    for (int reader = index + 1; reader < step_count; ++reader) {
      for (const int operand : Span(steps[reader].operands, steps[reader].operand_count)) {
        if (operand == input_count + index) busy_until[buffer] = reader;
      }
    }
  }
}

void Chain::run(Workers workers, uint32_t chosen, const Tensor* values, Tensor& y) const {
  uint32_t operands = 0;
  for (uint32_t rest = chosen; rest != 0; rest &= rest - 1) {
    const Step& step = steps[__builtin_ctz(rest)];
    for (const int operand : Span(step.operands, step.operand_count)) operands |= 1U << operand;
  }
  operands &= ~(chosen << input_count);
  const Axes axes(y.shape(), values, operands);
  const int last = axes.dims.rank() - 1;
  const int64_t width = axes.dims[last];
  const auto along_row = static_cast<uint32_t>(axes.varying[last]);
  // Short rows, such as a pixel's channels, are taken several at a time. An operand that varies only along
  // the rows, or only across them, is then spread out into a buffer of its own.
  uint32_t spread = along_row ^ static_cast<uint32_t>(axes.varying[last - 1]);
  const int64_t capacity = block_length(buffer_count + __builtin_popcount(last > 1 ? spread : 0));
  const int64_t most_rows = clamp(capacity / width, 1, axes.dims[last - 1]);
  if (most_rows == 1) spread = 0;

  workers.run_ranges(
      y.count(), round_up(kElementGrain, min(width, capacity)), [&](int64_t begin, int64_t end) {
        Block block;
        block.repeating = operands & ~along_row & ~spread;
        block.capacity = capacity;
        // What each spread buffer holds, so that a row which repeats is copied out once.
        const char* held[kMostValues] = {};
        Shape position = position_of(begin, axes.dims);
        while (begin < end) {
          const int64_t rows =
              width <= capacity ? min(most_rows, axes.dims[last - 1] - position[last - 1]) : 1;
          const int64_t count = min(min(rows * width - position[last], capacity), end - begin);
          float* buffer = block.room + buffer_count * capacity;
          for (uint32_t rest = operands; rest != 0; rest &= rest - 1) {
            const int value = __builtin_ctz(rest);
            const size_t size = size_of(values[value].type());
            const char* data = values[value].data() + axes.offset(position, value) * size;
            block.values[value] = data;
            if ((spread >> value & 1) == 0) continue;
            const bool is_row = (along_row >> value & 1) != 0;
            for (int64_t row = 0; held[value] != data && row < (is_row ? most_rows : rows); ++row) {
              char* to = reinterpret_cast<char*>(buffer) + row * width * size;
              is_row ? copy_bytes(to, data, width * size) : fill(to, width, data + row * size, size);
            }
            held[value] = data;
            block.values[value] = buffer;
            buffer += capacity;
          }
          block.run(*this, chosen, y.data() + begin * size_of(y.type()), count);
          begin += count;
          position[last] += count;
          for (int axis = last; axis > 0 && position[axis] >= axes.dims[axis]; --axis) {
            position[axis - 1] += position[axis] / axes.dims[axis];
            position[axis] = 0;
          }
        }
      });
}

// The kernel's parameters hold the chain's address.
UnaryKernel Chain::as_unary() const {
  UnaryKernel kernel;
  const void* self = this;
  static_assert(sizeof(self) <= sizeof(kernel.parameters));
  copy_bytes(kernel.parameters, static_cast<const void*>(&self), sizeof(self));
  kernel.row = [](const void* x, void* y, size_t count, const float* parameters) {
    const void* address = nullptr;
    copy_bytes(static_cast<void*>(&address), parameters, sizeof(address));
    const Chain& chain = *static_cast<const Chain*>(address);
    Block block;
    block.repeating = (1U << chain.input_count) - 2;
    block.capacity = block_length(chain.buffer_count);
    for (int input = 1; input < chain.input_count; ++input) block.values[input] = &chain.numbers[input];
    for (size_t at = 0; at < count; at += block.capacity) {
      block.values[0] = static_cast<const float*>(x) + at;
      block.run(chain, (1U << chain.step_count) - 1, static_cast<float*>(y) + at,
                min<size_t>(count - at, block.capacity));
    }
  };
  return kernel;
}

}  // namespace whittle
