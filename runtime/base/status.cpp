#include "base/status.hpp"

#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace whittle {
namespace {

// This error is static, because reporting that memory ran out must not allocate.
constinit Error no_memory{Code::out_of_memory, "out of memory"};

[[gnu::format(printf, 2, 0)]] Status make_error(Code code, const char* format, va_list arguments,
                                                const char* tail) {
  char* head = nullptr;
  const int length = vasprintf(&head, format, arguments);
  if (length < 0) return out_of_memory();
  auto* error = static_cast<Error*>(std::malloc(sizeof(Error) + length + std::strlen(tail) + 1));
  if (error != nullptr) {
    char* message = reinterpret_cast<char*>(error + 1);
    stpcpy(stpcpy(message, head), tail);
    *error = {code, message};
  }
  std::free(head);
  return error != nullptr ? Status(error) : out_of_memory();
}

}  // namespace

void Status::discard() const {
  if (error_ != &no_memory) std::free(error_);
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
