// The operator that the fuse_elementwise pass makes from several elementwise ones.
#include "kernels/chain.hpp"
#include "ops/framework/operator.hpp"
#include "ops/shared/elementwise.hpp"

#include CC_DOMAIN(ops_chains)

namespace whittle {
using Family = CC_DOMAIN_OF(ops_chains);
namespace {

Status run_chain(Call& call, const Chain& chain) {
  Shape shape;
  for (int input = 0; input < chain.input_count; ++input)
    TRY(broadcast(shape, call.in(input).shape(), shape));
  bool in_place = false;
  for (int input = 0; input < chain.input_count && !in_place; ++input)
    in_place = call.take_over(input, shape);
  if (!in_place) TRY(call.allocate(0, shape));
  if (shape.count() == 0) return {};

  Tensor values[Chain::kMostValues];
  for (int input = 0; input < chain.input_count; ++input) values[input] = call.in(input);
  // A step whose result is smaller than the chain's runs by itself first, so that it is not repeated for each
  // place that it is broadcast to.
  uint32_t fused = 0;
  for (int index = 0; index < chain.step_count; ++index) {
    const Chain::Step& step = chain.steps[index];
    Shape own;
    for (const int operand : Span(step.operands, step.operand_count))
      TRY(broadcast(own, values[operand].present() ? values[operand].shape() : shape, own));
    if (own.count() == shape.count()) {
      fused |= 1U << index;
      continue;
    }
    Tensor& result = values[chain.input_count + index];
    TRY(result.allocate(call.run().memory, step.type, own));
    chain.run(call.workers(), 1U << index, values, result);
  }
  chain.run(call.workers(), fused, values, call.out());
  return {};
}

}  // namespace

WHITTLE_LOWERING(internal, FusedElementwise) {
  op.set_output_type(0, chain_of(op.node()).steps[chain_of(op.node()).step_count - 1].type);
  return {};
}

WHITTLE_OPERATOR(internal, FusedElementwise, 1, "A*:?") {
  return op.bind([chain = &chain_of(op.node())](Call& call) { return run_chain(call, *chain); });
}

}  // namespace whittle
