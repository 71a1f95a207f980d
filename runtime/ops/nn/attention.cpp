// The standard's scaled dot-product attention, with its caches, masks and groups of heads.
#include <cmath>
#include <limits>

#include "kernels/simd/normalize.hpp"
#include "kernels/simd/rows.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/direct_attention.hpp"
#include "ops/shared/growing_cache.hpp"
#include "ops/shared/leniency.hpp"

#include CC_DOMAIN(ops_attention)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_attention);
namespace {

enum Input : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kKeyCounts };
enum Output : uint8_t { kResult, kPresentKey, kPresentValue, kScores };
// The values of qk_matmul_output_mode.
enum class Stage : uint8_t { product, capped, masked, softmax };

struct Attributes {
  int64_t query_heads = 0;
  int64_t key_heads = 0;
  // NaN stands for the default, which depends on the head size.
  float scale = 0;
  float softcap = 0;
  bool causal = false;
  Stage reported = Stage::product;
};

// What makes generation fast, for a node that has a cache.
struct Generation {
  DirectAttention direct;
  GrowingCache caches[2] = {};
};
constexpr bool kGenerates = CC_KEPT(ops_attention, "Attention.cache");

// A tensor of rank 3 or 4 seen as [batch, heads, positions, size].
struct Heads {
  Tensor tensor;
  Shape dims;
  Shape strides;

  Status view(const Tensor& source, int64_t heads) {
    tensor = source;
    dims = source.shape();
    if (dims.rank() == 4) {
      REQUIRE(heads == 0 || heads == dims[1], "shape %s does not have the stated number of heads",
              dims.text().chars);
      strides = dims.strides();
      return {};
    }
    REQUIRE(dims.rank() == 3 && heads > 0 && heads <= INT32_MAX && dims[2] % heads == 0,
            "shape %s cannot be split into heads", dims.text().chars);
    strides = {dims[1] * dims[2], dims[2] / heads, dims[2], 1};
    dims = {dims[0], heads, dims[1], dims[2] / heads};
    return dims.check();
  }
  int64_t start(int64_t sample, int64_t head, int64_t position = 0) const {
    return sample * strides[0] + head * strides[1] + position * strides[2];
  }
};

// Prepends the cached keys or values to `heads`, and also gives the result as an output if that is wanted.
Status extend_cache(Call& call, const Generation* generation, size_t part, Heads& heads) {
  const Tensor& past = call.peek(kPastKey + part);
  const size_t output = kPresentKey + part;
  if (!past.present() && !call.wants(output)) return {};
  Shape dims = heads.dims;
  const int64_t seen = past.present() ? past.shape().back(1) : 0;
  dims[2] = seen;
  REQUIRE(!past.present() || past.shape() == dims, "a past of shape %s does not fit %s",
          past.shape().text().chars, heads.dims.text().chars);
  dims[2] += heads.dims[2];
  const DType type = heads.tensor.type();
  const auto size = static_cast<int64_t>(size_of(type));
  Tensor whole;
  Shape strides = dims.strides();
  if (kGenerates && generation != nullptr && call.wants(output)) {
    Lanes lanes;
    TRY(generation->caches[part].extend(call, kPastKey + part, output, dims, 2, lanes));
    whole = Tensor(type, dims, lanes.data);
    strides[1] = lanes.stride / size;
    strides[0] = strides[1] * dims[1];
  } else {
    TRY(call.wants(output) ? call.allocate(output, dims) : whole.allocate(call.run().memory, type, dims));
    if (call.wants(output)) whole = call.out(output);
    if (seen > 0) {
      strided_copy(call.workers(), size, past.shape(), past.settle().data(), past.shape().strides(),
                   whole.data(), strides);
    }
  }
  strided_copy(call.workers(), size, heads.dims, heads.tensor.data(), heads.strides,
               whole.data() + seen * dims[3] * size, strides);
  heads = {whole, dims, strides};
  return {};
}

// The operands of one run.
struct Problem {
  Heads query;
  Heads key;
  Heads value;
  Heads result;
  int64_t past = 0;
  Shape mask_strides;
  // Keys past this are masked.
  int64_t mask_length = 0;

  Status read(Call& call, const Attributes& attributes, const Generation* generation) {
    TRY(query.view(call.in(kQuery), attributes.query_heads));
    TRY(key.view(call.in(kKey), attributes.key_heads));
    TRY(value.view(call.in(kValue), attributes.key_heads));
    past = -key.dims[2];
    TRY(extend_cache(call, generation, 0, key));
    TRY(extend_cache(call, generation, 1, value));
    past += key.dims[2];
    const Shape& q = query.dims;
    const Shape& k = key.dims;
    REQUIRE(q[0] == k[0] && k[1] > 0 && q[1] % k[1] == 0 && q[3] == k[3] &&
                k.slice(0, 3) == value.dims.slice(0, 3),
            "queries %s, keys %s and values %s do not fit", q.text().chars, k.text().chars,
            value.dims.text().chars);
    REQUIRE(!call.has(kKeyCounts) || call.in(kKeyCounts).count() == q[0],
            "it needs a key count for each sample");

    const Shape scores = {q[0], q[1], q[2], k[2]};
    TRY(scores.check());
    mask_length = k[2];
    if (const Tensor& mask = call.in(kMask); mask.present()) {
      if (mask.rank() > 0) mask_length = min(mask_length, mask.shape().back());
      TRY(check_broadcasts_to(mask.shape(), {q[0], q[1], q[2], mask_length}));
      mask_strides = broadcast_strides(mask.shape(), 4);
    }
    if (call.wants(kScores)) TRY(call.allocate(kScores, scores));
    const int64_t size = value.dims[3];
    Shape shape = {q[0], q[1], q[2], size};
    TRY(shape.check());
    if (call.in(kQuery).rank() == 3) shape = {q[0], q[2], q[1] * size};
    TRY(call.allocate(kResult, shape));
    return result.view(call.out(kResult), q[1]);
  }
};

template <class T>
void softmax_in_f64(const T* x, T* y, size_t count) {
  double top = -kInfinity;
  for (size_t i = 0; i < count; ++i) top = max(top, x[i]);
  double sum = 0;
  for (size_t i = 0; i < count; ++i) sum += std::exp(x[i] - top);
  for (size_t i = 0; i < count; ++i) y[i] = static_cast<T>(std::exp(x[i] - top) / sum);
}

template <class T>
class Attention {
 public:
  Attention(const Attributes& attributes, Isa isa, [[maybe_unused]] bool wide_softmax,
            const Generation* generation)
      : attributes_(attributes), multiplier_(isa), generation_(generation) {
    if constexpr (std::is_same_v<T, float>) {
      add_ = WHITTLE_SIMD(isa, RowKernels, add);
      multiply_ = WHITTLE_SIMD(isa, RowKernels, multiply);
      tanh_ = WHITTLE_SIMD(isa, RowKernels, tanh);
      if (!wide_softmax) softmax_ = WHITTLE_SIMD(isa, NormKernels, softmax);
    } else {
      add_ = binary_row<T>([](T a, T b) { return a + b; });
      multiply_ = binary_row<T>([](T a, T b) { return a * b; });
      tanh_ = unary_row<T>([](T x) { return std::tanh(x); });
    }
  }

  Status operator()(Call& call) const {
    Problem p;
    TRY(p.read(call, attributes_, generation_));
    if (p.result.tensor.count() == 0 && (!call.wants(kScores) || call.out(kScores).count() == 0)) return {};
    const Shape& q = p.query.dims;
    const Shape& k = p.key.dims;
    const AttentionSizes sizes{q[0] * q[1], q[1] / k[1], q[2], k[2], k[3], p.value.dims[3]};
    if constexpr (kGenerates && std::is_same_v<T, float>) {
      if (generation_ != nullptr && q[2] <= DirectAttention::kMostQueries)
        return generation_->direct.attend(call, sizes, Steps{*this, call, p});
    }
    return attend<T>(call, multiplier_, sizes, Steps{*this, call, p});
  }

 private:
  struct Steps {
    const Attention& attention;
    const Call& call;
    Problem& p;

    static T* start(Heads& all, int64_t head, int64_t position = 0) {
      return all.tensor.data<T>() + all.start(head / all.dims[1], head % all.dims[1], position);
    }
    StoredHeads stored(int64_t group) const {
      return {{start(p.key, group), p.key.strides[2]},
              {start(p.value, group), p.value.strides[2]},
              0,
              p.key.dims[2]};
    }
    void pack(int64_t group, T* keys, T* values) const {
      const int64_t count = p.key.dims[2];
      attention.multiplier_.pack(start(p.key, group), p.key.dims[3], count, 1, p.key.strides[2], keys);
      attention.multiplier_.pack(start(p.value, group), count, p.value.dims[3], p.value.strides[2], 1,
                                 values);
    }
    Rows<const T> queries(const QueryBlock<T>& block) const {
      return {start(p.query, block.head, block.first), p.query.strides[2]};
    }
    void weigh(const QueryBlock<T>& block, T* scores) const {
      const int64_t heads = p.query.dims[1];
      const int64_t keys = p.key.dims[2];
      for (int64_t row = 0; row < block.rows && keys > 0; ++row)
        attention.weigh(call, p, block.head / heads, block.head % heads, block.first + row,
                        scores + row * keys);
    }
    Rows<T> results(const QueryBlock<T>& block) const {
      return {start(p.result, block.head, block.first), p.result.strides[2]};
    }
  };

  // Turns one query's products with the keys into probabilities.
  void weigh(const Call& call, const Problem& p, int64_t sample, int64_t head, int64_t query, T* row) const {
    const int64_t keys = p.key.dims[2];
    const auto report = [&](Stage stage) {
      if (stage != attributes_.reported || !call.wants(kScores)) return;
      const int64_t at = (sample * p.query.dims[1] + head) * p.query.dims[2] + query;
      copy_bytes(call.out(kScores).data<T>() + at * keys, row, keys * sizeof(T));
    };
    const auto scale = [&](T factor) { multiply_(row, 1, &factor, 0, row, keys); };
    scale(std::isnan(attributes_.scale) ? 1 / std::sqrt(static_cast<T>(max(p.key.dims[3], 1)))
                                        : attributes_.scale);
    report(Stage::product);
    if (attributes_.softcap > 0) {
      scale(T{1} / attributes_.softcap);
      tanh_(row, row, keys, nullptr);
      scale(attributes_.softcap);
    }
    report(Stage::capped);

    int64_t visible = p.mask_length;
    // As in onnxruntime, a lone query over a cache with key counts is the latest token, and sees every key.
    const bool decoding = p.query.dims[2] == 1 && call.has(kKeyCounts);
    if (attributes_.causal && !decoding) visible = min(visible, p.past + query + 1);
    if (call.has(kKeyCounts)) visible = clamp(call.in(kKeyCounts).index(sample), 0, visible);
    const Tensor& mask = call.in(kMask);
    const bool selects = mask.type() == DType::boolean;
    const int64_t at = offset_of(p.mask_strides, {sample, head, query, 0});
    const int64_t step = p.mask_strides.back();
    if (mask.present() && !selects && visible > 0) add_(row, 1, mask.data<T>() + at, step, row, visible);
    const auto hide = [&](T score) {
      for (int64_t i = 0; selects && i < visible; ++i)
        row[i] = mask.data()[at + i * step] != 0 ? row[i] : score;
      for (int64_t i = visible; i < keys; ++i) row[i] = score;
    };
    if (attributes_.reported == Stage::masked) hide(-kInfinity);
    report(Stage::masked);
    // Hidden keys get a finite score, as in onnxruntime, so that a query that may see no key, such as
    // padding, does not give NaN.
    hide(std::numeric_limits<T>::lowest());
    softmax_(row, row, keys);
    report(Stage::softmax);
  }

  Attributes attributes_;
  Multiplier<T> multiplier_;
  const Generation* generation_;
  BinaryRow add_ = nullptr;
  BinaryRow multiply_ = nullptr;
  UnaryRow tanh_ = nullptr;
  void (*softmax_)(const T* x, T* y, size_t count) = softmax_in_f64<T>;
};

}  // namespace

WHITTLE_LOWERING(onnx, Attention) {
  if (op.type(kValue) != op.type()) return op.refuse(Code::not_implemented, "f32 mixed with f64");
  if (op.has(kMask) && op.type(kMask) != DType::boolean) {
    op.node().set_input(op.region(), kMask, op.cast(op.input(kMask), op.type()));
  }
  return {};
}

WHITTLE_OPERATOR(onnx, Attention, 23, "~TTU|ATUl:T|TUT", kCostly, "Cast") {
  const Node& node = op.node();
  const int64_t mode = node.get_int("qk_matmul_output_mode", 0);
  REQUIRE(mode >= 0 && mode <= 3, "attribute 'qk_matmul_output_mode' is out of range");
  REQUIRE(op.has(kPastKey) == op.has(kPastValue), "it needs both past_key and past_value, or neither");
  const Attributes attributes = {.query_heads = node.get_int("q_num_heads", 0),
                                 .key_heads = node.get_int("kv_num_heads", 0),
                                 .scale = node.get_float("scale", NAN),
                                 .softcap = node.get_float("softcap", 0),
                                 .causal = is_one(op, "is_causal"),
                                 .reported = static_cast<Stage>(mode)};
  // A softmax_precision below that of the operands only permits less precision, so it is ignored.
  DType precision = op.type();
  TRY(op.get_type("softmax_precision", precision));
  Generation* generation = nullptr;
  if ((op.has(kPastKey) || op.has(kKeyCounts)) && WHITTLE_FAST(op, ops_attention, "Attention.cache")) {
    generation = op.region().make<Generation>(DirectAttention(op.isa(), false));
    for (GrowingCache& cache : generation->caches) TRY(cache.prepare(op));
  }
  return op.dispatch(kFloats, [&]<class T>() {
    return op.bind(Attention<T>(attributes, op.isa(), precision == DType::f64, generation));
  });
}

}  // namespace whittle
