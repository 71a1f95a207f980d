// Errors as values. The library is built without exceptions.
#pragma once

#include <cstdint>

// For MinGW's g++, "printf" means the one of Windows, which lacks %zu. C++ code gets MinGW's own.
#if defined(__MINGW32__) && !defined(__clang__)
#define WHITTLE_PRINTF gnu_printf
#else
#define WHITTLE_PRINTF printf
#endif

namespace whittle {

// The same numbers as the C API's whittle_code.
enum class Code : uint8_t {
  ok,
  invalid_argument,
  io_error,
  invalid_model,
  not_implemented,
  not_in_package,
  unsupported_cpu,
  out_of_memory,
  run_failed,
  cancelled,
};

struct Error {
  Code code;
  const char* message;
};

// Success, or an error that must be returned, handed to the user or discarded. It has no destructor so that
// it travels in a register, which makes every call site smaller.
class [[nodiscard]] Status {
 public:
  Status() = default;
  explicit Status(Error* error) : error_(error) {}

  bool ok() const { return error_ == nullptr; }
  Error* error() const { return error_; }
  void discard() const { release(error_); }
  // The same error, with text put before its message.
  [[gnu::cold, gnu::format(WHITTLE_PRINTF, 2, 3)]] Status within(const char* format, ...) const;

 private:
  static void release(Error* error);

  Error* error_ = nullptr;
};

[[gnu::cold, gnu::format(WHITTLE_PRINTF, 2, 3)]] Status fail(Code code, const char* format, ...);
// Makes an error with Code::invalid_model, which becomes Code::run_failed if a kernel returns it.
[[gnu::cold, gnu::format(WHITTLE_PRINTF, 1, 2)]] Status invalid(const char* format, ...);
[[gnu::cold]] Status out_of_memory();

}  // namespace whittle

#define TRY(...)                                                                                 \
  do {                                                                                           \
    if (const ::whittle::Status try_status = (__VA_ARGS__); !try_status.ok()) return try_status; \
  } while (false)

#define REQUIRE(condition, ...)                               \
  do {                                                        \
    if (!(condition)) return ::whittle::invalid(__VA_ARGS__); \
  } while (false)
