#include "ops/framework/call.hpp"

#include "ops/framework/loop_strings.hpp"

namespace whittle {

Call::~Call() {
  while (Buffer* buffer = scratch_) {
    scratch_ = buffer->next_scratch;
    free_buffer(buffer);
  }
}

const Tensor& Call::peek(size_t index) const {
  const Value* value = index < node_.inputs.size() ? node_.inputs[index] : nullptr;
  return value != nullptr ? value_in(slots_, *value) : run_.absent;
}

const Tensor& Call::in(size_t index) const {
  return index < input_count() ? peek(index).settle() : run_.absent;
}

bool Call::has(size_t index) const { return index < input_count() && peek(index).present(); }

bool Call::is_last_use(size_t index) const {
  const Value* value = node_.input(index);
  if (value == nullptr || value->constant != nullptr) return false;
  bool released = false;
  for (const uint32_t slot : node_.releases) released |= slot == value->slot;
  size_t mentions = 0;
  for (const Value* input : node_.inputs) mentions += input == value ? 1 : 0;
  return released && mentions == 1;
}

void Call::pass_captures(const Graph& body, Tensor* body_slots) const {
  for (size_t index = 0; index < body.captures.size(); ++index) {
    const Tensor& outer = peek(body.first_capture + index);
    // The operators that loop read what their bodies give, which may be this very tensor.
    body_slots[body.captures[index]->slot] = one_body_ ? outer : outer.settle();
  }
  if (!one_body_) return;
  for (const uint32_t slot : node_.releases) slots_[slot].reset();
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

bool any_overlaps(Span<const Tensor> tensors, const Tensor& other) {
  for (const Tensor& tensor : tensors) {
    if (tensor.overlaps(other)) return true;
  }
  return false;
}

const Tensor& Call::destination(size_t index) const {
  const auto port = static_cast<size_t>(node_.outputs[index]->port);
  return port < run_.destinations.size() ? run_.destinations[port] : run_.absent;
}

bool Call::take_over(size_t input, const Shape& shape) const {
  const Tensor& tensor = in(input);
  const Value& result = *node_.outputs[0];
  // A result for the caller should not be left in the arena, from where it would have to be copied.
  if (!tensor.is_sole_owner() || (result.escapes && tensor.buffer()->arena != nullptr) ||
      tensor.type() != result.type.element || tensor.shape() != shape || !is_last_use(input)) {
    return false;
  }
  out() = tensor;
  return true;
}

// The caller's memory has no count of references, so the slots are searched for another view of it.
bool Call::update_in_place(size_t input, size_t output) const {
  const Tensor& tensor = peek(input);
  const Tensor& memory = destination(output);
  if (!memory.present() || memory.data() != tensor.data() || memory.shape() != tensor.shape() ||
      slots_ != run_.main_slots.begin() || !is_last_use(input)) {
    return false;
  }
  for (const Tensor& slot : run_.main_slots) {
    if (&slot != &tensor && slot.overlaps(memory)) return false;
  }
  out(output) = Tensor(memory.type(), memory.shape(), memory.data());
  return true;
}

Status Call::allocate(size_t index, const Shape& shape) const {
  // Memory that is also an input, or that holds an earlier form of this output, may still be needed as that.
  // The output is then copied there after the run.
  if (const Tensor& memory = destination(index); memory.present() && memory.count() == shape.count() &&
                                                 !out(index).present() &&
                                                 !any_overlaps(run_.inputs, memory)) {
    return alias(index, Tensor(memory.type(), memory.shape(), memory.data()), shape);
  }
  return out(index).allocate(memory_for(index), node_.outputs[index]->type.element, shape);
}

Status Call::alias(size_t index, const Tensor& tensor, const Shape& shape) const {
  return (out(index) = tensor).reshape(shape);
}

Status Call::scratch_bytes(int64_t count, size_t item_size, void*& memory) {
  Buffer* buffer = nullptr;
  TRY(allocate_items(run_.memory, count, item_size, buffer));
  buffer->next_scratch = scratch_;
  scratch_ = buffer;
  memory = buffer->data();
  return {};
}

Status Run::make_string(uint64_t size, StringRef& element, char*& chars) const {
  if (!is_addressable(size)) return Heap::refuse(memory.heap, size);
  const size_t bytes = sizeof(String) + size;
  auto* text = static_cast<String*>(loop_strings != nullptr ? loop_strings->try_allocate(bytes)
                                                            : strings.try_allocate(bytes));
  if (text == nullptr) return Heap::refuse(memory.heap, size);
  chars = reinterpret_cast<char*>(text + 1);
  *text = {chars, static_cast<size_t>(size)};
  element.text = text;
  return {};
}

Status Call::run_subgraph(const Graph& graph, Span<Tensor> inputs, Span<Tensor> outputs) const {
  return run_.execute(graph, run_, this, inputs, outputs);
}

Status run_node(const Node& node, Run& run, Tensor* slots) {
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
