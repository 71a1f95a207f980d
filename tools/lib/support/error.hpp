// How a command ends.
#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace tools {

constexpr int kDone = 0;
constexpr int kCheckFailed = 1;   // outputs differ, over budget, model not in the package
constexpr int kBadInput = 2;      // bad usage or bad input
constexpr int kInconclusive = 3;  // nothing differed, but what was compared proves nothing

// Ends the command with a message and an exit status.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, int status = kBadInput)
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

// Unwinds the stack, so that temporary files go, before the command dies of the signal. It is no
// std::exception, so that code which recovers from errors lets it pass.
struct Interrupted {
  int signal;
};

template <typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace tools
