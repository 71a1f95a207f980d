// TfIdfVectorizer: counts the n-grams of a vocabulary in rows of tokens.
#include "ops/framework/operator.hpp"
#include "ops/shared/lookup.hpp"
#include "ops/shared/pacer.hpp"

#include CC_DOMAIN(ops_ngrams)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_ngrams);
namespace {

enum class Weighting : uint8_t { tf, idf, tfidf };

struct Vectorizer {
  // From an n-gram to its column of the output.
  KeyTable columns;
  int64_t width = 0;
  int64_t shortest = 0;
  int64_t longest = 0;
  int64_t most_skipped = 0;
  Weighting weighting = Weighting::tf;
  // Indexed by output column, as in onnxruntime and ONNX's reference, though the specification orders the
  // weights like the pool.
  Span<const float> weights = {};
};

Status read_vocabulary(const Node& node, const Tensor& pool, Vectorizer& vectorizer) {
  const Ints starts = node.get_ints("ngram_counts");
  const Ints columns = node.get_ints("ngram_indexes");
  for (const int64_t column : columns) {
    REQUIRE(column >= 0 && column < kMaxElements, "attribute 'ngram_indexes' is out of range");
    vectorizer.width = max(vectorizer.width, column + 1);
  }
  const auto lengths = static_cast<int64_t>(starts.size());
  size_t next = 0;
  for (int64_t length = 1; length <= lengths; ++length) {
    const int64_t begin = starts[length - 1];
    const int64_t end = length < lengths ? starts[length] : pool.count();
    REQUIRE(begin >= 0 && begin <= end && end <= pool.count() && (end - begin) % length == 0,
            "attribute 'ngram_counts' does not fit the pool");
    for (int64_t start = begin; start < end; start += length) {
      REQUIRE(next < columns.size(), "attribute 'ngram_indexes' is too short");
      vectorizer.columns.put({&pool, start, length}, columns[next++]);
    }
  }
  vectorizer.longest = min(vectorizer.longest, lengths);
  return {};
}

void count_row(const Vectorizer& vectorizer, const Tensor& x, int64_t first, int64_t tokens, float* y,
               Pacer& pacer) {
  for (int64_t length = vectorizer.shortest; length <= vectorizer.longest; ++length) {
    const int64_t most_skipped = length == 1 ? 0 : vectorizer.most_skipped;
    for (int64_t step = 1; step - 1 <= most_skipped && (length - 1) * step < tokens; ++step) {
      for (int64_t start = 0; start + (length - 1) * step < tokens; ++start) {
        const Key gram{&x, first + start, length, step};
        if (pacer.stop(gram.cost())) return;
        const int64_t column = vectorizer.columns.find(gram);
        if (column != KeyTable::kMissing)
          y[column] = vectorizer.weighting == Weighting::idf ? 1 : y[column] + 1;
      }
    }
  }
  if (vectorizer.weighting == Weighting::tf || vectorizer.weights.empty()) return;
  for (int64_t column = 0; column < vectorizer.width; ++column) y[column] *= vectorizer.weights[column];
}

Status vectorize(Call& call, const Vectorizer& vectorizer) {
  const Tensor& x = call.in(0);
  REQUIRE(x.rank() <= 2, "the input may have at most two axes");
  TRY(call.allocate(0, x.rank() == 2 ? Shape{x.dim(0), vectorizer.width} : Shape{vectorizer.width}));
  Tensor& y = call.out();
  zero_bytes(y.data(), y.bytes());
  const int64_t tokens = x.shape().back();
  Pacer pacer(call.workers());
  for (int64_t row = 0; row * tokens < x.count() && !pacer.stop(vectorizer.longest); ++row) {
    count_row(vectorizer, x, row * tokens, tokens, y.data<float>() + row * vectorizer.width, pacer);
  }
  return {};
}

}  // namespace

WHITTLE_OPERATOR(onnx, TfIdfVectorizer, 9, "A:f", kCostly) {
  const bool text = op.type() == DType::string;
  REQUIRE(text || op.type() == DType::i32 || op.type() == DType::i64, "input 0 cannot be %s",
          name_of(op.type()));
  const char* pool_name = text ? "pool_strings" : "pool_int64s";
  const Tensor* pool = attribute_elements(op, pool_name);
  REQUIRE(pool != nullptr && pool->type() == (text ? DType::string : DType::i64), "attribute '%s' is missing",
          pool_name);

  Vectorizer vectorizer{};
  TRY(vectorizer.columns.reserve(op.region(), pool->count()));
  TRY(op.require_int("min_gram_length", vectorizer.shortest));
  TRY(op.require_int("max_gram_length", vectorizer.longest));
  TRY(op.require_int("max_skip_count", vectorizer.most_skipped));
  REQUIRE(
      vectorizer.shortest > 0 && vectorizer.shortest <= vectorizer.longest && vectorizer.most_skipped >= 0,
      "the lengths or the skip count are out of range");
  TRY(op.get_choice("mode", "TF|IDF|TFIDF", vectorizer.weighting));
  TRY(read_vocabulary(op.node(), *pool, vectorizer));
  vectorizer.weights = op.node().get_floats("weights");
  REQUIRE(vectorizer.weights.empty() || vectorizer.weights.size() >= static_cast<uint64_t>(vectorizer.width),
          "attribute 'weights' is too short");
  return op.bind([vectorizer](Call& call) { return vectorize(call, vectorizer); });
}

}  // namespace whittle
