// The operator that the channels_last pass makes from a Reshape of an image, the Transpose after it, and
// perhaps a second Reshape, as in a shuffle of channels. All that is one copy, and sometimes none.
//
// Its inputs are the channels-last image and the target of each Reshape. With the second target, the result
// is channels last too.
#include "kernels/permute.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/reshaping.hpp"

#include CC_DOMAIN(ops_regrouping)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_regrouping);
namespace {

struct Regroup {
  Ints permutation;
  // For each Reshape.
  Ints allow_zero;

  Status operator()(Call& call) const {
    const Tensor& x = call.in(0);
    View from;
    Shape split;
    Shape order;
    TRY(view_image(x.shape(), from));
    TRY(read_whole_target(call, 1, from.shape, allow_zero[0] == 1, split));
    TRY(read_order(permutation, split.rank(), order));
    const Shape moved = permuted(split, order);
    Shape stored = moved;
    View to = View::dense(moved);
    if (call.has(2)) TRY(read_image_target(call, 2, moved, allow_zero[1] == 1, stored, to));
    if (x.count() == 0) return call.allocate(0, stored);

    // A Reshape that mixes the channels with other axes needs the elements in the file's order.
    const size_t size = size_of(x.type());
    const char* source = x.data();
    const auto put_in_order = [&](const Shape& shape) -> Status {
      char* ordered = nullptr;
      TRY(call.scratch(static_cast<int64_t>(x.bytes()), ordered));
      tiled_copy(call.workers(), size, source, from, ordered, View::dense(from.shape));
      source = ordered;
      from = View::dense(shape);
      return {};
    };
    if (!from.reshape(split)) TRY(put_in_order(split));
    from = from.permuted(order);
    if (!to.reshape(moved)) TRY(put_in_order(to.shape));
    if (source == x.data() && from.coincides(to)) return call.alias(0, x, stored);
    TRY(call.allocate(0, stored));
    tiled_copy(call.workers(), size, source, from, call.out().data(), to);
    return {};
  }
};

}  // namespace

WHITTLE_OPERATOR(internal, Regroup, 1, "Tl|l:T") {
  return op.bind(Regroup{op.node().get_ints("perm"), op.node().get_ints("allowzero")});
}

}  // namespace whittle
