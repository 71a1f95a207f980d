// Running: check the inputs, borrow the session's threads and an arena, and execute the graph.
#include <cinttypes>

#include "base/map.hpp"
#include "base/sealed.hpp"
#include "base/tensor_array.hpp"
#include "graph/features.hpp"
#include "platform/float_mode.hpp"
#include "session/execute.hpp"
#include "session/session.hpp"

namespace whittle {
namespace {

Status check_map(Type type, const Tensor& given) {
  if (!type.is_map()) return fail(Code::invalid_argument, "it cannot be a map");
  if (is_map(given) && keys_of(given).type() == type.key && given.type() == type.element &&
      is_map_sequence(given) == type.several_maps) {
    return {};
  }
  return fail(Code::invalid_argument, "it must be %s from %s to %s",
              type.several_maps ? "a sequence of maps" : "one map", name_of(type.key), name_of(type.element));
}

Status check_input(const Port& port, const Tensor& tensor) {
  const auto wrong = Code::invalid_argument;
  if (!tensor.present()) return port.type.optional ? Status() : fail(wrong, "it is missing");
  if (kMaps && (port.type.is_map() || is_map(tensor))) return check_map(port.type, tensor);
  if (tensor.type() != port.type.element || tensor.is_sequence() != port.type.sequence) {
    return fail(wrong, "it must be %s%s, not %s%s", name_of(port.type.element),
                kSequences && port.type.sequence ? " sequence" : "", name_of(tensor.type()),
                tensor.is_sequence() ? " sequence" : "");
  }
  // A declared scalar accepts any shape: onnxruntime does not tell a scalar's shape from an unknown one, so
  // programs feed it as [1] too.
  if (tensor.is_sequence() || port.rank <= 0) return {};
  bool fits = tensor.rank() == port.rank;
  for (int axis = 0; fits && axis < port.rank; ++axis)
    fits = port.dims[axis] < 0 || port.dims[axis] == tensor.dim(axis);
  if (fits) return {};
  return fail(wrong, "its shape must be %s, not %s", Shape(port.dims).text().chars,
              tensor.shape().text().chars);
}

Status check_destinations(const Graph& graph, Span<const Tensor> destinations) {
  for (size_t index = 0; index < destinations.size(); ++index) {
    const Tensor& memory = destinations[index].settle();
    const Port& port = graph.outputs[index];
    if (!memory.present()) continue;
    if (memory.is_sequence() || port.type.sequence || memory.type() == DType::string ||
        memory.type() != port.type.element || any_overlaps({destinations.begin(), index}, memory)) {
      return fail(
          Code::invalid_argument,
          "the memory for output '%s' must be a numeric tensor of its type that no other output shares",
          port.name);
    }
  }
  return {};
}

// Copies the outputs that were not made in the caller's memory.
Status fill_destinations(const Graph& graph, const Run& run, Span<Tensor> outputs) {
  // An output may be a view of an input, which the copying could overwrite.
  for (size_t index = 0; index < run.destinations.size(); ++index) {
    Tensor& output = outputs[index];
    const Tensor& memory = run.destinations[index];
    if (memory.present() && (!output.present() || output.shape() != memory.shape())) {
      return fail(Code::invalid_argument, "output '%s' has shape %s, but its memory has %s",
                  graph.outputs[index].name, output.shape().text().chars, memory.shape().text().chars);
    }
    if (output.data() == memory.data()) continue;
    for (const Tensor& other : run.destinations) {
      if (!output.overlaps(other)) continue;
      if (kSequences && output.is_sequence())
        return fail(Code::invalid_argument, "output '%s' holds another's memory", graph.outputs[index].name);
      TRY(output.make_private(run.memory.heap));
    }
  }
  for (size_t index = 0; index < run.destinations.size(); ++index) {
    const Tensor& memory = run.destinations[index];
    if (!memory.present()) continue;
    Tensor view(memory.type(), memory.shape(), memory.data());
    if (outputs[index].data() != view.data())
      copy_bytes(view.data(), outputs[index].settle().data(), view.bytes());
    outputs[index] = view;
  }
  return {};
}

Status attempt(const Graph& graph, Run& run, Span<Tensor> inputs, FunctionRef<Status(Span<Tensor>)> deliver) {
  TensorArray array;
  TRY(array.allocate(run.memory, graph.outputs.size()));
  const Span<Tensor> outputs = array.items();
  TRY(execute(graph, run, nullptr, inputs, outputs));
  TRY(fill_destinations(graph, run, outputs));
  return deliver(outputs);
}

// An arena that a burst of concurrent runs left behind is freed after at most twice this many more runs.
constexpr uint64_t kRunsBetweenSweeps = 256;

}  // namespace

Status Session::run(Span<Tensor> inputs, FunctionRef<Status(Span<Tensor>)> deliver,
                    Span<const Tensor> destinations, const int* stop_flag) const {
  const Graph* graph = &model_.graph;
  const size_t required = graph->inputs.size();
  bool overridden = false;
  for (size_t index = required; index < inputs.size(); ++index) overridden |= inputs[index].present();
  if (overridden) {
    if (const Status status = overrides_.choose(graph); !kOverrides || !status.ok()) return status;
  } else {
    inputs = {inputs.begin(), required};
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (overridden && index >= required && !inputs[index].present()) continue;
    const Port& port = graph->inputs[index];
    if (const Status status = check_input(port, inputs[index]); !status.ok())
      return status.within("input '%s': ", port.name);
  }
  if (overridden) overrides_.fill_defaults(inputs);
  TRY(check_destinations(*graph, destinations));

  const Sealed no_gates;
  const platform::StandardFloatMode float_mode;
  const Stop stop(cancellations_, timeout_ms_, stop_flag);
  ThreadPool* const pool = pool_.try_lock() ? &pool_ : nullptr;
  Region strings(model_.heap);
  Run run{.memory = {&model_.heap, arenas_.take(model_.heap)},
          .strings = strings,
          .workers = Workers(pool, &stop),
          .inputs = inputs,
          .destinations = destinations,
          .run_number = __atomic_fetch_add(&runs_begun_, 1, __ATOMIC_RELAXED),
          .execute = kSubgraphs ? execute : nullptr};
  run_record_.note_run(*graph, inputs, run.run_number);
  Status status = attempt(*graph, run, inputs, deliver);
  if (run.memory.arena != nullptr) {
    ArenaPool::give_back(run.memory.arena, status.ok());
    const bool starved = !status.ok() && status.error()->code == Code::out_of_memory;
    if (!starved) {
      if (run.run_number % kRunsBetweenSweeps == kRunsBetweenSweeps - 1) arenas_.release_idle(true);
    } else if (arenas_.release_idle(false) && destinations.empty()) {
      // The arenas' blocks may be why memory ran out, so the run is tried again without them. A run with
      // destinations is not, since it may have overwritten its inputs.
      status.discard();
      if (kStrings) strings.clear();
      run.memory.arena = nullptr;
      run.draws = 0;
      status = attempt(*graph, run, inputs, deliver);
      // Otherwise an arena would grow back, and every second run would fail and be repeated.
      if (status.ok()) arenas_.close();
    }
  }
  if (pool != nullptr) pool->unlock();
  return status;
}

}  // namespace whittle
