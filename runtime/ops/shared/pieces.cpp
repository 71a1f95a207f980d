#include "ops/shared/pieces.hpp"

#include <cinttypes>

#include "kernels/strided.hpp"

namespace whittle {

Status join_pieces(const Call& call, size_t output, size_t count, PieceAt piece_at, int64_t axis,
                   bool stack) {
  // As in onnxruntime, an empty piece may have any shape, so shapes are compared with the first piece that
  // has elements.
  size_t leader = 0;
  while (!stack && leader < count && piece_at(leader).count() == 0) ++leader;
  const Shape& first = piece_at(leader % count).shape();
  int along = 0;
  TRY(resolve_axis(axis, first.rank() + (stack ? 1 : 0), along));
  Shape shape = first;
  int64_t length = 0;
  for (size_t index = 0; index < count; ++index) {
    const Shape& given = piece_at(index).shape();
    if (!stack && along < given.rank()) shape[along] = given[along];
    if (!stack && given.count() == 0 && (along >= given.rank() || shape.count() != 0)) continue;
    REQUIRE(given == shape || (!stack && given.count() == 0), "cannot join shapes %s and %s",
            first.text().chars, given.text().chars);
    length = min(length + (stack ? 1 : given[along]), kMaxElements + 1);
  }
  if (stack) shape.insert(along, 0);
  shape[along] = length;
  TRY(call.allocate(output, shape));

  int64_t start = 0;
  for (size_t index = 0; index < count; ++index) {
    if (piece_at(index).count() == 0) continue;
    paste_piece(call.workers(), piece_at(index), along, start, call.out(output));
    start += stack ? 1 : piece_at(index).dim(along);
  }
  return {};
}

void cut_piece(Workers workers, const Tensor& whole, int axis, int64_t start, Tensor& piece) {
  if (piece.count() == 0) return;
  const Shape& shape = whole.shape();
  const size_t size = size_of(whole.type());
  const int64_t row = piece.shape().count(axis);
  strided_copy(workers, size, {shape.count(0, axis), row},
               whole.data() + start * shape.count(axis + 1) * size, {shape.count(axis), 1}, piece.data(),
               {row, 1});
}

void paste_piece(Workers workers, const Tensor& piece, int axis, int64_t start, Tensor& whole) {
  const Shape& shape = whole.shape();
  const size_t size = size_of(whole.type());
  const int64_t row = piece.shape().count(axis);
  strided_copy(workers, size, {shape.count(0, axis), row}, piece.data(), {row, 1},
               whole.data() + start * shape.count(axis + 1) * size, {shape.count(axis), 1});
}

Status check_lengths(const Tensor& lengths, int64_t total) {
  int64_t rest = total;
  for (int64_t at = 0; at < lengths.count() && rest >= 0; ++at) {
    rest = lengths.index(at) < 0 ? -1 : rest - lengths.index(at);
  }
  REQUIRE(rest == 0, "the lengths of the pieces must not be negative and must add up to %" PRId64, total);
  return {};
}

}  // namespace whittle
