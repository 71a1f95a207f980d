// A header-only C++17 wrapper of whittle.h. It owns the handles and turns errors into exceptions.
//
//   whittle::Session session("model.onnx");
//   std::vector<whittle::Value> outputs = session.run({whittle::Value::tensor(pixels, {1, 3, 224, 224})});
//   const float* scores = outputs[0].data<float>();
#ifndef WHITTLE_WHITTLE_HPP
#define WHITTLE_WHITTLE_HPP

#include <whittle/whittle.h>

#include <algorithm>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace whittle {

using Shape = std::vector<int64_t>;

class Error : public std::runtime_error {
 public:
  Error(whittle_code code, const std::string& message) : std::runtime_error(message), code_(code) {}
  whittle_code code() const noexcept { return code_; }

 private:
  whittle_code code_;
};

namespace detail {

inline void check(whittle_error* error) {
  if (error == nullptr) return;
  const std::unique_ptr<whittle_error, void (*)(whittle_error*)> owned(error, whittle_error_free);
  throw Error(whittle_error_code(error), whittle_error_message(error));
}

template <typename T>
constexpr whittle_type type_of() {
  if constexpr (std::is_same_v<T, float>) {
    return WHITTLE_FLOAT32;
  } else if constexpr (std::is_same_v<T, double>) {
    return WHITTLE_FLOAT64;
  } else if constexpr (std::is_same_v<T, bool>) {
    return WHITTLE_BOOL;
  } else if constexpr (std::is_same_v<T, whittle_string>) {
    return WHITTLE_STRING;
  } else {
    static_assert(std::is_integral_v<T> && sizeof(T) <= 8,
                  "for other types, use Value::raw() and raw_data()");
    if constexpr (sizeof(T) == 1) return std::is_signed_v<T> ? WHITTLE_INT8 : WHITTLE_UINT8;
    if constexpr (sizeof(T) == 2) return std::is_signed_v<T> ? WHITTLE_INT16 : WHITTLE_UINT16;
    if constexpr (sizeof(T) == 4) return std::is_signed_v<T> ? WHITTLE_INT32 : WHITTLE_UINT32;
    return std::is_signed_v<T> ? WHITTLE_INT64 : WHITTLE_UINT64;
  }
}

}  // namespace detail

// A tensor, a map, a sequence of either, or an empty optional. It never changes, and copies share it.
class Value {
 public:
  // An empty optional.
  Value() = default;

  // These refer to the caller's elements, which must outlive the value.
  template <typename T>
  static Value tensor(const T* elements, size_t count, const Shape& shape) {
    return raw(detail::type_of<T>(), elements, count * sizeof(T), shape);
  }
  template <typename T>
  static Value tensor(const std::vector<T>& elements, const Shape& shape) {
    return tensor(elements.data(), elements.size(), shape);
  }
  static Value raw(whittle_type type, const void* data, size_t bytes, const Shape& shape) {
    return wrap(type, data, bytes, shape, nullptr);
  }

  // These take ownership of their arguments.
  template <typename T>
  static Value tensor(std::vector<T>&& elements, const Shape& shape) {
    const auto kept = std::make_shared<std::vector<T>>(std::move(elements));
    return wrap(detail::type_of<T>(), kept->data(), kept->size() * sizeof(T), shape, kept);
  }
  template <typename T>
  static Value tensor(const std::vector<T>&& elements, const Shape& shape) = delete;
  static Value strings(std::vector<std::string> elements, const Shape& shape) {
    const auto kept = std::make_shared<std::pair<std::vector<std::string>, std::vector<whittle_string>>>();
    auto& [texts, views] = *kept;
    texts = std::move(elements);
    for (const std::string& text : texts) views.push_back({text.data(), text.size()});
    return wrap(WHITTLE_STRING, views.data(), views.size() * sizeof(whittle_string), shape, kept);
  }
  static Value sequence(whittle_type type, std::vector<Value> items) {
    const auto kept = std::make_shared<std::vector<Value>>(std::move(items));
    const std::vector<const whittle_value*> pointers = handles(*kept);
    whittle_value* value = nullptr;
    detail::check(whittle_sequence_wrap(type, pointers.data(), pointers.size(), &value));
    return own(value, kept);
  }
  // Values of rank 1 make a map, and values of rank 2 a sequence of maps with the same keys.
  static Value map(Value keys, Value values) {
    const auto kept = std::make_shared<std::pair<Value, Value>>(std::move(keys), std::move(values));
    whittle_value* value = nullptr;
    detail::check(whittle_map_wrap(kept->first.handle(), kept->second.handle(), &value));
    return own(value, kept);
  }
  // Copies the entries. Key is int64_t or std::string, and T is a number or std::string.
  template <typename Key, typename T>
  static Value map(const std::map<Key, T>& entries) {
    std::vector<Key> keys;
    std::vector<T> values;
    for (const auto& [key, value] : entries) {
      keys.push_back(key);
      values.push_back(value);
    }
    return map(list(std::move(keys)), list(std::move(values)));
  }

  bool has_value() const noexcept { return handle_ != nullptr; }
  whittle_kind kind() const { return whittle_value_kind(present()); }
  whittle_type type() const { return whittle_value_type(present()); }
  // A tensor's elements, a map's keys, or a sequence's tensors or maps.
  size_t size() const { return whittle_value_count(present()); }

  Shape shape() const {
    const int64_t* dims = whittle_tensor_dims(of_kind(WHITTLE_TENSOR));
    return Shape(dims, dims + whittle_tensor_rank(handle()));
  }
  const void* raw_data() const { return whittle_tensor_data(of_kind(WHITTLE_TENSOR)); }
  size_t byte_size() const { return whittle_tensor_size(of_kind(WHITTLE_TENSOR)); }
  // Throws unless T is the element type. For strings, T is whittle_string.
  template <typename T>
  const T* data() const {
    if (type() != detail::type_of<T>())
      throw Error(WHITTLE_INVALID_ARGUMENT, "the tensor has another element type");
    return static_cast<const T*>(raw_data());
  }

  // The item keeps its sequence alive.
  Value item(size_t index) const {
    const whittle_value* found = whittle_sequence_item(of_kind(WHITTLE_SEQUENCE), index);
    if (found == nullptr) throw Error(WHITTLE_INVALID_ARGUMENT, "the sequence has no such item");
    return Value(Handle(handle_, found));
  }

  // The two tensors of a map or a sequence of maps, which they keep alive.
  Value keys() const { return part(whittle_map_keys(present())); }
  Value values() const { return part(whittle_map_values(present())); }
  // A copy of a map, or of one map of a sequence. Throws unless Key and T are its types.
  template <typename Key, typename T>
  std::map<Key, T> to_map(size_t index = 0) const {
    const Value key_list = keys();
    const Value table = values();
    if (index >= (kind() == WHITTLE_MAP ? 1 : size()))
      throw Error(WHITTLE_INVALID_ARGUMENT, "the value has no such map");
    std::map<Key, T> entries;
    for (size_t at = 0, count = key_list.size(); at < count; ++at)
      entries[key_list.element<Key>(at)] = table.element<T>(index * count + at);
    return entries;
  }

  const whittle_value* handle() const noexcept { return handle_.get(); }

 private:
  friend class Session;
  using Handle = std::shared_ptr<const whittle_value>;

  explicit Value(Handle handle) : handle_(std::move(handle)) {}

  // `kept` is what the value points into.
  static Value own(whittle_value* value, std::shared_ptr<const void> kept) {
    if (value == nullptr) return {};
    return Value(
        Handle(value, [kept = std::move(kept)](whittle_value* owned) { whittle_value_free(owned); }));
  }

  static Value wrap(whittle_type type, const void* data, size_t bytes, const Shape& shape,
                    std::shared_ptr<const void> kept) {
    whittle_value* value = nullptr;
    detail::check(whittle_tensor_wrap(type, shape.data(), shape.size(), data, bytes, &value));
    return own(value, std::move(kept));
  }

  template <typename T>
  static Value list(std::vector<T>&& elements) {
    const Shape shape = {static_cast<int64_t>(elements.size())};
    if constexpr (std::is_same_v<T, std::string>) {
      return strings(std::move(elements), shape);
    } else {
      return tensor(std::move(elements), shape);
    }
  }

  template <typename T>
  T element(size_t at) const {
    if constexpr (std::is_same_v<T, std::string>) {
      const whittle_string text = data<whittle_string>()[at];
      return {text.data, text.data + text.size};
    } else {
      return data<T>()[at];
    }
  }

  Value part(const whittle_value* found) const {
    if (found == nullptr) throw Error(WHITTLE_INVALID_ARGUMENT, "the value is not a map");
    return Value(Handle(handle_, found));
  }

  static std::vector<const whittle_value*> handles(const std::vector<Value>& values) {
    std::vector<const whittle_value*> pointers;
    pointers.reserve(values.size());
    for (const Value& value : values) pointers.push_back(value.handle());
    return pointers;
  }

  const whittle_value* present() const {
    if (!has_value()) throw Error(WHITTLE_INVALID_ARGUMENT, "the value is an empty optional");
    return handle();
  }

  const whittle_value* of_kind(whittle_kind wanted) const {
    if (kind() == wanted) return handle();
    throw Error(WHITTLE_INVALID_ARGUMENT, wanted == WHITTLE_TENSOR
                                              ? "the value is not a tensor"
                                              : "the value is not a sequence of tensors");
  }

  Handle handle_;
};

// An input or output, as the model declares it.
struct Port {
  std::string name;
  whittle_kind kind = WHITTLE_TENSOR;
  whittle_type type = WHITTLE_UNDEFINED;
  bool optional = false;
  std::optional<Shape> shape;  // nothing for an unknown rank, -1 for an unknown dimension
  std::vector<std::string> dim_names;
  whittle_type key_type = WHITTLE_UNDEFINED;  // of a map, or a sequence of maps
};

// Any number of threads may run one session at once. Options are "key=value"; see whittle_session_open().
class Session {
 public:
  explicit Session(const std::string& path, const std::vector<std::string>& options = {}) {
    whittle_session* session = nullptr;
    detail::check(whittle_session_open(path.c_str(), c_strings(options).data(), &session));
    handle_.reset(session);
  }

  static Session from_memory(const void* bytes, size_t size, const std::vector<std::string>& options = {}) {
    whittle_session* opened = nullptr;
    detail::check(whittle_session_open_memory(bytes, size, c_strings(options).data(), &opened));
    Session session;
    session.handle_.reset(opened);
    return session;
  }

  std::string_view isa() const { return whittle_session_isa(handle()); }
  const whittle_metadata& metadata() const { return *whittle_session_metadata(handle()); }
  std::vector<Port> inputs() const { return ports(whittle_session_input); }
  std::vector<Port> outputs() const { return ports(whittle_session_output); }
  // The initializers that a run may replace.
  std::vector<Port> overridable() const { return ports(whittle_session_overridable); }

  size_t input_index(const std::string& name) const {
    size_t index = 0;
    detail::check(whittle_session_find_input(handle(), name.c_str(), &index));
    return index;
  }

  // Inputs and outputs are in the order of the ports. Outputs may outlive the session and the inputs.
  std::vector<Value> run(const std::vector<Value>& inputs) const {
    const std::vector<const whittle_value*> pointers = Value::handles(inputs);
    Unowned results{std::vector<whittle_value*>(whittle_session_output_count(handle()))};
    detail::check(whittle_session_run(handle(), pointers.data(), pointers.size(), results.values.data(),
                                      results.values.size()));
    std::vector<Value> outputs;
    outputs.reserve(results.values.size());
    for (whittle_value*& result : results.values)
      outputs.push_back(Value::own(std::exchange(result, nullptr), nullptr));
    return outputs;
  }

  // The same, with other values for some of the overridable initializers.
  std::vector<Value> run(std::vector<Value> inputs, const std::map<std::string, Value>& overrides) const {
    auto unknown = overrides;
    for (size_t index = 0; const whittle_port* port = whittle_session_overridable(handle(), index); ++index) {
      const auto given = unknown.extract(whittle_port_name(port));
      inputs.push_back(given.empty() ? Value() : given.mapped());
    }
    if (!unknown.empty())
      throw Error(WHITTLE_INVALID_ARGUMENT, "'" + unknown.begin()->first + "' is no overridable initializer");
    return run(inputs);
  }

  // Makes the runs that have begun in other threads throw soon.
  void cancel() const noexcept { whittle_session_cancel(handle()); }

  const whittle_session* handle() const noexcept { return handle_.get(); }

 private:
  struct Free {
    void operator()(whittle_session* session) const { whittle_session_free(session); }
  };
  // Frees the outputs that have no owner yet, should an allocation fail.
  struct Unowned {
    std::vector<whittle_value*> values;
    ~Unowned() {
      for (whittle_value* value : values) {
        if (value != nullptr) whittle_value_free(value);
      }
    }
  };

  Session() = default;

  static std::vector<const char*> c_strings(const std::vector<std::string>& options) {
    std::vector<const char*> pointers(options.size() + 1, nullptr);
    std::transform(options.begin(), options.end(), pointers.begin(),
                   [](const std::string& text) { return text.c_str(); });
    return pointers;
  }

  std::vector<Port> ports(const whittle_port* (*port_at)(const whittle_session*, size_t)) const {
    std::vector<Port> result;
    while (const whittle_port* source = port_at(handle(), result.size())) {
      Port& port = result.emplace_back();
      port.name = whittle_port_name(source);
      port.kind = whittle_port_kind(source);
      port.type = whittle_port_type(source);
      port.key_type = whittle_port_key_type(source);
      port.optional = whittle_port_is_optional(source) != 0;
      if (whittle_port_rank(source) >= 0) port.shape.emplace();
      for (int axis = 0; axis < whittle_port_rank(source); ++axis) {
        port.shape->push_back(whittle_port_dim(source, axis));
        port.dim_names.emplace_back(whittle_port_dim_name(source, axis));
      }
    }
    return result;
  }

  std::unique_ptr<whittle_session, Free> handle_;
};

}  // namespace whittle

#endif
