#include "base/status.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace whittle {
namespace {

// This error is static, because reporting that memory ran out must not allocate.
constinit Error no_memory{Code::out_of_memory, "out of memory"};

[[gnu::format(WHITTLE_PRINTF, 2, 0)]] Status make_error(Code code, const char* format, va_list arguments,
                                                        const char* tail) {
  va_list copy;
  va_copy(copy, arguments);
  const int length = std::vsnprintf(nullptr, 0, format, copy);
  va_end(copy);
  const size_t tail_size = std::strlen(tail) + 1;
  auto* error = length >= 0 ? static_cast<Error*>(std::malloc(sizeof(Error) + length + tail_size)) : nullptr;
  if (error == nullptr) return out_of_memory();
  char* message = reinterpret_cast<char*>(error + 1);
  std::vsnprintf(message, length + size_t{1}, format, arguments);
  std::memcpy(message + length, tail, tail_size);
  *error = {code, message};
  return Status(error);
}

}  // namespace

void Status::release(Error* error) {
  if (error != &no_memory) std::free(error);
}

Status Status::within(const char* format, ...) const {
  va_list arguments;
  va_start(arguments, format);
  const Status longer = make_error(error_->code, format, arguments, error_->message);
  va_end(arguments);
  discard();
  return longer;
}

Status fail(Code code, const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const Status status = make_error(code, format, arguments, "");
  va_end(arguments);
  return status;
}

Status invalid(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const Status status = make_error(Code::invalid_model, format, arguments, "");
  va_end(arguments);
  return status;
}

Status out_of_memory() { return Status(&no_memory); }

}  // namespace whittle
