// The register tile that multiplies bytes as they are. Both operands keep their zero points, whose shares are
// taken from the sums: sum((a - za)(b - zb)) = sum(a b) - za sum(b - zb) - zb sum(a).
#include "kernels/simd/byte_dots.hpp"
#include "kernels/simd/integer_gemm.hpp"
#include "kernels/simd/integer_rows.hpp"

namespace whittle {
namespace {

#ifdef WHITTLE_DOTS

// With 32 registers a tile is two panels wide.
constexpr int kDotPanels = HWY_TARGET == HWY_AVX2 ? 1 : 2;
#if defined(WHITTLE_EXACT_DOTS) || HWY_TARGET == HWY_AVX3
constexpr int kDotRows = 6;
#else
constexpr int kDotRows = 4;
#endif
#ifdef __ARM_FEATURE_MATMUL_INT8
constexpr int kDotDepth = 8;
#else
constexpr int kDotDepth = 4;
#endif
// The rows whose sums are written together.
constexpr int64_t kGroupRows = IntegerBlock::kRowStep;
constexpr int64_t kGroupWords = kGroupRows * kSpan;
constexpr int64_t kVectorBytes = int64_t{4} * kLanes;

WHITTLE_INLINE Words load_quads(const uint8_t* from) {
  return hn::BitCast(kI32, hn::LoadU(hn::Repartition<uint8_t, decltype(kI32)>(), from));
}

// Each run is one copy of half a vector, as in a grouped convolution or on an image of three channels.
// Returns false if that would read past the operand.
WHITTLE_INLINE bool copy_short_runs(const ByteRows rows) {
  constexpr hn::Half<hn::Repartition<uint8_t, decltype(kI32)>> kRun;
  int64_t farthest = 0;
  for (int64_t run = 0; run < rows.run_count; ++run) farthest = max(farthest, rows.runs[run]);
  if ((rows.rows - 1) * rows.from_stride + farthest + kSpan > rows.end - rows.from) return false;
  const auto flip = hn::Set(kRun, rows.code.flip);
  for (int64_t row = 0; row < rows.rows; ++row) {
    const uint8_t* const from = rows.from + row * rows.from_stride;
    uint8_t* to = static_cast<uint8_t*>(rows.to) + row * rows.to_stride;
    for (int64_t run = 0; run < rows.run_count; ++run, to += rows.run_length)
      hn::StoreU(hn::LoadU(kRun, from + rows.runs[run]) ^ flip, kRun, to);
    __builtin_memset(to, 0, 8);
  }
  return true;
}

void copy_byte_rows(const ByteRows& rows) {
  if (rows.run_length <= kSpan && rows.run_count > 1 && copy_short_runs(rows)) return;
  const Words flip = splat_byte(rows.code.flip);
  copy_runs<uint8_t, kVectorBytes>(rows,
                                   [&](const uint8_t* from, uint8_t* to) __attribute__((always_inline)) {
                                     constexpr hn::Repartition<uint8_t, decltype(kI32)> kBytes;
                                     hn::StoreU(hn::BitCast(kBytes, load_quads(from) ^ flip), kBytes, to);
                                   });
}

void sum_byte_rows(const IntegerBlock& block) {
  const auto* left = static_cast<const uint8_t*>(block.left);
  for (int64_t row = 0; row < block.rows; ++row, left += block.depth) {
    Words sums = splat_word(0);
    int64_t at = 0;
    for (; at + kVectorBytes <= block.depth; at += kVectorBytes)
      add_dots(sums, load_quads(left + at), splat_byte(1));
    if (at < block.depth) {
      const Floats rest = load_some(reinterpret_cast<const float*>(left + at), (block.depth - at) / 4);
      add_dots(sums, hn::BitCast(kI32, rest), splat_byte(1));
    }
    block.row_terms[row] = hn::GetLane(hn::SumOfLanes(kI32, sums));
  }
}

bool finish_dot_panel(int32_t* panel, int64_t depth) {
  RowDots sums(panel + kSpan);
  Words too_large = splat_word(0);
  int32_t* const quads = panel + kPanelHeadRows * kSpan;
  int32_t* const end = quads + depth / 4 * kSpan;
  for (const int32_t* at = quads; at != end; at += kSpan) {
    sums.add({splat_byte(1), splat_byte(1)}, load_row(at));
#ifndef WHITTLE_EXACT_DOTS
    // 255 times 128 fits in 16 bits. Quantizers that are told to reduce the range give such weights.
    WHITTLE_UNROLL for (int64_t lane = 0; lane < kSpan; lane += kLanes) {
      const auto pairs =
          WHITTLE_X86(abs_epi16)(WHITTLE_X86(maddubs_epi16)(splat_byte(1).raw, load(at + lane).raw));
      too_large |= Words{WHITTLE_X86(subs_epu16)(pairs, WHITTLE_X86(set1_epi16)(128))};
    }
#endif
  }
  store(sums.total(), panel + kSpan);
#ifdef __ARM_FEATURE_MATMUL_INT8
  // The instruction takes two quads of each of two columns.
  for (int32_t* at = quads; at != end; at += 2 * kSpan) {
    const WordRow near = load_row(at);
    const WordRow far = load_row(at + kSpan);
    store(
        WordRow{hn::InterleaveLower(near.first, far.first), hn::InterleaveUpper(kI32, near.first, far.first)},
        at);
    store(WordRow{hn::InterleaveLower(near.second, far.second),
                  hn::InterleaveUpper(kI32, near.second, far.second)},
          at + kSpan);
  }
#endif
  return hn::AllTrue(kI32, too_large == splat_word(0));
}

// The operands of a tile.
struct DotOperands {
  const uint8_t* left;
  // A tile that overhangs reads the last of these again.
  int64_t rows;
  int64_t depth;
  const int32_t* quads;
  int64_t panel_words;
  // What each column's sums start from.
  const int32_t* start;
  // A line is prefetched from here on with each step.
  const char* ahead;
};

// Writes each panel's sums kGroupWords apart.
template <int Rows, int Panels>
WHITTLE_INLINE void multiply_dot_tile(const DotOperands& given, int32_t* to) {
  constexpr int kVectors = 2 * Panels;
  const uint8_t* lefts[Rows];
  WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) lefts[row] =
      given.left + min<int64_t>(row, given.rows - 1) * given.depth;
  const int32_t* quads = given.quads;
  const auto place = [&](int row, int vector) {
    return to + vector / 2 * kGroupWords + row * kSpan + vector % 2 * kLanes;
  };
  int64_t k = 0;
#ifdef __ARM_FEATURE_MATMUL_INT8
  // A vector of sums holds two columns of each of two rows.
  constexpr int kPairs = (Rows + 1) / 2;
  int32x4_t sums[kPairs][2 * kVectors];
  WHITTLE_UNROLL for (int pair = 0; pair < kPairs; ++pair) {
    WHITTLE_UNROLL for (int part = 0; part < 2 * kVectors; ++part) sums[pair][part] =
        vcombine_s32(vld1_s32(given.start + 2 * part), vld1_s32(given.start + 2 * part));
  }
  do {
    __builtin_prefetch(given.ahead + k * (kCacheLine / kDotDepth), 0, 2);
    int8x16_t bytes[kPairs];
    WHITTLE_UNROLL for (int pair = 0; pair < kPairs; ++pair) bytes[pair] = vreinterpretq_s8_u8(
        vcombine_u8(vld1_u8(lefts[2 * pair] + k), vld1_u8(lefts[min(2 * pair + 1, Rows - 1)] + k)));
    WHITTLE_UNROLL for (int part = 0; part < 2 * kVectors; ++part) {
      const int8x16_t weights =
          vreinterpretq_s8_s32(vld1q_s32(quads + part / 4 * given.panel_words + part % 4 * kLanes));
      WHITTLE_UNROLL for (int pair = 0; pair < kPairs; ++pair) sums[pair][part] =
          vmmlaq_s32(sums[pair][part], bytes[pair], weights);
    }
    quads += 2 * kSpan;
  } while ((k += kDotDepth) < given.depth);
  WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) {
    const auto half = [&](int part) {
      return row % 2 == 0 ? vget_low_s32(sums[row / 2][part]) : vget_high_s32(sums[row / 2][part]);
    };
    WHITTLE_UNROLL for (int vector = 0; vector < kVectors; ++vector)
        vst1q_s32(place(row, vector), vcombine_s32(half(2 * vector), half(2 * vector + 1)));
  }
#else
  Words sums[Rows][kVectors];
  WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) {
    WHITTLE_UNROLL for (int vector = 0; vector < kVectors; ++vector) sums[row][vector] =
        load(given.start + vector * kLanes);
  }
  const int64_t depth = given.depth;
  const int64_t panel_words = given.panel_words;
  const char* ahead = given.ahead;
  do {
    __builtin_prefetch(ahead, 0, 2);
    Words weights[kVectors];
    WHITTLE_UNROLL for (int vector = 0; vector < kVectors; ++vector) weights[vector] =
        load(quads + vector / 2 * panel_words + vector % 2 * kLanes);
    WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) {
      const Words bytes = splat_from(lefts[row] + k);
      WHITTLE_UNROLL for (int vector = 0; vector < kVectors; ++vector)
          add_dots(sums[row][vector], bytes, weights[vector]);
    }
    quads += kSpan;
    ahead += kCacheLine;
  } while ((k += kDotDepth) < depth);
  WHITTLE_UNROLL for (int row = 0; row < Rows; ++row) {
    WHITTLE_UNROLL for (int vector = 0; vector < kVectors; ++vector)
        store(sums[row][vector], place(row, vector));
  }
#endif
}

// Multiplies all the rows by the panels at `panels`, which start at this column of the block.
template <int Panels>
[[gnu::noinline]] void multiply_dot_panels(const IntegerBlock& block, const int32_t* panels, int64_t column) {
  alignas(kCacheLine) int32_t sums[Panels * kGroupWords];
  alignas(kCacheLine) int32_t start[Panels * kSpan];
  const int64_t depth = block.depth;
  const int64_t panel_words = (kPanelHeadRows + depth / 4) * kSpan;
  const int32_t* const bias = block.output.bias;
  WHITTLE_UNROLL for (int64_t lane = 0; lane < Panels * kSpan; lane += kLanes) {
    const Words share =
        splat_word(block.left_zero) * load(panels + lane / kSpan * panel_words + kSpan + lane % kSpan);
    store((bias != nullptr ? load(bias + block.column + column + lane) : splat_word(0)) - share,
          start + lane);
  }
  DotOperands tile{nullptr, 0, depth, panels + kPanelHeadRows * kSpan, panel_words, start, nullptr};
  // The first tiles share the prefetching of the next panels. The others ask for what is there already.
  const char* ahead = reinterpret_cast<const char*>(panels + Panels * panel_words);
  const char* const ahead_end = ahead + Panels * panel_words * sizeof(int32_t);

  for (int64_t first = 0; first < block.rows; first += kGroupRows) {
    const int64_t rows = min(block.rows - first, kGroupRows);
    for (int64_t row = 0; row < rows;) {
      tile.left = static_cast<const uint8_t*>(block.left) + (first + row) * depth;
      tile.rows = rows - row;
      tile.ahead = ahead < ahead_end ? ahead : reinterpret_cast<const char*>(panels);
      ahead += depth / kDotDepth * kCacheLine;
      // A lone row is common: a fully connected layer's, or the last pixel of a 7x7 image.
      if (tile.rows * 3 <= kDotRows) {
        multiply_dot_tile<1, Panels>(tile, sums + row * kSpan);
        ++row;
      } else {
        multiply_dot_tile<kDotRows, Panels>(tile, sums + row * kSpan);
        row += kDotRows;
      }
    }
    for (int64_t panel = 0; panel < Panels; ++panel) {
      int32_t* const own = sums + panel * kGroupWords;
      for (int64_t row = 0; block.row_terms != nullptr && row < rows; ++row) {
        const WordRow zeros = load_row(panels + panel * panel_words);
        const WordRow sum = load_row(own + row * kSpan);
        const Words term = splat_word(block.row_terms[first + row]);
        store(WordRow{sum.first - zeros.first * term, sum.second - zeros.second * term}, own + row * kSpan);
      }
      const int64_t at = column + panel * kSpan;
      block.write(block.output, own, block.row + first, rows, block.column + at, block.columns - at);
    }
  }
}

void multiply_dots(const IntegerBlock& block) {
  const auto panels = [&](int64_t column) {
    return block.panels + column * (kPanelHeadRows + block.depth / 4);
  };
  int64_t column = 0;
  for (; block.columns - column > (kDotPanels - 1) * kSpan; column += kDotPanels * kSpan)
    multiply_dot_panels<kDotPanels>(block, panels(column), column);
  if (column < block.columns) multiply_dot_panels<1>(block, panels(column), column);
}

constexpr DotTile kDotTile = {
    {copy_byte_rows, sum_byte_rows, multiply_dots}, finish_dot_panel, kDotFlip, kDotDepth, kDotRows};
#else
constexpr DotTile kDotTile = {{}, nullptr, 0, 4, 1};
#endif

}  // namespace

template <Isa Target>
DotTile DotKernels<Target>::tile() {
  return kDotTile;
}

template struct DotKernels<kTarget>;

}  // namespace whittle
