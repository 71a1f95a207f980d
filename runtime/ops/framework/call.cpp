#include "ops/framework/call.hpp"

#include <cc/gates.hpp>

#include "ops/framework/loop_strings.hpp"

namespace whittle {

Call::~Call() {
  while (Buffer* buffer = scratch_) {
    scratch_ = buffer->next_scratch;
    free_buffer(buffer);
  }
}

const Tensor& Call::in(size_t index) const {
  const Value* value = node_.input(index);
  return value != nullptr ? value_in(slots_, *value) : run_.absent;
}

Status Call::scalar(size_t index, int64_t& value) const {
  const Tensor& input = in(index);
  if (!input.present()) return {};
  REQUIRE(input.count() == 1, "input %zu must have one element, not shape %s", index,
          input.shape().text().chars);
  // cc-annotate: allow, since each case is one load.
  switch (input.type()) {
    case DType::f32:
    case DType::f64: {
      constexpr double kLimit = 0x1p62;
      const double real = input.type() == DType::f32 ? *input.data<float>() : *input.data<double>();
      REQUIRE(real > -kLimit && real < kLimit, "input %zu is out of range", index);
      value = static_cast<int64_t>(real);
      break;
    }
    case DType::i8: value = *input.data<int8_t>(); break;  // NOLINT(bugprone-signed-char-misuse): a number
    case DType::i16: value = *input.data<int16_t>(); break;
    case DType::i32: value = *input.data<int32_t>(); break;
    case DType::boolean:
    case DType::u8:
    case DType::u16:
    case DType::u32:
    case DType::u64:
    case DType::i64:
      value = 0;
      copy_bytes(&value, input.data(), input.bytes());
      break;
    default: return invalid("input %zu cannot be %s", index, name_of(input.type()));
  }
  return {};
}

Status Call::scalar(size_t index, double& value) const {
  const Tensor& input = in(index);
  if (input.count() == 1 && (input.type() == DType::f32 || input.type() == DType::f64)) {
    value = input.type() == DType::f32 ? *input.data<float>() : *input.data<double>();
  } else if (input.present()) {
    int64_t whole = 0;
    TRY(scalar(index, whole));
    value = input.type() == DType::u64 ? static_cast<double>(static_cast<uint64_t>(whole))
                                       : static_cast<double>(whole);
  }
  return {};
}

Status Call::list(size_t index, Shape& values) const {
  const Tensor& input = in(index);
  REQUIRE(input.count() <= kMaxRank, "input %zu may list at most %d numbers", index, kMaxRank);
  values = {};
  for (int64_t at = 0; at < input.count(); ++at) values.push(input.index(at));
  return {};
}

bool Call::wants(size_t index) const { return index < output_count() && node_.outputs[index]->uses > 0; }

Tensor& Call::out(size_t index) const { return slots_[node_.outputs[index]->slot]; }

Status Call::allocate(size_t index, const Shape& shape) const {
  const Value& value = *node_.outputs[index];
  return out(index).allocate(value.escapes ? run_.memory.lasting() : run_.memory, value.type.element, shape);
}

Status Call::alias(size_t index, const Tensor& tensor, const Shape& shape) const {
  return (out(index) = tensor).reshape(shape);
}

Status Call::scratch_bytes(int64_t count, size_t item_size, void*& memory) {
  Buffer* buffer =
      count >= 0 && count <= kMaxElements ? allocate_buffer(run_.memory, count * item_size) : nullptr;
  if (buffer == nullptr) return Heap::refuse(run_.memory.heap, count * item_size);
  buffer->next_scratch = scratch_;
  scratch_ = buffer;
  memory = buffer->data();
  return {};
}

Status Run::make_string(size_t size, StringRef& element, char*& chars) const {
  const size_t bytes = sizeof(String) + size;
  auto* text = static_cast<String*>(loop_strings != nullptr ? loop_strings->try_allocate(bytes)
                                                            : strings.try_allocate(bytes));
  if (text == nullptr) return Heap::refuse(memory.heap, size);
  chars = reinterpret_cast<char*>(text + 1);
  *text = {chars, size};
  element.text = text;
  return {};
}

Status Call::run_subgraph(const Graph& graph, Span<const Tensor> inputs, Span<Tensor> outputs) const {
  return run_.execute(graph, run_, this, inputs, outputs);
}

Status run_node(const Node& node, Run& run, Tensor* slots) {
  const cc::Timer timer(node.gate);
  Call call(node, run, slots);
  Status status = node.kernel.run(node.kernel.state, call);
  if (run.workers.stopping()) {
    status.discard();
    status = run.workers.check();
  }
  if (!status.ok() && status.error()->code == Code::invalid_model) status.error()->code = Code::run_failed;
  return node.blame(status);
}

}  // namespace whittle
