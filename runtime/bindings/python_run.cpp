// A whole run as one Python function, for the usual case: a dict of contiguous numpy arrays. Through ctypes,
// the dozen calls that this takes would cost more than a small model does.
//
// It needs no header of Python's or numpy's and links to nothing, so one build serves every version and
// package. python/whittle/_fast.py hands it the addresses of all that it calls, and mirrors these structs.
#include <cstddef>
#include <cstdint>

#include "whittle/whittle.h"

namespace {

// The start of every object in CPython.
struct Object {
  intptr_t references;
  Object* type;
};

// The start of numpy's arrays.
struct Array : Object {
  void* data;
  int rank;
  const int64_t* dims;
  const int64_t* strides;
  Object* base;
  Object* dtype;
  int flags;
};
constexpr int kContiguousAndAligned = 0x101;
constexpr int kWritable = 0x400;

struct Python {
  Object* (*dict_item)(Object*, Object*);
  intptr_t (*dict_size)(Object*);
  Object* (*new_list)(intptr_t);
  intptr_t (*list_size)(Object*);
  Object* (*list_item)(Object*, intptr_t);
  int (*set_list_item)(Object*, intptr_t, Object*);
  void* (*to_address)(Object*);
  Object* (*from_address)(const void*);
  void (*keep)(Object*);
  void (*drop)(Object*);
  void* (*release_lock)();
  void (*take_lock)(void*);
  Object* (*new_capsule)(void*, const char*, void (*)(Object*));
  void* (*capsule_pointer)(Object*, const char*);
  int (*set_capsule_context)(Object*, void*);
  void* (*capsule_context)(Object*);
  Object* (*call)(Object*, ...);
  Object* (*new_array)(Object*, Object*, int, const int64_t*, const int64_t*, const void*, int, Object*);
  int (*set_array_base)(Object*, Object*);
  Object* array_type;
  Object* dict_type;
  Object* list_type;
  Object* none;
  Object* dtypes;  // a list by whittle_type, with None for those that Python converts
};

struct Input {
  Object* name;
  Object* dtype;
  size_t type;
  size_t element_size;
};

struct Plan {
  const Python* python;
  decltype(&whittle_tensor_wrap) tensor_wrap;
  decltype(&whittle_session_run) session_run;
  decltype(&whittle_value_free) value_free;
  decltype(&whittle_value_kind) value_kind;
  decltype(&whittle_value_type) value_type;
  decltype(&whittle_tensor_rank) tensor_rank;
  decltype(&whittle_tensor_dims) tensor_dims;
  decltype(&whittle_tensor_data) tensor_data;
  decltype(&whittle_map_keys) map_keys;
  decltype(&whittle_map_values) map_values;
  const whittle_session* session;
  size_t input_count;
  const Input* inputs;
  size_t output_count;
  Object* output_indices;  // a dict by name
  Object* raise_error;     // takes an address
  Object* convert;         // takes a value's address and its owner
  Object* to_maps;         // takes the arrays of keys and values
};

// There is one in a process. A capsule's destructor gets no other way to it.
const Python* python;

void free_output(Object* capsule) {
  const auto free = reinterpret_cast<decltype(&whittle_value_free)>(python->capsule_context(capsule));
  free(static_cast<whittle_value*>(python->capsule_pointer(capsule, nullptr)));
}

// Takes over the references to its arguments, of which a null one stands for an exception.
[[gnu::noinline]] Object* call(Object* function, Object* first, Object* second) {
  Object* result =
      first != nullptr && second != nullptr ? python->call(function, first, second, nullptr) : nullptr;
  python->drop(first);
  python->drop(second);
  return result;
}

// An array does not copy the elements, and so keeps `owner` alive.
Object* to_python(const Plan& plan, const whittle_value* value, Object* owner) {
  const whittle_kind kind = plan.value_kind(value);
  if (kind == WHITTLE_MAP || kind == WHITTLE_MAP_SEQUENCE) {
    Object* keys = to_python(plan, plan.map_keys(value), owner);
    return call(plan.to_maps, keys,
                keys != nullptr ? to_python(plan, plan.map_values(value), owner) : nullptr);
  }
  Object* dtype = python->list_item(python->dtypes, plan.value_type(value));
  python->keep(owner);
  if (kind != WHITTLE_TENSOR || dtype == python->none)
    return call(plan.convert, python->from_address(value), owner);
  python->keep(dtype);
  Object* array = python->new_array(python->array_type, dtype, static_cast<int>(plan.tensor_rank(value)),
                                    plan.tensor_dims(value), nullptr, plan.tensor_data(value),
                                    kContiguousAndAligned | kWritable, nullptr);
  if (array == nullptr) {
    python->drop(owner);
  } else {
    python->set_array_base(array, owner);
  }
  return array;
}

Object* new_none() {
  python->keep(python->none);
  return python->none;
}

// Takes the output over, unless that fails.
Object* take_output(const Plan& plan, whittle_value*& output) {
  if (output == nullptr) return new_none();
  Object* owner = python->new_capsule(output, nullptr, free_output);
  if (owner == nullptr) return nullptr;
  python->set_capsule_context(owner, reinterpret_cast<void*>(plan.value_free));
  Object* result = to_python(plan, output, owner);
  output = nullptr;
  python->drop(owner);
  return result;
}

// Gives each wanted output its place in the result, counted from 1. Returns their number, or 0 for a request
// that Python has to handle.
size_t place_outputs(const Plan& plan, Object* names, size_t* places) {
  const bool wants_all = names == python->none;
  for (size_t index = 0; index < plan.output_count; ++index) places[index] = wants_all ? index + 1 : 0;
  if (wants_all) return plan.output_count;
  const intptr_t count = names->type == python->list_type ? python->list_size(names) : 0;
  for (intptr_t at = 0; at < count; ++at) {
    Object* number = python->dict_item(plan.output_indices, python->list_item(names, at));
    if (number == nullptr) return 0;
    size_t& place = places[reinterpret_cast<size_t>(python->to_address(number))];
    if (place != 0) return 0;
    place = at + 1;
  }
  return count;
}

}  // namespace

// A function of Python's METH_FASTCALL kind. It is bound to a bytes object that holds the Plan's address,
// and its arguments are the outputs' names and the feed. It returns the outputs, or None if it did nothing.
extern "C" WHITTLE_API Object* whittle_python_run(Object* plan_address, Object* const* arguments,
                                                  intptr_t /*count*/) {
  // In CPython, the contents of a bytes object follow its size and its hash.
  const Plan& plan =
      **reinterpret_cast<const Plan* const*>(reinterpret_cast<const intptr_t*>(plan_address + 1) + 2);
  python = plan.python;
  const size_t inputs = plan.input_count;
  const size_t total = inputs + plan.output_count;
  auto** values = static_cast<whittle_value**>(__builtin_alloca(2 * total * sizeof(void*)));
  auto** arrays = reinterpret_cast<Array**>(values + total);
  auto* places = reinterpret_cast<size_t*>(arrays + inputs);
  Object* feed = arguments[1];
  const size_t wanted = place_outputs(plan, arguments[0], places);
  if (wanted == 0 || feed->type != python->dict_type ||
      static_cast<size_t>(python->dict_size(feed)) != inputs)
    return new_none();
  for (size_t index = 0; index < inputs; ++index) {
    Array* array = arrays[index] = static_cast<Array*>(python->dict_item(feed, plan.inputs[index].name));
    if (array == nullptr || array->type != python->array_type || array->dtype != plan.inputs[index].dtype ||
        (array->flags & kContiguousAndAligned) != kContiguousAndAligned)
      return new_none();
  }

  whittle_error* error = nullptr;
  for (size_t index = 0; index < total; ++index) {
    values[index] = nullptr;
    if (index >= inputs) continue;
    // Another thread may change the dict during the run.
    Array& array = *arrays[index];
    python->keep(&array);
    size_t size = plan.inputs[index].element_size;
    for (int axis = 0; axis < array.rank; ++axis) size *= array.dims[axis];
    if (error == nullptr)
      error = plan.tensor_wrap(static_cast<whittle_type>(plan.inputs[index].type), array.dims, array.rank,
                               array.data, size, &values[index]);
  }
  if (error == nullptr) {
    void* thread = python->release_lock();
    error = plan.session_run(plan.session, values, inputs, values + inputs, plan.output_count);
    python->take_lock(thread);
  }
  Object* result = error != nullptr ? call(plan.raise_error, python->from_address(error), new_none())
                                    : python->new_list(static_cast<intptr_t>(wanted));
  for (size_t index = 0; index < total; ++index) {
    if (index < inputs) {
      python->drop(arrays[index]);
    } else if (const size_t place = places[index - inputs]; place != 0 && result != nullptr) {
      Object* item = take_output(plan, values[index]);
      if (item != nullptr) {
        python->set_list_item(result, static_cast<intptr_t>(place - 1), item);
      } else {
        python->drop(result);
        result = nullptr;
      }
    }
    plan.value_free(values[index]);
  }
  return result;
}
