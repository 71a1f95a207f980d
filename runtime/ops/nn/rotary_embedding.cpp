// Rotates pairs of each head's elements by an angle that depends on the token's position.
#include "ops/framework/operator.hpp"
#include "ops/shared/leniency.hpp"
#include "ops/shared/rotation.hpp"

#include CC_DOMAIN(ops_rotary_embedding)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_rotary_embedding);
namespace {

enum Input : uint8_t { kX, kCosines, kSines, kPositions };

struct Embedding {
  int64_t stated_heads;
  int64_t rotated_size;
  bool interleaved;

  Status operator()(Call& call) const {
    const Tensor& x = call.in(kX);
    const Tensor& cosines = call.in(kCosines);
    const Tensor& positions = call.in(kPositions);
    const bool heads_first = x.rank() == 4;
    REQUIRE(heads_first || (x.rank() == 3 && stated_heads > 0 && x.dim(2) % stated_heads == 0),
            "shape %s cannot be split into heads", x.shape().text().chars);
    const int64_t heads = heads_first ? x.dim(1) : stated_heads;
    const int64_t size = heads_first ? x.dim(3) : x.dim(2) / heads;
    const Shape tokens = {x.dim(0), x.shape().back(1)};
    const int64_t rotated = rotated_size != 0 ? rotated_size : size;
    const int64_t pairs = rotated / 2;
    REQUIRE(rotated >= 0 && rotated <= size && rotated % 2 == 0, "it must rotate an even part of each head");
    REQUIRE(cosines.shape() == call.in(kSines).shape() && cosines.rank() == (positions.present() ? 2 : 3) &&
                cosines.shape().back() == pairs,
            "caches of shapes %s and %s do not fit", cosines.shape().text().chars,
            call.in(kSines).shape().text().chars);
    const Shape angles = positions.present() ? positions.shape() : cosines.shape().slice(0, 2);
    TRY(check_broadcasts_to(angles, tokens));
    for (const int64_t position : positions.ints()) {
      REQUIRE(position >= 0 && position < cosines.dim(0), "a position is outside the caches");
    }
    const Shape strides = broadcast_strides(angles, 2);
    return rotate(call, {x, cosines, call.in(kSines), heads, pairs, interleaved},
                  [&](int64_t sample, int64_t token) {
                    const int64_t at = sample * strides[0] + token * strides[1];
                    return positions.present() ? positions.index(at) : at;
                  });
  }
};

}  // namespace

WHITTLE_OPERATOR(onnx, RotaryEmbedding, 23, "~TTT|l:T") {
  const Embedding embedding = {op.node().get_int("num_heads", 0),
                               op.node().get_int("rotary_embedding_dim", 0), is_one(op, "interleaved")};
  return op.dispatch(Types<float>{}, [&]<class T>() { return op.bind(embedding); });
}

}  // namespace whittle
