#include "ops/shared/subgraph.hpp"

namespace whittle {

bool same_contents(Type a, Type b) {
  a.optional = b.optional;
  return !a.known() || !b.known() || a == b;
}

Status type_body_outputs(const Setup& op, const Graph& body, size_t first, size_t carried,
                         size_t first_input) {
  REQUIRE(body.outputs.size() >= first + max(carried, op.output_count()), "its body has too few outputs");
  for (size_t index = 0; first + index < body.outputs.size(); ++index) {
    const Port& port = body.outputs[first + index];
    const Type type = port.value->type;
    if (index < carried) {
      const Type before = body.inputs[first_input + index].value->type;
      REQUIRE(same_contents(type, before) && (before.optional || !type.optional),
              "its body changes the type of the carried value '%s'", port.name);
    } else {
      REQUIRE(!type.sequence && !type.optional, "its body's output '%s' must be a tensor", port.name);
    }
    op.set_output_type(index, type);
  }
  return {};
}

Status BodyValues::allocate(const Call& call) {
  TRY(inputs_.allocate(call.run().memory, body_.inputs.size()));
  return outputs_.allocate(call.run().memory, body_.outputs.size());
}

Shape declared_shape(const Port& port) {
  Shape shape;
  for (const int64_t dim : port.dims) shape.push(max(dim, 0));
  return shape;
}

}  // namespace whittle
