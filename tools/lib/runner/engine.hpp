// An engine is the inference library that cc-runner loads with dlopen and runs models in.
#pragma once

#include <chrono>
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

class Engine {
 public:
  Engine() = default;
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  virtual ~Engine() = default;

  // The file that the loader says the library's code comes from.
  [[nodiscard]] virtual std::string code_file() const = 0;

  // Replaces the current model. Returns the instruction set that its session chose, if that is known.
  virtual std::string load(const std::string& model, const std::vector<std::string>& options) = 0;

  struct Result {
    Values outputs;
    std::chrono::nanoseconds time;  // in the library alone
  };
  [[nodiscard]] virtual Result run(const Values& inputs) const = 0;
};

// The library stays loaded until the process ends. Both throw std::runtime_error. `kind` says what the
// library was expected to be, for the message when the function is missing.
void* open_library(const std::string& library);
void* find_function(void* handle, const char* name, const std::string& kind);
// Null if it is missing.
void* find_symbol(void* handle, const char* name);

std::string file_of_function(void* function);

}  // namespace tools
