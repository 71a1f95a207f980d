/* Whittle's ONNX runtime. The full library and every package export exactly these functions.
 *
 * A function that can fail returns NULL on success, or an error that the caller frees. The library prints
 * nothing. Any number of threads may run one session at once. */
#ifndef WHITTLE_WHITTLE_H
#define WHITTLE_WHITTLE_H

#include <stddef.h>
#include <stdint.h>

#ifdef _WIN32
#define WHITTLE_VISIBLE
#else
#define WHITTLE_VISIBLE __attribute__((visibility("default")))
#endif
#define WHITTLE_API WHITTLE_VISIBLE

#ifdef __cplusplus
extern "C" {
#endif

typedef struct whittle_error whittle_error;
typedef struct whittle_session whittle_session;
typedef struct whittle_port whittle_port;
typedef struct whittle_value whittle_value;

typedef enum whittle_code {
  WHITTLE_OK = 0,
  WHITTLE_INVALID_ARGUMENT = 1, /* a bad option or input */
  WHITTLE_IO_ERROR = 2,
  WHITTLE_INVALID_MODEL = 3,
  WHITTLE_NOT_IMPLEMENTED = 4, /* the full library cannot run this model either */
  WHITTLE_NOT_IN_PACKAGE = 5,  /* the model needs something that this package left out */
  WHITTLE_UNSUPPORTED_CPU = 6,
  WHITTLE_OUT_OF_MEMORY = 7,
  WHITTLE_RUN_FAILED = 8, /* an operator refused its operands, such as an index out of range */
  WHITTLE_CANCELLED = 9   /* by whittle_session_cancel(), or after timeout_ms */
} whittle_code;

/* The numbers are those of ONNX's TensorProto.DataType. Tensors are dense and row-major. An element of a
 * 4-bit or 2-bit type takes a whole byte, in its low bits; a string element is a whittle_string. */
typedef enum whittle_type {
  WHITTLE_UNDEFINED = 0,
  WHITTLE_FLOAT32 = 1,
  WHITTLE_UINT8 = 2,
  WHITTLE_INT8 = 3,
  WHITTLE_UINT16 = 4,
  WHITTLE_INT16 = 5,
  WHITTLE_INT32 = 6,
  WHITTLE_INT64 = 7,
  WHITTLE_STRING = 8,
  WHITTLE_BOOL = 9,
  WHITTLE_FLOAT16 = 10,
  WHITTLE_FLOAT64 = 11,
  WHITTLE_UINT32 = 12,
  WHITTLE_UINT64 = 13,
  WHITTLE_COMPLEX64 = 14,
  WHITTLE_COMPLEX128 = 15,
  WHITTLE_BFLOAT16 = 16,
  WHITTLE_FLOAT8_E4M3FN = 17,
  WHITTLE_FLOAT8_E4M3FNUZ = 18,
  WHITTLE_FLOAT8_E5M2 = 19,
  WHITTLE_FLOAT8_E5M2FNUZ = 20,
  WHITTLE_UINT4 = 21,
  WHITTLE_INT4 = 22,
  WHITTLE_FLOAT4_E2M1 = 23,
  WHITTLE_FLOAT8_E8M0 = 24,
  WHITTLE_UINT2 = 25,
  WHITTLE_INT2 = 26
} whittle_type;

/* A map is a tensor of N keys, int64 or string, and a tensor of N values. A sequence of M maps, such as a
 * classifier's probabilities, has N keys that all its maps share, and M by N values. The type of either is
 * that of its values. */
typedef enum whittle_kind {
  WHITTLE_TENSOR = 0,
  WHITTLE_SEQUENCE = 1,
  WHITTLE_MAP = 2,
  WHITTLE_MAP_SEQUENCE = 3
} whittle_kind;

/* Not NUL-terminated. */
typedef struct whittle_string {
  const char* data;
  size_t size;
} whittle_string;

typedef struct whittle_entry {
  const char* key;
  const char* value;
} whittle_entry;

/* What a model's file says of itself. A text that it leaves out is empty. */
typedef struct whittle_metadata {
  const char* producer_name;
  const char* domain;
  const char* description;
  const char* graph_name;
  const char* graph_description;
  int64_t model_version; /* INT64_MAX if there is none */
  size_t entry_count;
  const whittle_entry* entries; /* its metadata_props */
} whittle_metadata;

WHITTLE_API const char* whittle_version(void);
/* Which package is loaded: the "id" of its manifest, such as "whittle-on-3fa9c1d2e4b5". That is its name, its
 * mode ("off" for a full build) and a digest of its gates, sources, instruction sets and compiler. */
WHITTLE_API const char* whittle_package_id(void);

WHITTLE_API whittle_code whittle_error_code(const whittle_error* error);
WHITTLE_API const char* whittle_error_message(const whittle_error* error);
WHITTLE_API void whittle_error_free(whittle_error* error);

/* `options` is NULL, or a NULL-terminated array of "key=value":
 *   threads=N      threads of a run, the caller's included. Default, or 0: the CPUs that it may use.
 *   isa=A,B        use only these instruction sets, such as baseline,avx2. Default: $WHITTLE_ISA, or all.
 *   seed=N         for random operators without a seed of their own. Default: $WHITTLE_SEED, or fresh
 *                  numbers from the system.
 *   optimize=0     run the graph as written, without passes or fast kernels.
 *   data_dir=DIR   the folder of external weights. Default: the model file's folder.
 *   memory_limit=N bytes that the model and all its runs may hold at once. Default, or 0: no limit.
 *   timeout_ms=N   milliseconds that a run may take. Default, or 0: no limit.
 * Paths are UTF-8, on Windows too. The session keeps no reference to the file, the bytes or the options. */
WHITTLE_API whittle_error* whittle_session_open(const char* path, const char* const* options,
                                                whittle_session** session);
WHITTLE_API whittle_error* whittle_session_open_memory(const void* bytes, size_t size,
                                                       const char* const* options, whittle_session** session);
WHITTLE_API void whittle_session_free(whittle_session* session);

/* The instruction set that the session chose. */
WHITTLE_API const char* whittle_session_isa(const whittle_session* session);

/* It lives as long as the session. */
WHITTLE_API const whittle_metadata* whittle_session_metadata(const whittle_session* session);

/* Initializers are not among the inputs. A port lives as long as its session; an index out of range gives
 * NULL. */
WHITTLE_API size_t whittle_session_input_count(const whittle_session* session);
WHITTLE_API size_t whittle_session_output_count(const whittle_session* session);
WHITTLE_API const whittle_port* whittle_session_input(const whittle_session* session, size_t index);
WHITTLE_API const whittle_port* whittle_session_output(const whittle_session* session, size_t index);
WHITTLE_API whittle_error* whittle_session_find_input(const whittle_session* session, const char* name,
                                                      size_t* index);
/* The initializers that a run may replace: from IR version 4, those that the graph also lists as inputs. */
WHITTLE_API const whittle_port* whittle_session_overridable(const whittle_session* session, size_t index);

/* Inputs and outputs are in the order of the ports; NULL stands for an empty optional. The inputs may be
 * followed by one value for every overridable initializer, where NULL keeps the default. The caller frees the
 * outputs, which may outlive the session and the inputs. After an error every output is NULL. */
WHITTLE_API whittle_error* whittle_session_run(const whittle_session* session,
                                               const whittle_value* const* inputs, size_t input_count,
                                               whittle_value** outputs, size_t output_count);
/* The same, with three more choices.
 *   outputs[i] is for the port chosen[i]. If `chosen` is NULL, they are for all ports.
 *   An outputs[i] that is not NULL is the caller's tensor of numbers, with the type and shape that the result
 *   will have, and is written. After an error it holds anything.
 *   Unless `stop` is NULL, the run fails soon after any thread makes *stop nonzero. */
WHITTLE_API whittle_error* whittle_session_run_with(const whittle_session* session,
                                                    const whittle_value* const* inputs, size_t input_count,
                                                    const size_t* chosen, whittle_value** outputs,
                                                    size_t output_count, const int* stop);
/* Makes the runs that have begun fail soon; later ones are not affected. Safe in any thread or signal
 * handler. */
WHITTLE_API void whittle_session_cancel(const whittle_session* session);

WHITTLE_API const char* whittle_port_name(const whittle_port* port);
WHITTLE_API whittle_kind whittle_port_kind(const whittle_port* port);
WHITTLE_API whittle_type whittle_port_type(const whittle_port* port);
/* WHITTLE_UNDEFINED unless the port is a map or a sequence of maps. */
WHITTLE_API whittle_type whittle_port_key_type(const whittle_port* port);
WHITTLE_API int whittle_port_is_optional(const whittle_port* port);
/* The shape that the model declares: -1 for an unknown rank or dimension, "" for an unnamed dimension. */
WHITTLE_API int whittle_port_rank(const whittle_port* port);
WHITTLE_API int64_t whittle_port_dim(const whittle_port* port, int axis);
WHITTLE_API const char* whittle_port_dim_name(const whittle_port* port, int axis);

/* These do not copy: `data`, the given values and what they point to must outlive the new value. `size` is
 * the size of `data` in bytes, which is checked against the shape. */
WHITTLE_API whittle_error* whittle_tensor_wrap(whittle_type type, const int64_t* dims, size_t rank,
                                               const void* data, size_t size, whittle_value** value);
WHITTLE_API whittle_error* whittle_sequence_wrap(whittle_type type, const whittle_value* const* items,
                                                 size_t count, whittle_value** value);
/* Makes a map from values of rank 1, or a sequence of maps from values of rank 2. The keys may be in any
 * order, and of equal keys the last counts. */
WHITTLE_API whittle_error* whittle_map_wrap(const whittle_value* keys, const whittle_value* values,
                                            whittle_value** value);
/* A tensor of zeros that owns its memory. Its type is not WHITTLE_STRING. */
WHITTLE_API whittle_error* whittle_tensor_create(whittle_type type, const int64_t* dims, size_t rank,
                                                 whittle_value** value);
WHITTLE_API void whittle_value_free(whittle_value* value);

WHITTLE_API whittle_kind whittle_value_kind(const whittle_value* value);
WHITTLE_API whittle_type whittle_value_type(const whittle_value* value);
/* A tensor's elements, a map's keys, or a sequence's tensors or maps. */
WHITTLE_API size_t whittle_value_count(const whittle_value* value);
WHITTLE_API size_t whittle_tensor_rank(const whittle_value* value);
WHITTLE_API const int64_t* whittle_tensor_dims(const whittle_value* value);
WHITTLE_API const void* whittle_tensor_data(const whittle_value* value);
/* For an output or a created tensor, between runs. NULL for strings, and for memory that was wrapped. */
WHITTLE_API void* whittle_tensor_mutable_data(whittle_value* value);
/* In bytes. */
WHITTLE_API size_t whittle_tensor_size(const whittle_value* value);
/* The sequence of tensors owns the item. An index out of range gives NULL. */
WHITTLE_API const whittle_value* whittle_sequence_item(const whittle_value* value, size_t index);
/* Tensors that the map, or the sequence of maps, owns; NULL for other values. The keys that an operator gives
 * are distinct and ascending. */
WHITTLE_API const whittle_value* whittle_map_keys(const whittle_value* value);
WHITTLE_API const whittle_value* whittle_map_values(const whittle_value* value);

#ifdef __cplusplus
}
#endif

#endif
