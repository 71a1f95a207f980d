#include "kernels/compact_matrix.hpp"

#include <cstdlib>

#include "kernels/narrow.hpp"

namespace whittle {
namespace {

bool follows_blocks(const MatrixSource& source) {
  for (int64_t k = 0; source.groups != nullptr && k < source.depth; ++k) {
    if (source.groups[k] != k / source.block) return false;
  }
  return true;
}

// How many blocks the groups fill. They may differ in size, and then make up to twice as many.
int64_t count_blocks(const MatrixSource& source) {
  const int64_t groups = ceil_div(source.depth, source.block);
  if (source.groups == nullptr) return groups;
  auto* sizes = static_cast<int32_t*>(std::calloc(groups, sizeof(int32_t)));
  if (sizes == nullptr) return 2 * groups;
  int64_t blocks = 0;
  for (int64_t k = 0; k < source.depth; ++k) blocks += sizes[source.groups[k]]++ % source.block == 0 ? 1 : 0;
  std::free(sizes);
  return blocks;
}

}  // namespace

uint32_t NumberGrid::zero_code() const {
  return type == DType::i8 ? 128 : type == DType::i4 ? 8 : type == DType::i2 ? 2 : 0;
}

uint32_t NumberGrid::code(int64_t at) const {
  if (bits == 16) return static_cast<const uint16_t*>(data)[at];
  const int64_t position = (high_first ? at ^ 1 : at) * bits;
  const int width = sub_byte_bits(type) != 0 ? sub_byte_bits(type) : bits;
  return (static_cast<const uint8_t*>(data)[position >> 3] >> (position & 7) & ((1U << width) - 1)) ^
         zero_code();
}

void NumberGrid::dequantize(int64_t first, int64_t count, float zero, float scale, float* to) const {
  const auto* bytes = static_cast<const uint8_t*>(data);
  const uint32_t mask = (1U << (sub_byte_bits(type) != 0 ? sub_byte_bits(type) : bits)) - 1;
  const uint32_t flip = zero_code();
  const int64_t swap = high_first ? 1 : 0;
  for (int64_t at = 0, step = bits; at < count; ++at) {
    const int64_t position = ((first + at) ^ swap) * step;
    const auto given = static_cast<int32_t>((bytes[position >> 3] >> (position & 7) & mask) ^ flip);
    to[at] = (static_cast<float>(given) - zero) * scale;
  }
}

float NumberGrid::number(int64_t at) const {
  if (type == DType::f32) return static_cast<const float*>(data)[at];
  if (!is_half(type)) return static_cast<float>(code(at));
  return type == DType::f16 ? decode_f16(code(at)) : decode_bf16(code(at));
}

CompactMatrix::CompactMatrix(const MatrixSource& source, int64_t width)
    : depth(source.depth), columns(source.columns), width_(width), bits_(bits_of(source.encoding)) {
  // The kernels take 16-bit floats two rows at a time, which is as many as a word would hold.
  const int64_t step = max(int64_t{32} / bits_, source.depth_step);
  const bool scaled = has_scales(source.encoding);
  reorders_ = scaled && source.block < depth && (!follows_blocks(source) || source.block % step != 0);
  layout.depth = round_up(depth, step);
  layout.block = scaled ? min(round_up(source.block, step), layout.depth) : layout.depth;
  if (reorders_) layout.depth = count_blocks(source) * layout.block;
  const DType zeros = source.zeros.type;
  layout.zero_size = source.zeros.data == nullptr ? 0 : zeros == DType::f32 || is_half(zeros) ? 4 : 1;
  layout.zero = source.zero;
  layout.table = source.table;
  const int64_t heads = scaled ? ceil_div(layout.depth, layout.block) * (4 + layout.zero_size) : 0;
  layout.panel_bytes = round_up(width * (heads + layout.depth * bits_ / 8), 4);
}

int64_t CompactMatrix::table_bytes() const {
  return reorders_ ? 4 * (layout.depth + 2 * (layout.depth / layout.block)) : 0;
}

// Puts each row into the block that its group is filling, and opens a new block when that is full.
// `block_groups` receives each block's group, and has as much room again for each group's next place.
void CompactMatrix::order_rows(const MatrixSource& source, int32_t* order, int32_t* block_groups) const {
  const int64_t blocks = layout.depth / layout.block;
  int32_t* next_places = block_groups + blocks;
  zero_bytes(block_groups, 2 * blocks * sizeof(int32_t));
  for (int64_t k = 0; k < layout.depth; ++k) order[k] = -1;
  for (int64_t k = 0, opened = 0; k < depth; ++k) {
    const int64_t group = source.groups != nullptr ? source.groups[k] : k / source.block;
    int32_t& place = next_places[group];
    if (place % layout.block == 0) {
      block_groups[opened] = static_cast<int32_t>(group);
      place = static_cast<int32_t>(opened++ * layout.block);
    }
    order[place++] = static_cast<int32_t>(k);
  }
}

uint8_t* CompactMatrix::pack_head(const MatrixSource& source, int64_t group, int64_t first_column,
                                  uint8_t* to) const {
  uint8_t* zeros = to + width_ * sizeof(float);
  for (int64_t lane = 0; lane < width_; ++lane) {
    const int64_t column = min(first_column + lane, columns - 1);
    const float scale = source.scales.number(source.scales.index(group, column));
    copy_bytes(to + lane * sizeof(float), &scale, sizeof(float));
    if (layout.zero_size == 0) continue;
    const float zero = source.zeros.number(source.zeros.index(group, column));
    if (layout.zero_size == 1) {
      zeros[lane] = static_cast<uint8_t>(zero);
    } else {
      copy_bytes(zeros + lane * sizeof(float), &zero, sizeof(float));
    }
  }
  return zeros + width_ * layout.zero_size;
}

// Writes a word for each column of a panel, with its codes from packed row `k` on.
void CompactMatrix::pack_words(const MatrixSource& source, int64_t k, int64_t first_column,
                               uint8_t* to) const {
  const NumberGrid codes = source.codes;
  const int bits = bits_;
  const int count = 32 / bits;
  const int64_t last = min(first_column + width_, columns) - 1;
  const bool in_words = !reorders_ && k + count <= depth && codes.row_stride == 1 && codes.bits == bits &&
                        codes.type == DType::u8;
  for (int64_t column = first_column, end = column + width_; column < end; ++column, to += sizeof(uint32_t)) {
    uint32_t word = 0;
    if (const int64_t position = codes.index(k, min(column, last)) * bits; in_words && (position & 7) == 0) {
      copy_bytes(&word, static_cast<const uint8_t*>(codes.data) + (position >> 3), sizeof(word));
      if (codes.high_first) word = (word & 0x0f0f0f0f) << 4 | (word >> 4 & 0x0f0f0f0f);
    } else {
      for (int step = 0; step < count; ++step) {
        const int64_t row = reorders_ ? order_[k + step] : k + step;
        if (row >= 0 && row < depth) word |= codes.code(codes.index(row, min(column, last))) << (step * bits);
      }
    }
    copy_bytes(to, &word, sizeof(word));
  }
}

// A panel that overhangs repeats the last column.
void CompactMatrix::pack(const MatrixSource& source, uint8_t* memory) {
  panels_ = memory;
  auto* order = reinterpret_cast<int32_t*>(memory + bytes() - table_bytes());
  if (reorders_) {
    order_rows(source, order, order + layout.depth);
    order_ = order;
  }
  for (int64_t first = 0; first < columns; first += width_, memory += layout.panel_bytes) {
    const auto column = [&](int64_t lane) { return min(first + lane, columns - 1); };
    if (!has_scales(source.encoding)) {
      auto* to = reinterpret_cast<uint16_t*>(memory);
      const auto* from = static_cast<const uint16_t*>(source.codes.data);
      const bool in_rows = source.codes.column_stride == 1 && first + width_ <= columns;
      for (int64_t k = 0; k < layout.depth; ++k, to += width_) {
        if (in_rows && k < depth) {
          copy_bytes(to, from + source.codes.index(k, first), width_ * sizeof(uint16_t));
          continue;
        }
        for (int64_t lane = 0; lane < width_; ++lane)
          to[lane] = k < depth ? from[source.codes.index(k, column(lane))] : 0;
      }
      continue;
    }
    uint8_t* to = memory;
    for (int64_t block = 0, k = 0; k < layout.depth; ++block) {
      to = pack_head(source, reorders_ ? order[layout.depth + block] : block, first, to);
      for (const int64_t end = min(k + layout.block, layout.depth); k < end; k += 32 / bits_) {
        pack_words(source, k, first, to);
        to += width_ * sizeof(uint32_t);
      }
    }
  }
}

void CompactMatrix::arrange(const float* row, float* arranged) const {
  for (int64_t k = 0; k < layout.depth; ++k) {
    const int64_t from = order_ != nullptr ? order_[k] : k;
    arranged[k] = from >= 0 && from < depth ? row[from] : 0;
  }
}

void CompactMatrix::read_column(int64_t column, float* weights) const {
  const int64_t lane = column % width_;
  const uint8_t* at = panel(column);
  for (int64_t k = 0; k < depth;) {
    float scale = 0;
    copy_bytes(&scale, at + lane * sizeof(float), sizeof(float));
    at += width_ * sizeof(float);
    const float zero = layout.zero_size == 0 ? layout.zero : static_cast<float>(at[lane]);
    at += width_ * layout.zero_size;
    for (const int64_t end = min(k + layout.block, depth); k < end; at += width_ * sizeof(uint32_t)) {
      uint32_t word = 0;
      copy_bytes(&word, at + lane * sizeof(word), sizeof(word));
      for (int used = 0; used < 32 && k < end; used += bits_, word >>= bits_)
        weights[k++] = (static_cast<float>(word & ((1U << bits_) - 1)) - zero) * scale;
    }
  }
}

}  // namespace whittle
