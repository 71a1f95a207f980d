// A runtime library, loaded with dlopen.
#pragma once

#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "values/value.hpp"

namespace tools {

// An error that the library returned.
struct RuntimeError : std::runtime_error {
  RuntimeError(whittle_code error_code, const std::string& message)
      : std::runtime_error(message), code(error_code) {}
  whittle_code code;
};

class Runtime {
 public:
  // Throws std::runtime_error if the file is no runtime for this machine.
  explicit Runtime(const std::string& library);
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;
  ~Runtime();

  // The file that the loader says the library's code comes from.
  [[nodiscard]] std::string code_file() const;

  // Replaces the current model. Returns the instruction set that its session chose.
  std::string load(const std::string& model, const std::vector<std::string>& options);

  struct Result {
    Values outputs;
    std::chrono::nanoseconds time;  // in the library alone
  };
  [[nodiscard]] Result run(const Values& inputs) const;

 private:
  struct Api;
  class Feed;
  std::unique_ptr<const Api> api_;
  whittle_session* session_ = nullptr;
};

}  // namespace tools
