#include "session/load_model.hpp"

#include "graph/features.hpp"
#include "session/compile.hpp"
#include "session/plan.hpp"

namespace whittle {
namespace {

Status compile_main_graph(Model& model, const LoadOptions& options) {
  Graph& graph = model.graph;
  for (Port& port : graph.inputs) {
    port.value->type = port.type;
    if (!port.type.known())
      model.refusals.add(fail(Code::not_implemented, "an input of this type"), port.name);
    supports(model, port.type, port.name);
    if (port.type.element == DType::boolean)
      static_cast<void>(WHITTLE_FEATURE(model, "bool_inputs", port.name));
  }
  Loader loader(model, options, compile_graph);
  TRY(compile_graph(loader, graph));
  for (Port& port : graph.outputs) {
    const bool declared_optional = port.type.optional;
    port.type = port.value->type;
    port.type.optional |= declared_optional;
  }
  if (model.refusals.empty()) plan_outputs(graph);
  return {};
}

}  // namespace

Status load_model(const Origin& origin, const LoadOptions& options, Model& model,
                  FunctionRef<Status()> before_compiling) {
  const Status status = model.heap.guard_load([&] {
    TRY(read_model(origin, model));
    TRY(model.region.check());
    TRY(before_compiling());
    TRY(model.region.check());
    return compile_main_graph(model, options);
  });
  if (model.refusals.empty()) return status;
  // Any other error may only be a consequence of what is missing.
  status.discard();
  return model.refusals.report(origin.label());
}

Status check_unchanged(const Origin& origin, const Model& model) {
  if (CC_KEPT(features, "external_data")) {
    for (const File* file : model.external_files) TRY(file->check_unchanged(false));
  }
  // A model file that was replaced is accepted only if it has no external weights, since the weights that
  // were found may belong to the new model.
  return origin.file != nullptr ? origin.file->check_unchanged(model.external_files.empty()) : Status();
}

}  // namespace whittle
