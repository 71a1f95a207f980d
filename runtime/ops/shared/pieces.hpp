// Joins tensors along an axis and cuts them apart, for tensor, sequence and loop operators alike.
#pragma once

#include "ops/framework/call.hpp"

namespace whittle {

using PieceAt = FunctionRef<const Tensor&(size_t index)>;

// Sets an output to `count` pieces, at least one, laid end to end along `axis`. With `stack` the axis is a
// new one.
Status join_pieces(const Call& call, size_t output, size_t count, PieceAt piece_at, int64_t axis, bool stack);

// Fills the allocated `piece` from `whole`, starting at `start` along `axis`. The piece may lack that axis.
void cut_piece(Workers workers, const Tensor& whole, int axis, int64_t start, Tensor& piece);
// The reverse of cut_piece(): copies `piece` into `whole`.
void paste_piece(Workers workers, const Tensor& piece, int axis, int64_t start, Tensor& whole);

// Fails unless the i32 or i64 `lengths` are not negative and add up to `total`.
Status check_lengths(const Tensor& lengths, int64_t total);

}  // namespace whittle
